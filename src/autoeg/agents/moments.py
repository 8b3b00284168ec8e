"""Running mean and variance of the observations that an agent has learned from."""

import numpy as np

from autoeg.fields import Array
from autoeg.policy import Standardiser

_SMALLEST_DEVIATION = 1e-3  # Keeps the rounding noise of a constant coordinate small.
_CLIP = 5.0


class Moments:
    def __init__(self, size: int) -> None:
        self.count = np.zeros((), np.float64)
        self.mean = np.zeros(size, np.float64)
        self.variance = np.ones(size, np.float64)

    def add(self, rows: Array) -> None:
        """Merge [batch, size] rows by Chan's formula, which a large mean does not harm."""
        self.count += len(rows)
        share = len(rows) / self.count
        shift = rows.mean(0, np.float64) - self.mean
        self.mean += share * shift
        self.variance *= 1 - share
        self.variance += share * (rows.var(0, np.float64) + (1 - share) * shift**2)

    def standardiser(self) -> Standardiser:
        deviation = np.maximum(np.sqrt(self.variance), _SMALLEST_DEVIATION)
        return Standardiser(self.mean.copy(), 1 / deviation, _CLIP if self.count else None)
