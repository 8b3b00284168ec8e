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


def change_from(baseline: Sequence[float], samples: Sequence[float]) -> Estimate | None:
    """The change in the mean, as a share of the baseline's size. None if the baseline's mean may be 0."""
    rng = np.random.default_rng(0)
    old, new = np.asarray(baseline, float), np.asarray(samples, float)
    old_means, new_means = _resampled_means(old, rng), _resampled_means(new, rng)
    if not (old.mean() and old_means.all()):
        return None
    change = (new.mean() - old.mean()) / abs(old.mean())
    if min(len(old), len(new)) < 2:
        return Estimate(change)
    return _estimate(change, (new_means - old_means) / np.abs(old_means))


def _resampled_means(values: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    seeds = len(values)
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) @ values / seeds


def _estimate(mean: Any, resampled: NDArray[np.float64]) -> Estimate:
    return Estimate(mean, *np.percentile(resampled, [2.5, 97.5], axis=0))
