"""Which ids are stored, in order, and which journal record holds each.

A record only ever loses its first steps or its last. So the journal needs no tombstones: it drops a
record that is empty, and notes the range of ids that is left of any other that lost some.
"""

import json
from bisect import bisect_left, bisect_right

import numpy as np

from autoeg.fields import Array
from autoeg.journal import Commit
from autoeg_replay.records import Record
from autoeg_replay.rows import Rows, ranges

STREAM = "steps"
KEPT = "kept:"
# Ids [low, high) are left of a run that began at `first`.
_RUN = np.dtype([(name, np.int64) for name in ("first", "low", "high", "record")])


class Ledger:
    def __init__(self) -> None:
        self._runs = Rows(_RUN, lambda runs: runs["low"] < runs["high"])
        self._oldest = 0
        self._count = 0
        self._ranks: tuple[Array, Array] | None = None
        self._unsaved: dict[int, tuple[int, int] | None] = {}

    def add(self, record: Record, runs: Array | None = None) -> None:
        """`runs` are those of read_records(), if `record` stands for several."""
        if runs is None:
            rows = np.array([(low, low, high, record.position) for low, high in record.id_runs.tolist()])
        else:
            rows = runs.take([0, 0, 1, 2], axis=1)
        self._runs.extend(rows.view(_RUN).ravel())
        self._count += len(record.ids)
        self._ranks = None

    def _live(self) -> Array:
        """The runs from the oldest that has ids left to the newest."""
        runs = self._runs.all
        return runs[bisect_left(runs["first"], self._oldest) :]

    def remove(self, ids: Array) -> None:
        ids, runs = np.sort(ids), self._live()
        span = runs[bisect_right(runs["first"], ids[0]) - 1 : bisect_right(runs["first"], ids[-1])]
        starts = np.searchsorted(ids, span["first"])
        counts = np.diff(starts, append=len(ids))
        touched = np.flatnonzero(counts)
        from_front = ids[starts[touched]] == span["low"][touched]
        span["low"][touched] += counts[touched] * from_front
        span["high"][touched] -= counts[touched] * ~from_front
        for record in set(span["record"][touched].tolist()):
            own = runs[bisect_left(runs["record"], record) : bisect_right(runs["record"], record)].tolist()
            left = [(low, high) for _, low, high, _ in own if low < high]
            self._unsaved[record] = (left[0][0], left[-1][1]) if left else None
        self._count -= len(ids)
        self._ranks = None
        self._drop_empty_ends(runs)

    def _drop_empty_ends(self, runs: Array) -> None:
        low, high, front, back = runs["low"], runs["high"], 0, len(runs)
        while back and low[back - 1] == high[back - 1]:
            back -= 1
        while front < back and low[front] == high[front]:
            front += 1
        self._oldest = int(runs["first"][front]) if back else 0
        self._runs.truncate(len(self._runs.all) - len(runs) + back if back else 0)

    def ids_by_rank(self, ranks: Array) -> Array:
        """Rank 0 is the oldest step stored."""
        runs = self._live()
        oldest = int(runs["low"][0])
        if runs["high"][-1] - oldest == self._count:
            return ranks + oldest
        if self._ranks is None:
            ends = np.cumsum(runs["high"] - runs["low"])
            self._ranks = ends, runs["high"] - ends
        ends, shifts = self._ranks
        return ranks + shifts[np.searchsorted(ends, ranks, "right")]

    def ranks_of(self, ids: Array) -> Array:
        runs = self._live()
        at = np.searchsorted(runs["first"], ids, "right") - 1
        return ids + (np.cumsum(runs["high"] - runs["low"]) - runs["high"])[at]  # type: ignore[no-any-return]

    def end(self, count: int, newest: bool = False) -> Array:
        """The `count` oldest ids, oldest first, or the newest, newest first."""
        runs, span = self._live(), 8
        while True:
            some = runs[::-1][:span] if newest else runs[:span]
            sizes = some["high"] - some["low"]
            if sizes.sum() >= count or span >= len(runs):
                break
            span *= 4
        sizes = np.clip(count - (np.cumsum(sizes) - sizes), 0, sizes)
        return -ranges(1 - some["high"], sizes) if newest else ranges(some["low"], sizes)

    def discard(self, position: int) -> None:
        """Has the next commit remove a record that was never added: part of an import that failed."""
        self._unsaved[position] = None

    def write_to(self, commit: Commit) -> None:
        """Adds the removals that the journal has not seen. They stay due until saved() is called."""
        for record, left in self._unsaved.items():
            commit.values[f"{KEPT}{record}"] = None if left is None else json.dumps(left).encode()
            if left is None:
                commit.remove.append((STREAM, record))

    def saved(self) -> None:
        self._unsaved.clear()
