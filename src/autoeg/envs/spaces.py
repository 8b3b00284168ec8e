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


def is_goal_space(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Dict) and set(space.spaces) >= _GOAL_KEYS


@dataclass(frozen=True)
class ObservationLayout:
    """A Box flattened, or the Boxes of a Dict flattened and joined in the order of `keys`."""

    keys: tuple[str, ...] | None
    size: int

    @classmethod
    def of(cls, space: Space[Any], keys: tuple[str, ...] | None = None) -> Self:
        """Without `keys`, a Dict gives all of its own, less a goal task's `achieved_goal`."""
        parts = [space]
        if isinstance(space, spaces.Dict):
            left_out = {"achieved_goal"} if is_goal_space(space) else set()
            keys = keys or tuple(sorted(set(space.spaces) - left_out))
            if not set(keys) <= set(space.spaces):
                raise InvalidInput(
                    f"the policy reads the keys {list(keys)}, but the task has {list(space.spaces)}"
                )
            parts = [space[key] for key in keys]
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
        return np.concatenate([np.asarray(observation[key]).reshape(rows, -1) for key in self.keys], axis=1)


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
