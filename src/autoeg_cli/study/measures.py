"""What a report says about each arm of one task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from autoeg_cli.study.intervals import Estimate, change_from, mean_of
from autoeg_cli.study.results import Result

Arms = Mapping[str, list[Result]]
Per = Literal["step", "episode"]
_LATE_SHARE = 0.1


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
        "Policy quality": _policy_quality,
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
        if name.startswith("Success"):
            measures.append(Measure(name, "share", {arm: _as_share(mean) for arm, mean in means.items()}))
        else:
            measures.append(Measure(name, "number", means))
        if name.startswith("AUC") and baseline in values and len(values) > 1:
            changes = {
                arm: None if arm == baseline else change_from((values[baseline], samples))
                for arm, samples in values.items()
            }
            measures.append(Measure(f"{name}, against {baseline}", "change", changes))
    return measures


def pooled_changes(tasks: Mapping[str, Arms], baseline: str | None) -> list[Measure]:
    """The mean of the tasks' changes in AUC, for the arms that every task has."""
    first, *others = tasks.values()
    shared = [arm for arm in first if all(arm in arms for arms in others)]
    if not others or baseline is None or baseline not in shared or len(shared) < 2:
        return []
    measures = []
    for per in get_args(Per):
        areas = [_areas(arms, per) for arms in tasks.values()]
        if all(areas):
            changes = {
                arm: change_from(*((task[baseline], task[arm]) for task in areas))
                for arm in shared
                if arm != baseline
            }
            measures.append(Measure(f"AUC per {per}, against {baseline}", "change", changes))
    return measures


def _as_share(estimate: Estimate | None) -> Estimate | None:
    if estimate is None or estimate.low is None:
        return estimate
    return Estimate(*np.clip(estimate, 0, 1))


def _areas(arms: Arms, per: Per) -> dict[str, list[float]]:
    length = common_length(arms, per)
    return {arm: [_area(per, length, each) or 0.0 for each in arms[arm]] for arm in arms if length}


def _policy_quality(result: Result) -> float | None:
    episodes = result.curve.length("episode")
    edges = np.array([episodes * (1 - _LATE_SHARE), episodes])
    return float(result.curve.mean_returns("episode", edges)[0]) if episodes else None


def _area(per: Per, length: int, result: Result) -> float | None:
    return float(result.curve.mean_returns(per, np.array([0, length]))[0]) if length else None


def _retested(name: str, result: Result) -> float | None:
    return result.retests[name].success_rate


def _retested_return(name: str, result: Result) -> float:
    return result.retests[name].mean_return
