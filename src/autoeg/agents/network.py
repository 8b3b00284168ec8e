"""A stack of equal multilayer perceptrons, with its own backward pass.

Networks this small are bound by the cost of each call into torch, so:

- All members (the critics) run in one batched product per layer.
- All parameters are one flat float32 vector: an optimiser step or a target update is one call.
- Gradients are written straight into a second flat vector. The tests hold them to autograd's.
- Hidden layers compute in `dtype`, from a rounded copy of the parameters. The output layer stays
  float32: bfloat16 would round a value of 300 to the nearest 2.
"""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from autoeg.agents.products import product

_relu_backward = torch.ops.aten.threshold_backward.default
_layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default
_LAYER_NORM_EPSILON = 1e-5
# A float has the sign of its bits read as an integer, so ReLU is exact on the integers, and several
# times faster than on bfloat16.
_BITS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden_sizes: tuple[int, ...]
    outputs: int
    members: int = 1
    actions: int = 0  # A critic's second input, appended to the input of hidden layer `action_layer`.
    action_layer: int = 0
    layer_norm: bool = False  # Before the first ReLU, with no gain or shift.

    def weight_shapes(self) -> list[tuple[int, int, int]]:
        """[members, outputs, inputs] of each layer."""
        fan_in = [self.inputs, *self.hidden_sizes]
        fan_in[self.action_layer] += self.actions
        fan_out = [*self.hidden_sizes, self.outputs]
        return [(self.members, outputs, inputs) for outputs, inputs in zip(fan_out, fan_in, strict=True)]

    def size(self) -> int:
        return sum(members * outputs * (inputs + 1) for members, outputs, inputs in self.weight_shapes())


class Layer(NamedTuple):
    weight: Tensor  # [members, outputs, inputs]
    transposed: Tensor
    bias: Tensor  # [members, 1, outputs]


class _Hidden(NamedTuple):
    """What one hidden layer's backward pass needs."""

    inputs: Tensor
    output_bits: Tensor
    norm: tuple[Tensor, Tensor, Tensor] | None  # Its input, mean and inverse deviation.


class Pass(NamedTuple):
    """One forward pass: the output, [members, batch, outputs], and what `backward` needs."""

    output: Tensor
    features: Tensor
    hidden: list[_Hidden]
    layers: list[Layer]


def layers_of(flat: Tensor, architecture: Architecture) -> list[Layer]:
    """Views of a flat vector, which holds each layer's weights and then its biases."""
    layers, start = [], 0
    for shape in architecture.weight_shapes():
        members, outputs, _ = shape
        middle = start + prod(shape)
        end = middle + members * outputs
        weight = flat[start:middle].view(shape)
        layers.append(Layer(weight, weight.mT, flat[middle:end].view(members, 1, outputs)))
        start = end
    return layers


def initial_parameters(
    architecture: Architecture, rng: np.random.Generator, output_bound: float | None
) -> Tensor:
    """Uniform within 1 / sqrt(inputs), as in both DDPG and TD3; the output layer within `output_bound`."""
    shapes = architecture.weight_shapes()
    bounds = [inputs**-0.5 for _, _, inputs in shapes]
    bounds[-1] = output_bound or bounds[-1]
    parts = [
        rng.uniform(-bound, bound, members * outputs * (inputs + 1))
        for bound, (members, outputs, inputs) in zip(bounds, shapes, strict=True)
    ]
    return torch.from_numpy(np.concatenate(parts, dtype=np.float32))


