"""What a report says about each arm of one task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from autoeg_cli.study.intervals import Estimate, change_from, mean_of
from autoeg_cli.study.results import Result

Arms = Mapping[str, list[Result]]
Per = Literal["step", "episode"]


@dataclass(frozen=True)
class Measure:
    name: str
    style: Literal["number", "share", "change"]
    arms: dict[str, Estimate | None]


def common_length(arms: Arms, per: Per) -> int:
    """Areas cover only the steps or episodes that every run has."""
    return min(result.curve.length(per) for results in arms.values() for result in results)


def measures_of(arms: Arms, baseline: str | None) -> list[Measure]:
    """Leaves out what the task does not report."""
    readers: dict[str, Callable[[Result], float | None]] = {
        "Success rate": lambda result: result.final.success_rate,
        **{
            f"Success rate, {name}": partial(_retested, name) for name in next(iter(arms.values()))[0].retests
        },
        "Final return": lambda result: result.final.mean_return,
        "Shaped return": lambda result: result.final.shaped_return,
        "AUC per step": partial(_area, "step", common_length(arms, "step")),
        "AUC per episode": partial(_area, "episode", common_length(arms, "episode")),
    }
    readers |= {
        f"Final return, {name}": partial(_retested_return, name)
        for name, retest in next(iter(arms.values()))[0].retests.items()
        if retest.success_rate is None
    }
    measures = []
    for name, read in readers.items():
        values = {arm: [v for v in map(read, results) if v is not None] for arm, results in arms.items()}
        if not any(values.values()):
            continue
        means = {arm: mean_of(samples) if samples else None for arm, samples in values.items()}
        measures.append(Measure(name, "share" if name.startswith("Success") else "number", means))
        if name.startswith("AUC") and baseline in values and len(values) > 1:
            changes = {
                arm: None if arm == baseline else change_from(values[baseline], samples)
                for arm, samples in values.items()
            }
            measures.append(Measure(f"{name}, against {baseline}", "change", changes))
    return measures


def _area(per: Per, length: int, result: Result) -> float | None:
    return float(result.curve.mean_returns(per, np.array([0, length]))[0]) if length else None


def _retested(name: str, result: Result) -> float | None:
    return result.retests[name].success_rate


def _retested_return(name: str, result: Result) -> float:
    return result.retests[name].mean_return
