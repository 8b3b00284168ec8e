"""Rows to and from TensorDicts, under the keys that TorchRL's GymEnv and losses use."""

from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict, TensorDictBase

from autoeg.batch import Batch
from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.schema import Schema, Space

_RESERVED = {
    "action",
    "next",
    "reward",
    "done",
    "terminated",
    "truncated",
    "index",
    "priority_weight",
    "synthetic",
}
_CHOICES = (spaces.Discrete, spaces.MultiDiscrete)


class Layout:
    """A Dict observation's keys lie at the top, as do extras. Any other observation is "observation"."""

    def __init__(self, schema: Schema, one_hot: bool) -> None:
        observation = schema.observation.space
        self._one_hot, self._wrapped = one_hot, not isinstance(observation, spaces.Dict)
        self._observation = cast(
            spaces.Dict, spaces.Dict(observation=observation) if self._wrapped else observation
        )
        self._action, self._extras = schema.action.space, cast(spaces.Dict, schema.extras.space)
        keys = [*self._observation.keys(), *self._extras.keys()]
        if taken := [key for key in keys if key in _RESERVED or keys.count(key) > 1]:
            raise InvalidInput(f'the key "{taken[0]}" would hold two things in a TensorDict: rename it')
        if any(isinstance(key, int) for field in schema.fields for key in field.keys):
            raise InvalidInput("a TensorDict has no place for a Tuple space: use a Dict")

    def to_tensordict(self, batch: Batch) -> TensorDictBase:
        after = {
            "reward": batch.reward,
            "done": batch.terminated | batch.truncated,
            "terminated": batch.terminated,
            "truncated": batch.truncated,
        }
        columns = {name: torch.from_numpy(values[..., None]) for name, values in after.items()}
        marks = {"index": batch.id, "priority_weight": batch.weight, "synthetic": batch.synthetic}
        if batch.relabelled is not None:
            marks["relabelled"] = batch.relabelled
        if batch.step_rewards is not None:
            marks["steps_to_next_obs"] = (~np.isnan(batch.step_rewards)).sum(axis=-1, keepdims=True)
        data = {
            **self._observed(batch.observation),
            **self._encode(self._extras, batch.extras),
            "action": self._encode(self._action, batch.action),
            "next": self._observed(batch.next_observation) | columns,
            **{name: torch.from_numpy(values) for name, values in marks.items()},
        }
        return TensorDict(data, batch_size=batch.reward.shape)

    def _observed(self, observation: Any) -> Any:
        return self._encode(self._observation, {"observation": observation} if self._wrapped else observation)

    def _encode(self, space: Space, values: Any) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: self._encode(child, values[key]) for key, child in space.items()}
        if self._one_hot and isinstance(space, _CHOICES):
            values = _to_one_hot(space, values)
        return torch.from_numpy(values)

    def to_columns(self, data: TensorDictBase) -> tuple[Any, Any, Array, Any, Array, Array, Any]:
        """The arguments of TransitionWriter.add() from observation to extras, for the rows of flat `data`."""
        observation, next_observation = (self._decode(self._observation, data, at) for at in ((), ("next",)))
        if self._wrapped:
            observation, next_observation = observation["observation"], next_observation["observation"]
        # `done` alone cannot tell a time limit from a fall, and guessing would give wrong targets.
        reward, terminated, done = (
            _scalars(data, ("next", name)) for name in ("reward", "terminated", "done")
        )
        truncated = done.astype(bool) & ~terminated.astype(bool)
        if ("next", "truncated") in data.keys(True):
            truncated |= _scalars(data, ("next", "truncated")).astype(bool)
        action, extras = self._decode(self._action, data, ("action",)), self._decode(self._extras, data, ())
        return observation, action, reward, next_observation, terminated.astype(bool), truncated, extras

    def _decode(self, space: Space, data: TensorDictBase, key: tuple[str, ...]) -> Any:
        if isinstance(space, spaces.Dict):
            return {name: self._decode(child, data, (*key, name)) for name, child in space.items()}
        values = _array(data, key)
        if not isinstance(space, _CHOICES):
            return values
        if self._one_hot:
            chosen = _from_one_hot(space, values)
        else:
            shape = space.shape or ()
            chosen = values.reshape(-1, *shape) if values[0].size == np.prod(shape) else None
        if chosen is None:
            raise InvalidInput(
                f"{key} has rows of shape {values.shape[1:]}, which are not "
                f"{'one-hot' if self._one_hot else 'indices'} for {space}: make one_hot match the environment"
            )
        return chosen


def _groups(space: Any) -> tuple[Array, int]:
    """Where 0 would lie for each choice, in a row of one-hot groups laid end to end; and its width."""
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    return sizes.cumsum() - sizes - np.ravel(space.start), int(sizes.sum())


def _to_one_hot(space: Any, chosen: Array) -> Array:
    zeros, width = _groups(space)
    rows = chosen.shape[: chosen.ndim - len(space.shape)]
    hot = np.zeros((*rows, width), np.int64)
    np.put_along_axis(hot, chosen.reshape(*rows, -1) + zeros, 1, axis=-1)
    return hot


def _from_one_hot(space: Any, hot: Array) -> Array | None:
    zeros, width = _groups(space)
    if hot.shape[1:] != (width,) or (np.count_nonzero(hot, axis=1) != len(zeros)).any():
        return None
    return np.reshape(hot.nonzero()[1].reshape(len(hot), -1) - zeros, (-1, *space.shape))


def _array(data: TensorDictBase, key: tuple[str, ...]) -> Array:
    values = data.get(key, None)
    if not isinstance(values, torch.Tensor):
        raise InvalidInput(f"the TensorDict has no tensor at {key}, which the table stores")
    return values.numpy(force=True)


def _scalars(data: TensorDictBase, key: tuple[str, ...]) -> Array:
    values = _array(data, key)
    if values.size != len(values):
        raise InvalidInput(f"{key} has rows of shape {values.shape[1:]}, but a table stores one value a step")
    return values.reshape(-1)
