"""Lillicrap et al.'s network in numpy, so that a server needs no torch to tutor."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_LAST_LAYER_BOUND = 3e-3
_BETA1, _BETA2, _ADAM_FLOOR = 0.9, 0.999, 1e-8
_SMALLEST_MOMENT = 1e-30


class Network:
    """Two ReLU layers and one output. `late_inputs` join at the second layer, as a critic's action does."""

    def __init__(
        self, inputs: int, late_inputs: int, hidden: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self._shapes = [(inputs, hidden[0]), (hidden[0] + late_inputs, hidden[1]), (hidden[1], 1)]
        bounds = [inputs**-0.5, (hidden[0] + late_inputs) ** -0.5, _LAST_LAYER_BOUND]
        draws = [
            rng.uniform(-b, b, (rows + 1) * columns)
            for b, (rows, columns) in zip(bounds, self._shapes, strict=True)
        ]
        self.parameters: Floats = np.concatenate(draws, dtype=np.float32)
        self.gradient = np.zeros_like(self.parameters)
        self.layers, self._gradients = self._split(self.parameters), self._split(self.gradient)
        self._inputs: list[Floats] = []

    def _split(self, flat: Floats) -> list[Floats]:
        """A view per layer: its weights, then its biases as a last row."""
        ends = np.cumsum([(rows + 1) * columns for rows, columns in self._shapes])
        return [
            part.reshape(rows + 1, -1)
            for part, (rows, _) in zip(np.split(flat, ends[:-1]), self._shapes, strict=True)
        ]

    def forward(self, early: Floats, late: Floats | None = None) -> Floats:
        """(rows, inputs) and (rows, late_inputs) to (rows, 1)."""
        first, second, last = self.layers
        middle = np.maximum(early @ first[:-1] + first[-1], 0)
        if late is not None:
            middle = np.concatenate([middle, late], axis=1)
        top = np.maximum(middle @ second[:-1] + second[-1], 0)
        self._inputs = [early, middle, top]
        output: Floats = top @ last[:-1] + last[-1]
        return output

    def backward(self, slope: Floats) -> Floats:
        """From a loss's slope at the latest output, fills `gradient`; returns the late inputs' slope."""
        first, second, last = self.layers
        _, middle, top = self._inputs
        width = first.shape[1]
        at_top = (slope @ last[:-1].T) * (top > 0)
        at_middle: Floats = at_top @ second[:-1].T
        slopes = at_middle[:, :width] * (middle[:, :width] > 0), at_top, slope
        for gradient, inputs, at_output in zip(self._gradients, self._inputs, slopes, strict=True):
            np.matmul(inputs.T, at_output, out=gradient[:-1])
            at_output.sum(axis=0, out=gradient[-1])
        return at_middle[:, width:]


class Adam:
    def __init__(self, network: Network, rate: float, weight_decay: float = 0.0) -> None:
        self._network, self._rate, self._weight_decay = network, rate, weight_decay
        self.moments = np.zeros((2, network.parameters.size), np.float32)

    def step(self, count: int) -> None:
        """Applies the network's gradient as update number `count`, from 1."""
        parameters = self._network.parameters
        gradient = self._network.gradient + self._weight_decay * parameters
        mean, square = self.moments
        mean += (1 - _BETA1) * (gradient - mean)
        square += (1 - _BETA2) * (gradient * gradient - square)
        # A dead unit's moments would decay into subnormal numbers, which are very slow on some CPUs.
        self.moments[np.abs(self.moments) < _SMALLEST_MOMENT] = 0
        parameters -= (
            self._rate / (1 - _BETA1**count) * mean / (np.sqrt(square / (1 - _BETA2**count)) + _ADAM_FLOOR)
        )
