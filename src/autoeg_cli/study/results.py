"""One finished run in a few kilobytes: all that a report needs, and small enough to commit."""

import json
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from autoeg.errors import Conflict
from autoeg.files import replace_file
from autoeg_cli.settings.sources import IF_NOT_SAVED
from autoeg_cli.stored import read_stored
from autoeg_cli.study.grid import Run
from autoeg_cli.training.episodes import Row
from autoeg_learner.records import Evaluation

_KNOTS = 100


class Curve(BaseModel):
    """Running totals at evenly spaced episodes. Areas are exact at these, and interpolated between them."""

    episodes: list[int]
    steps: list[int]
    returns: list[float]
    step_returns: list[float]  # Each episode's return, counted once for each of its steps.

    @classmethod
    def of(cls, rows: list[Row]) -> Self:
        returns = np.array([0.0, *(row.total_reward for row in rows)])
        lengths = np.array([0, *(row.length for row in rows)])
        knots = np.unique(np.linspace(0, len(rows), _KNOTS + 1).round().astype(int))
        return cls(
            episodes=knots.tolist(),
            steps=lengths.cumsum()[knots].tolist(),
            returns=_rounded(returns.cumsum()[knots]),
            step_returns=_rounded((returns * lengths).cumsum()[knots]),
        )

    def length(self, per: Literal["step", "episode"]) -> int:
        return (self.steps if per == "step" else self.episodes)[-1]

    def mean_returns(self, per: Literal["step", "episode"], edges: NDArray[Any]) -> NDArray[np.float64]:
        """The mean return between each pair of neighbouring edges."""
        at, totals = (self.steps, self.step_returns) if per == "step" else (self.episodes, self.returns)
        means: NDArray[np.float64] = np.diff(np.interp(edges, at, totals)) / np.diff(edges)
        return means


class Result(BaseModel):
    format: Literal[1] = 1
    asked: dict[str, Any]  # What the study's file said about this run.
    settings: dict[str, Any]  # With the defaults of the day.
    grafts: int
    curve: Curve
    evaluations: list[Evaluation]
    retests: dict[str, Evaluation]

    @property
    def final(self) -> Evaluation:
        return self.evaluations[-1]

    @property
    def ran_with(self) -> dict[str, Any]:
        return IF_NOT_SAVED | self.settings


def asked_of(run: Run) -> dict[str, Any]:
    return dict(to_jsonable_python({**run.settings, "retests": run.retests}))


def result_path(out: Path, run: Run) -> Path:
    return out / "results" / run.place.with_suffix(".json")


def save_result(out: Path, run: Run, result: Result) -> None:
    path = result_path(out, run)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, f"{result.model_dump_json()}\n".encode())


def load_result(out: Path, run: Run) -> Result | None:
    """None if the run is unfinished. Refuses a result of other settings, which would pass for this run's."""
    path = result_path(out, run)
    if not path.exists():
        return None
    result = read_stored(Result, path, if_damaged="Delete it to make it again.")
    asked = asked_of(run)
    # A file may spell out what was a default when the run was made.
    if change := first_difference(result.ran_with | result.asked, asked, result.asked | asked):
        raise Conflict(
            f"{path} is from another version of the study: {change}. "
            "Undo the change, rename the arm, or choose another --out."
        )
    return result


def first_difference(old: dict[str, Any], new: dict[str, Any], keys: Any) -> str | None:
    for key in keys:
        if old.get(key, ...) != new.get(key, ...):
            was, now = (json.dumps(each[key]) if key in each else "unset" for each in (old, new))
            return f"{key} was {was}, and is now {now}"
    return None


def _rounded(values: NDArray[np.float64]) -> list[float]:
    return [float(f"{value:.7g}") for value in values]
