"""Means over seeds, with 95% percentile bootstrap intervals. Each seed is one sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_RESAMPLES = 10_000


class Estimate(NamedTuple):
    """`low` and `high` are None where one seed leaves the spread unknown."""

    mean: Any
    low: Any = None
    high: Any = None


def mean_of(samples: ArrayLike) -> Estimate:
    """`samples` has the axes (seed, ...)."""
    values = np.asarray(samples, float)
    if len(values) < 2:
        return Estimate(values.mean(0))
    return _estimate(values.mean(0), _resampled_means(values, np.random.default_rng(0)))


def change_from(*tasks: tuple[Sequence[float], Sequence[float]]) -> Estimate | None:
    """The change in the mean, as a share of the baseline's size. None if a baseline's mean may be 0.

    Each task gives (the baseline's samples, the arm's). Tasks weigh the same, and are resampled apart.
    """
    rng = np.random.default_rng(0)
    changes, resampled = [], []
    for baseline, samples in tasks:
        old, new = np.asarray(baseline, float), np.asarray(samples, float)
        old_means, new_means = _resampled_means(old, rng), _resampled_means(new, rng)
        if not (old.mean() and old_means.all()):
            return None
        changes.append((new.mean() - old.mean()) / abs(old.mean()))
        resampled.append((new_means - old_means) / np.abs(old_means))
    if any(len(samples) < 2 for task in tasks for samples in task):
        return Estimate(np.mean(changes))
    return _estimate(np.mean(changes), np.mean(resampled, 0))


def _resampled_means(values: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    seeds = len(values)
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) @ values / seeds


def _estimate(mean: Any, resampled: NDArray[np.float64]) -> Estimate:
    return Estimate(mean, *np.percentile(resampled, [2.5, 97.5], axis=0))