class Network:
    def __init__(self, architecture: Architecture, parameters: Tensor, dtype: torch.dtype) -> None:
        self.architecture = architecture
        self.parameters = parameters
        self.gradient = torch.zeros_like(parameters)
        self._dtype = dtype
        self._bits = _BITS[dtype]
        # In float32 these are the vectors themselves, and copying between the two costs nothing.
        self._rounded = parameters.to(dtype)
        rounded_gradient = self.gradient.to(dtype)
        self._layers = self._mixed_layers(self._rounded, parameters)
        self._first_member = [Layer(*(part[:1] for part in layer)) for layer in self._layers]
        self._gradients = self._mixed_layers(rounded_gradient, self.gradient)
        output_size = self._layers[-1].weight.numel() + self._layers[-1].bias.numel()
        self._hidden_gradient = self.gradient[:-output_size]
        self._rounded_hidden_gradient = rounded_gradient[:-output_size]

    def _mixed_layers(self, rounded: Tensor, exact: Tensor) -> list[Layer]:
        return [*layers_of(rounded, self.architecture)[:-1], layers_of(exact, self.architecture)[-1]]

    def copy(self) -> "Network":
        return Network(self.architecture, self.parameters.clone(), self._dtype)

    def refresh(self) -> None:
        """Call after changing `parameters`."""
        self._rounded.copy_(self.parameters)

    def follow(self, leader: "Network", tau: float) -> None:
        self.parameters.lerp_(leader.parameters, tau)
        self.refresh()

    def forward(self, inputs: Tensor, action: Tensor | None = None, *, first_only: bool = False) -> Pass:
        """`inputs` and `action` are [1, batch, size]. `first_only` leaves out all members but the first."""
        layers = self._first_member if first_only else self._layers
        members = 1 if first_only else self.architecture.members
        values, hidden = inputs, []
        for index, (_, transposed, bias) in enumerate(layers[:-1]):
            if action is not None and index == self.architecture.action_layer:
                values = torch.cat((values, action.expand(len(values), -1, -1)), 2)
            layer_inputs = values.to(self._dtype)
            if index == 0 and members > 1:
                layer_inputs = layer_inputs.expand(members, -1, -1)
            values = product(layer_inputs, transposed, bias)
            norm = None
            if index == 0 and self.architecture.layer_norm:
                raw = values
                values, mean, scale = torch.native_layer_norm(
                    raw, raw.shape[2:], None, None, _LAYER_NORM_EPSILON
                )
                norm = (raw, mean, scale)
            hidden.append(_Hidden(layer_inputs, values.view(self._bits).relu_(), norm))
        features = values.float()
        output = torch.bmm(features, layers[-1].transposed).add_(layers[-1].bias)
        return Pass(output, features, hidden, layers)

    def backward(self, forward: Pass, output_gradient: Tensor) -> None:
        """Fill `gradient`, given the loss's gradient with respect to `forward.output`."""
        *hidden_layers, output_layer = self._gradients
        torch.bmm(output_gradient.mT, forward.features, out=output_layer.weight)
        torch.sum(output_gradient, 1, keepdim=True, out=output_layer.bias)
        gradients = self._layer_gradients(forward, output_gradient, down_to=0)
        for layer, hidden, gradient in zip(hidden_layers, forward.hidden, gradients, strict=True):
            product(gradient.mT, hidden.inputs, out=layer.weight)
            torch.sum(gradient, 1, keepdim=True, out=layer.bias)
        self._hidden_gradient.copy_(self._rounded_hidden_gradient)

    def action_gradient(self, forward: Pass, output_gradient: Tensor) -> Tensor:
        """The loss's gradient with respect to the action. Leaves `gradient` alone."""
        index = self.architecture.action_layer
        gradient = self._layer_gradients(forward, output_gradient, down_to=index)[0]
        weight = forward.layers[index].transposed[:, -self.architecture.actions :]
        # With so few outputs, the product is three times faster when each one's weights lie together.
        return torch.bmm(gradient.float(), weight.float().contiguous().mT)

    def _layer_gradients(self, forward: Pass, output_gradient: Tensor, down_to: int) -> list[Tensor]:
        """The gradient at the linear part's output, for each hidden layer from `down_to` on."""
        gradients: list[Tensor] = []
        gradient = output_gradient
        for index in reversed(range(down_to, len(forward.hidden))):
            _, output_bits, norm = forward.hidden[index]
            weight = forward.layers[index + 1].weight
            # Behind a single output the product is an outer one, which broadcasting does faster.
            gradient = gradient * weight if weight.shape[1] == 1 else product(gradient, weight)
            gradient = gradient.to(self._dtype)
            if self.architecture.actions and index + 1 == self.architecture.action_layer:
                gradient = gradient[..., : -self.architecture.actions]
            gradient = _relu_backward(gradient.view(self._bits), output_bits, 0).view(self._dtype)
            if norm is not None:
                raw, mean, scale = norm
                wanted = (True, False, False)
                gradient = _layer_norm_backward(
                    gradient, raw, raw.shape[2:], mean, scale, None, None, wanted
                )[0]
            gradients.insert(0, gradient)
        return gradients
