"""The masses of a prioritized table: a sum tree over its slots, saved behind the journal's other writes."""

from collections import deque

import numpy as np

from autoeg.fields import Array
from autoeg.journal import Commit
from autoeg.v1 import journal_pb2
from autoeg_replay import kernels
from autoeg_replay.kernels import FAN_OUT

STREAM = "masses"
_FLOAT32 = np.finfo(np.float32)


def mass_of(priorities: Array, alpha: float) -> Array:
    """priority ** alpha, as a float32 that is 0 only for a priority of 0."""
    with np.errstate(over="ignore", under="ignore"):
        masses = np.clip(priorities ** np.float32(alpha), _FLOAT32.tiny, _FLOAT32.max)
    masses[priorities == 0] = 0
    return masses


def _whole_nodes(size: int) -> int:
    return -(-size // FAN_OUT) * FAN_OUT


class Masses:
    def __init__(self, slots: int) -> None:
        self.of = np.zeros(_whole_nodes(slots), np.float32)
        sizes = [len(self.of) // FAN_OUT]
        while sizes[-1] > 1:
            sizes[-1] = _whole_nodes(sizes[-1])
            sizes.append(sizes[-1] // FAN_OUT)
        # Where each level starts, from the leaves' parents up to the root.
        self._levels = np.cumsum([0, *sizes])
        self._sums = np.zeros(self._levels[-1])
        self._minima = np.full(self._levels[-1], np.inf, np.float32)

    @property
    def total(self) -> float:
        return float(self._sums[-1])

    @property
    def smallest(self) -> float:
        return float(self._minima[-1])

    def set(self, slots: Array, masses: Array | float) -> None:
        self.of[slots] = masses
        kernels.refresh_tree(self.of, self._sums, self._minima, self._levels, slots)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return kernels.descend_tree(self.of, self._sums, self._levels, rng.random(count) * self.total)


class MassLog:
    """Saves changed masses, each time with as many others from a sweep of the slots.

    Once a sweep is complete, all records from before it can go. So a save costs in proportion to
    what changed, and the log stays within a few times the size of the table.
    """

    def __init__(self, slots: int) -> None:
        self.changed = np.zeros(slots, bool)
        self.any_changed = False
        self.positions: deque[int] = deque()
        self.next_position = 1
        self._swept = self._sweep_to = 0
        self._before_sweep = 0

    def loaded(self, position: int) -> None:
        self.positions.append(position)
        self._before_sweep += 1

    def take(self, masses: Masses, next_id: int, commit: Commit) -> Array:
        """Adds a record to `commit`. Returns its slots, to be marked again if the commit fails."""
        share = max(int(np.count_nonzero(self.changed)), len(self.changed) // 256, 1)
        self._sweep_to = self._swept + share
        self.changed[self._swept : self._sweep_to] = True
        slots = np.flatnonzero(self.changed)
        self.changed[slots] = self.any_changed = False
        record = journal_pb2.MassRecord(
            next_id=next_id, slots=slots.astype(np.uint32).tobytes(), masses=masses.of[slots].tobytes()
        )
        commit.append.append((STREAM, self.next_position, record.SerializeToString()))
        self.next_position += 1
        if self._sweep_to >= len(self.changed):
            commit.remove += [(STREAM, self.positions[at]) for at in range(self._before_sweep)]
        return slots

    def saved(self) -> None:
        self.positions.append(self.next_position - 1)
        self._swept = self._sweep_to
        if self._swept >= len(self.changed):
            for _ in range(self._before_sweep):
                self.positions.popleft()
            self._swept, self._before_sweep = 0, len(self.positions)

    def mark(self, slots: Array) -> None:
        self.changed[slots] = True
        self.any_changed = self.any_changed or len(slots) > 0
