"""Means over seeds, with 95% bootstrap intervals. Each seed is one sample.

From five seeds, a plain percentile interval holds the truth only 84 times in 100. So each is widened as
Student's t widens the normal: for the spread that resampling loses, and for how little is known of it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

_RESAMPLES = 10_000


class Estimate(NamedTuple):
    """`low` and `high` are None where the seeds leave the spread unknown."""

    mean: Any
    low: Any = None
    high: Any = None


def mean_of(samples: ArrayLike) -> Estimate:
    """`samples` has the axes (seed, ...)."""
    values = np.asarray(samples, float)
    if len(values) < 2:
        return Estimate(values.mean(0))
    return _estimate(values.mean(0), _resampled_means(values, np.random.default_rng(0)), len(values) - 1)


def change_from(*tasks: tuple[Sequence[float], Sequence[float]]) -> Estimate | None:
    """The change in the mean, as a share of the baseline's size. None if a baseline's mean is 0.

    Each task gives (the baseline's samples, the arm's). Tasks weigh the same, and are resampled apart.
    """
    pairs = [(np.asarray(baseline, float), np.asarray(samples, float)) for baseline, samples in tasks]
    rng = np.random.default_rng(0)
    if not all(old.mean() for old, _ in pairs):
        return None
    change = np.mean([(new.mean() - old.mean()) / abs(old.mean()) for old, new in pairs])
    if any(len(samples) < 2 for pair in pairs for samples in pair):
        return Estimate(change)
    if any(baseline.low <= 0 <= baseline.high for baseline in (mean_of(old) for old, _ in pairs)):
        return Estimate(change)  # A share of what may be nothing has no bounds.
    resampled, spreads = [], []
    for old, new in pairs:
        old_means, new_means = _resampled_means(old, rng), _resampled_means(new, rng)
        resampled.append((new_means - old_means) / np.abs(old_means))
        spreads.append((old_means.var() * new.mean() ** 2 / old.mean() ** 4, len(old)))
        spreads.append((new_means.var() / old.mean() ** 2, len(new)))
    return _estimate(change, np.mean(resampled, 0), _degrees_of_freedom(*np.transpose(spreads)))


def _degrees_of_freedom(variances: NDArray[np.float64], seeds: NDArray[np.float64]) -> float:
    """Welch and Satterthwaite's, for a sum of independent terms."""
    return float(variances.sum() ** 2 / (variances**2 / (seeds - 1)).sum()) if variances.any() else 1


def _resampled_means(values: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    seeds, mean = len(values), values.mean(0)
    shifts = rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) @ (values - mean) / seeds
    means: NDArray[np.float64] = mean + shifts * np.sqrt(seeds / (seeds - 1))
    return means


def _estimate(mean: Any, resampled: NDArray[np.float64], degrees_of_freedom: float) -> Estimate:
    reach = np.percentile(resampled, [2.5, 97.5], axis=0) - mean
    return Estimate(mean, *(mean + reach * stdtrit(degrees_of_freedom, 0.975) / ndtri(0.975)))
