"""Adam over a network's flat parameter vector."""

import torch

from autoeg.agents.network import Network


class Adam:
    def __init__(self, network: Network, learning_rate: float, weight_decay: float = 0.0) -> None:
        self._network = network
        self._learning_rate = learning_rate
        self._weight_decay = weight_decay
        self.mean = torch.zeros_like(network.parameters)
        self.square = torch.zeros_like(network.parameters)
        self.steps = network.parameters.new_zeros(())
        self._one = torch.ones_like(self.steps)

    def step(self) -> None:
        self.steps.add_(self._one)
        # The kernel behind torch.optim.Adam(fused=True), whose Python wrapper costs more than the step.
        torch._fused_adam_(
            [self._network.parameters],
            [self._network.gradient],
            [self.mean],
            [self.square],
            [],
            [self.steps],
            lr=self._learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self._weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        self._network.refresh()
