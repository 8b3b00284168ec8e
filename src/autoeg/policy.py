"""A deterministic policy that runs on numpy, and its format (docs/policy-format.md).

The format is one safetensors file, so reading a policy runs none of its author's code.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from gymnasium import Space
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from autoeg.envs.spaces import ActionBounds, ObservationLayout
from autoeg.errors import InvalidInput, invalid
from autoeg.fields import Array
from autoeg.tensor_files import pack, unpack

FORMAT = 1
_METADATA_KEY = "autoeg.policy"


class _Description(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: int
    layers: int = Field(ge=1, le=64)
    activation: Literal["relu", "tanh"] = "relu"
    observation_keys: tuple[str, ...] | None = Field(None, min_length=1)
    observation_clip: float | None = Field(None, gt=0)


@dataclass(frozen=True, eq=False)
class Standardiser:
    mean: Array
    scale: Array
    clip: float | None = None

    def apply(self, flat: Array, out: Array) -> None:
        """The mean comes off before rounding to float32, so a float64 observation keeps its detail."""
        np.multiply(flat - self.mean, self.scale, out=out)
        if self.clip is not None:
            np.minimum(np.maximum(out, -self.clip, out=out), self.clip, out=out)


@dataclass(frozen=True, eq=False)
class Policy:
    """Standardise, apply `layers` (weight [outputs, inputs], bias), squash with tanh, stretch to `bounds`."""

    layers: tuple[tuple[Array, Array], ...]
    standardiser: Standardiser
    bounds: ActionBounds
    observation_keys: tuple[str, ...] | None = None
    activation: Literal["relu", "tanh"] = "relu"

    def __post_init__(self) -> None:
        width = self.standardiser.mean.size
        shapes: dict[str, tuple[int, ...]] = {"observation.mean": (width,), "observation.scale": (width,)}
        for index, (_, bias) in enumerate(self.layers):
            outputs = self.bounds.size if index == len(self.layers) - 1 else bias.size
            shapes |= {f"layers.{index}.weight": (outputs, width), f"layers.{index}.bias": (outputs,)}
            width = outputs
        shapes |= {"action.low": self.bounds.low.shape, "action.high": self.bounds.low.shape}
        for name, tensor in self._tensors().items():
            if tensor.shape != shapes[name]:
                raise InvalidInput(f'policy: "{name}" has shape {tensor.shape}, but must have {shapes[name]}')
            if tensor.dtype.kind != "f" or not np.isfinite(tensor).all():
                raise InvalidInput(f'policy: "{name}" must hold finite floats')
        if not self.layers or (self.bounds.low > self.bounds.high).any():
            raise InvalidInput('policy: it needs at least one layer, and "action.low" at most "action.high"')

    @cached_property
    def _layout(self) -> ObservationLayout:
        return ObservationLayout(self.observation_keys, self.standardiser.mean.size)

    def act(self, observation: Any) -> Array:
        """The action for one observation."""
        return self.bounds.from_unit(self.unit_action(observation))

    def unit_action(self, observation: Any) -> Array:
        """The action for one observation, flat and in [-1, 1]."""
        values = np.empty(self._layout.size, np.float32)
        self.standardiser.apply(self._layout.flatten(observation, 1)[0], out=values)
        for weight, bias in self.layers[:-1]:
            values = weight @ values + bias
            values = np.maximum(values, 0) if self.activation == "relu" else np.tanh(values)
        weight, bias = self.layers[-1]
        action: Array = np.tanh(weight @ values + bias)
        return action

    def check_fits(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Refuse a task that this policy was not made for."""
        layout = ObservationLayout.of(observation_space, self.observation_keys)
        if layout != self._layout:
            raise InvalidInput(
                f"the policy reads {_describe(self._layout)}, but the task gives {_describe(layout)}"
            )
        ours, theirs = self.bounds, ActionBounds.of(action_space)
        same_shape = ours.low.shape == theirs.low.shape
        if not same_shape or not np.allclose([ours.low, ours.high], [theirs.low, theirs.high]):
            raise InvalidInput(
                f"the policy's actions run from {ours.low.tolist()} to {ours.high.tolist()}, "
                f"but the task's from {theirs.low.tolist()} to {theirs.high.tolist()}"
            )

    def _tensors(self) -> dict[str, Array]:
        tensors = {
            "observation.mean": self.standardiser.mean,
            "observation.scale": self.standardiser.scale,
            "action.low": self.bounds.low,
            "action.high": self.bounds.high,
        }
        for index, (weight, bias) in enumerate(self.layers):
            tensors |= {f"layers.{index}.weight": weight, f"layers.{index}.bias": bias}
        return tensors

    def to_bytes(self) -> bytes:
        description = _Description(
            format=FORMAT,
            layers=len(self.layers),
            activation=self.activation,
            observation_keys=self.observation_keys,
            observation_clip=self.standardiser.clip,
        )
        return pack(self._tensors(), _METADATA_KEY, description.model_dump())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        tensors, fields = unpack(data, _METADATA_KEY, "policy", FORMAT)
        try:
            description = _Description.model_validate(fields)
        except ValidationError as error:
            raise invalid("policy description", error) from None
        try:
            policy = cls(
                tuple(
                    (tensors.pop(f"layers.{index}.weight"), tensors.pop(f"layers.{index}.bias"))
                    for index in range(description.layers)
                ),
                Standardiser(
                    tensors.pop("observation.mean"),
                    tensors.pop("observation.scale"),
                    description.observation_clip,
                ),
                ActionBounds(tensors.pop("action.low"), tensors.pop("action.high")),
                description.observation_keys,
                description.activation,
            )
        except KeyError as error:
            raise InvalidInput(f'policy: the tensor "{error.args[0]}" is missing') from None
        if tensors:
            raise InvalidInput(f'policy: the tensor "{min(tensors)}" is not part of the described network')
        return policy


def _describe(layout: ObservationLayout) -> str:
    return f"{layout.size} numbers" + (f" from the keys {list(layout.keys)}" if layout.keys else "")
