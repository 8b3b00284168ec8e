"""The sparse Reacher's options, and the reward that they define."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from autoeg.envs.schedule import Schedule, Shape
from autoeg.options import Options


class ReacherReward(Options):
    """The defaults are the reward of "TD3 with HER" at its final tolerance. Energy is sum(action ** 2)."""

    tolerance: float = Field(0.05, gt=0, description="The distance at which the goal counts as reached.")
    initial_tolerance: float | None = Field(None, gt=0, description="Start here, and fall to `tolerance`.")
    schedule: Shape = Field("linear", description="How the tolerance falls.")
    schedule_steps: int = Field(1_000_000, ge=1, description="The steps over which it falls.")
    stages: int = Field(4, ge=1, description="stepwise: the number of equal drops.")
    norm: Literal["euclidean", "max"] = Field("euclidean", description="max: each coordinate on its own.")
    reward_type: Literal["penalty", "bonus", "dense"] = Field(
        "penalty", description="penalty: -1 or 0. bonus: 0 or 1. dense: Reacher's own shaped reward."
    )
    reward_size: float = Field(1.0, gt=0, description="Multiplies the reward.")
    action_cost: float = Field(1.0, ge=0, description="Energy times this is added to the distance.")
    action_limit: float | None = Field(None, ge=0, description="A step with more energy is not rewarded.")

    @model_validator(mode="after")
    def _tolerance_falls(self) -> Self:
        if self.initial_tolerance is None:
            if idle := sorted(self.model_fields_set & {"schedule", "schedule_steps", "stages"}):
                raise ValueError(f"{idle[0]} needs an initial_tolerance to fall from")
        elif self.initial_tolerance < self.tolerance:
            raise ValueError(
                f"initial_tolerance is {self.initial_tolerance}, below tolerance ({self.tolerance}): "
                "a schedule only tightens"
            )
        return self

    @property
    def tolerance_schedule(self) -> Schedule | None:
        if self.initial_tolerance is None:
            return None
        return Schedule(
            self.initial_tolerance, self.tolerance, self.schedule_steps, self.schedule, self.stages
        )

    @property
    def reads_energy(self) -> bool:
        return bool(self.action_cost) or self.action_limit is not None

    @property
    def failure_and_success(self) -> tuple[float, float]:
        return (0.0, self.reward_size) if self.reward_type == "bonus" else (-self.reward_size, 0.0)

    def distance(self, achieved: NDArray[Any], desired: NDArray[Any]) -> Any:
        return np.linalg.norm(achieved - desired, ord=np.inf if self.norm == "max" else None, axis=-1)

    def pay(self, distance: Any, energy: Any, tolerance: float) -> Any:
        cost = distance + self.action_cost * energy
        if self.reward_type == "dense":
            return -self.reward_size * cost
        earned = cost <= tolerance
        if self.action_limit is not None:
            earned &= energy <= self.action_limit
        failure, success = self.failure_and_success
        return np.where(earned, success, failure)[()]
