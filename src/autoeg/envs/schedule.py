"""A tolerance that tightens as a run goes on."""

import math
from dataclasses import dataclass
from typing import Literal

Shape = Literal["linear", "exponential", "stepwise"]


@dataclass(frozen=True)
class Schedule:
    """Falls from `initial` to `final` over `steps` steps, and stays there."""

    initial: float
    final: float
    steps: int
    shape: Shape = "linear"
    stages: int = 4  # The drops of a stepwise schedule.

    def at(self, step: float) -> float:
        done = min(step / self.steps, 1.0)
        if self.shape == "stepwise":
            done = math.floor(done * self.stages) / self.stages
        if done == 1:
            return self.final
        if self.shape == "exponential":
            return self.initial * math.pow(self.final / self.initial, done)
        return self.initial + (self.final - self.initial) * done
