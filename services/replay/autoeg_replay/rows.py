"""A list of typed rows that NumPy can search."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autoeg.fields import Array


class Rows:
    """Rows are marked dead in place, and dropped only when room runs out, which keeps each change cheap."""

    def __init__(self, dtype: np.dtype[Any], alive: Callable[[Array], Array]) -> None:
        self._buffer = np.zeros(64, dtype)
        self._alive = alive
        self.all = self._buffer[:0]

    def extend(self, rows: Array) -> None:
        size = len(self.all)
        if size + len(rows) > len(self._buffer):
            kept = self.all[self._alive(self.all)]
            size = len(kept)
            self._buffer = np.zeros(64 + 2 * (size + len(rows)), rows.dtype)
            self._buffer[:size] = kept
        self._buffer[size : size + len(rows)] = rows
        self.all = self._buffer[: size + len(rows)]

    def truncate(self, size: int) -> None:
        self.all = self._buffer[:size]


def ranges(starts: Array, lengths: Array) -> Array:
    """start, start + 1, ... for each start and length, end to end."""
    ends = np.cumsum(lengths)
    shifts: Array = np.repeat(starts - (ends - lengths), lengths)
    return shifts + np.arange(ends[-1] if len(ends) else 0)
