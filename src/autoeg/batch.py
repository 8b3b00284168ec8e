"""What sampling returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from autoeg.fields import Array
from autoeg.schema import Schema, rows_of


@dataclass(slots=True, eq=False)
class Batch:
    """Rows of experience. The target of each is `reward + discount * Q(next_observation)`."""

    observation: Any
    action: Any
    reward: NDArray[np.float32]
    discount: NDArray[np.float32]
    """gamma to the number of steps taken, and 0 after a termination."""
    next_observation: Any
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    id: NDArray[np.int64]
    """Never reused. -1 on a grafted row."""
    weight: NDArray[np.float32]
    synthetic: NDArray[np.bool_]
    extras: dict[str, Any]
    relabelled: NDArray[np.bool_] | None = None
    """Which rows got a new goal. None without hindsight."""
    step_rewards: NDArray[np.float32] | None = None
    """If asked for: the n_step rewards behind each row, and NaN past its window's end."""

    @classmethod
    def from_columns(cls, schema: Schema, columns: Mapping[str, Array]) -> Self:
        return cls(
            schema.observation.nest(columns),
            schema.action.nest(columns),
            columns["reward"],
            columns["discount"],
            schema.observation.nest(columns, "next_observation"),
            columns["terminated"],
            columns["truncated"],
            columns["id"],
            columns["weight"],
            columns["synthetic"],
            schema.extras.nest(columns),
            columns.get("relabelled"),
            columns.get("step_rewards"),
        )

    def __len__(self) -> int:
        return len(self.reward)

    def __getitem__(self, rows: Any) -> "Batch":
        return Batch(
            rows_of(self.observation, rows),
            rows_of(self.action, rows),
            self.reward[rows],
            self.discount[rows],
            rows_of(self.next_observation, rows),
            self.terminated[rows],
            self.truncated[rows],
            self.id[rows],
            self.weight[rows],
            self.synthetic[rows],
            rows_of(self.extras, rows) if self.extras else {},
            None if self.relabelled is None else self.relabelled[rows],
            None if self.step_rewards is None else self.step_rewards[rows],
        )
