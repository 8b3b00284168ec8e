"""How a task's observations and actions map to a network's flat vectors."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from autoeg.errors import InvalidInput

_GOAL_KEYS = {"observation", "achieved_goal", "desired_goal"}
GOAL_OFFSET = "desired_goal-achieved_goal"  # A key that a policy may read, though no task gives it.


def is_goal_space(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Dict) and set(space.spaces) >= _GOAL_KEYS


@dataclass(frozen=True)
class ObservationLayout:
    """A Box flattened, or the Boxes of a Dict flattened and joined in the order of `keys`."""

    keys: tuple[str, ...] | None
    size: int

    @classmethod
    def of(cls, space: Space[Any], keys: tuple[str, ...] | None = None, relative_goal: bool = True) -> Self:
        """Without `keys`, a Dict gives all of its own, but for a goal task (`learner.relative_goal`)."""
        parts = [space]
        if isinstance(space, spaces.Dict):
            readable, left_out = dict(space.spaces), set[str]()
            if is_goal_space(space) and space["desired_goal"].shape == space["achieved_goal"].shape:
                readable[GOAL_OFFSET] = space["desired_goal"]
                left_out = {"desired_goal"} if relative_goal else {"achieved_goal", GOAL_OFFSET}
            keys = keys or tuple(sorted(set(readable) - left_out))
            if not set(keys) <= set(readable):
                raise InvalidInput(
                    f"the policy reads the keys {list(keys)}, but the task has {list(space.spaces)}"
                )
            parts = [readable[key] for key in keys]
        else:
            keys = None
        size = sum(prod(part.shape or ()) for part in parts)
        if not size or not all(isinstance(part, spaces.Box | spaces.MultiBinary) for part in parts):
            raise InvalidInput(
                f"the observation space is {_one_line(space)}, but the agents read a Box or a Dict of Boxes. "
                "Wrap the task in gymnasium.wrappers.FlattenObservation."
            )
        return cls(keys, size)

    def flatten(self, observation: Any, rows: int) -> NDArray[Any]:
        """[rows, size], from a batch of observations or, with `rows=1`, from a single one."""
        if self.keys is None:
            return np.asarray(observation).reshape(rows, -1)
        return np.concatenate([_part(observation, key).reshape(rows, -1) for key in self.keys], axis=1)


def _part(observation: Any, key: str) -> NDArray[Any]:
    if key == GOAL_OFFSET:
        return np.asarray(np.subtract(observation["desired_goal"], observation["achieved_goal"], dtype=float))
    return np.asarray(observation[key])


@dataclass(frozen=True, eq=False)
class ActionBounds:
    """Maps actions to and from flat vectors in [-1, 1]. `low` and `high` have the action's shape and type."""

    low: NDArray[Any]
    high: NDArray[Any]

    @classmethod
    def of(cls, space: Space[Any]) -> Self:
        if not isinstance(space, spaces.Box) or space.dtype is None or space.dtype.kind != "f":
            raise InvalidInput(
                f"the action space is {_one_line(space)}, but DDPG and TD3 need continuous actions: "
                "a Box of floats, as in Pendulum-v1 or Hopper-v5."
            )
        if not space.is_bounded():
            raise InvalidInput(
                f"the action space {_one_line(space)} is unbounded, but DDPG and TD3 need finite bounds. "
                "Give the task's Box a low and a high."
            )
        return cls(space.low, space.high)

    @property
    def size(self) -> int:
        return self.low.size

    @cached_property
    def _centre(self) -> NDArray[np.float64]:
        return self.low.astype(np.float64).ravel() + self._radius

    @cached_property
    def _radius(self) -> NDArray[np.float64]:
        return np.ravel(self.high.astype(np.float64) / 2 - self.low / 2)

    @cached_property
    def _divisor(self) -> NDArray[np.float64]:
        return np.where(self._radius > 0, self._radius, 1)  # A coordinate may be pinned to one value.

    def to_unit(self, actions: NDArray[Any]) -> NDArray[np.float64]:
        """[rows, size], from a batch of actions."""
        return np.asarray((actions.reshape(-1, self.size) - self._centre) / self._divisor)

    def from_unit(self, unit: NDArray[Any]) -> NDArray[Any]:
        """One action, inside the bounds even when `unit` is outside [-1, 1]."""
        action = (self._centre + self._radius * unit).reshape(self.low.shape)
        return np.asarray(np.minimum(np.maximum(action, self.low), self.high), self.low.dtype)


def _one_line(space: Space[Any]) -> str:
    return " ".join(str(space).split())[:200]
