"""Polls the table and the tutor on threads of their own, so that a slow answer never delays an update."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from autoeg.errors import Timeout, Unavailable
from autoeg_learner.sampling import Sampling

if TYPE_CHECKING:
    from autoeg import Batch, Stats, Table, Tutor

_TABLE_SECONDS = 0.1
_TUTOR_SECONDS = 0.25


class Watch:
    def __init__(self, table: Table, tutor: Tutor | None, sampling: Sampling) -> None:
        self._table, self._sampling = table, sampling
        self._stats = table.stats()
        self._extra_batches: queue.SimpleQueue[Batch] = queue.SimpleQueue()
        self._polling_table = threading.Lock()
        self._failure: Exception | None = None
        self._closed = threading.Event()
        self._repeat("table-watch", self.poll_table, _TABLE_SECONDS)
        if tutor is not None:
            self._repeat("tutor-watch", lambda: self._poll_tutor(tutor), _TUTOR_SECONDS)

    def stats(self) -> Stats:
        """The last that were seen. Raises what stopped the polling."""
        if self._failure is not None:
            raise self._failure
        return self._stats

    def extra_batch(self) -> Batch | None:
        """A batch for one of the paper's extra updates, if one is due."""
        return None if self._extra_batches.empty() else self._extra_batches.get()

    def poll_table(self) -> Stats:
        with self._polling_table:
            stats = self._table.stats()
            self._sampling.notice_imports(stats)
            for _ in range(self._sampling.extra_updates_due(stats)):
                self._extra_batches.put(self._sampling.draw(paced=False))
            self._stats = stats
        return stats

    def close(self) -> None:
        self._closed.set()

    def _poll_tutor(self, tutor: Tutor) -> None:
        with suppress(Unavailable, Timeout):  # Learning goes on with the last epsilon, or with none.
            self._sampling.epsilon = tutor.epsilon(self._table.name)

    def _repeat(self, name: str, poll: Callable[[], object], seconds: float) -> None:
        def loop() -> None:
            try:
                poll()
                while not self._closed.wait(seconds):
                    poll()
            except Exception as error:
                self._failure = error

        threading.Thread(target=loop, name=name, daemon=True).start()
