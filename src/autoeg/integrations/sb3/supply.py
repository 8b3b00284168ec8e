"""Batches for a learner that samples between its own steps, fetched a block at a time.

A call per batch would wait for a disk sync and a round trip on every update. The next block is fetched
while the learner works on the last batch of this one. No step is added until it has come, and its seed is
from NumPy's global generator, which SB3's `seed` sets. So the rows do not depend on timing.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from autoeg.batch import Batch
from autoeg.client.table import Table
from autoeg.client.writer import Writer
from autoeg.integrations.sb3.samples import Rows
from autoeg.limits import MAX_SAMPLED_STEPS, MIB

# A block is dropped once the steps that came after it reach this share of the table.
UNSEEN_SHARE = 0.05
MAX_BATCHES = 512
# Small enough to arrive within one update on wide observations.
MAX_BYTES = 6 * MIB
_LOOK_SECONDS = 2.0
Deal = Callable[[Batch, int], list[Rows]]


class Supply:
    def __init__(
        self, table: Table, writer: Writer, options: Callable[[], dict[str, Any]], deal: Deal, timeout: float
    ) -> None:
        self._table, self._writer, self._options, self._timeout = table, writer, options, timeout
        self._deal = deal
        self._fetcher = ThreadPoolExecutor(1, "autoeg-sb3")
        self._block: Future[list[Rows]] = Future()
        self._batch_size = self._count = self._used = 0
        settings = table.settings
        # Else it would take rows or credit that nobody asked for, or call an environment that is stepping.
        self._runs_ahead = not (settings.is_queue or settings.samples_per_insert or settings.hindsight)
        self._stale_at = self._fetched_at = 0.0
        # The table's counts: as replay last gave them, plus this learner's own steps since.
        self._stored = self._written = 0
        self._credit = 0.0
        self._next_look = 0.0

    def admit(self, steps: int) -> None:
        """Call it before adding steps."""
        if self._count and not self._used:
            self._block.exception()  # Only waits: take() raises it.
        self._stored += steps
        self._written += steps

    def take(self, batch_size: int) -> Rows:
        if time.monotonic() >= self._next_look:
            self._look()
        if batch_size != self._batch_size or self._used == self._count or self._written > self._stale_at:
            self._fetch(batch_size)
        try:
            rows = self._block.result()[self._used]
        except BaseException:
            self._count = self._used = 0
            raise
        self._used += 1
        if self._used == self._count and self._runs_ahead:
            self._fetch(batch_size)
        return rows

    def _look(self) -> None:
        """Takes note of other writers. A table's only writer learns nothing, so its rows repeat."""
        self._writer.flush()
        stats = self._table.stats()
        self._stored, self._written, self._credit = stats.steps, stats.steps_written, stats.credit
        self._next_look = time.monotonic() + _LOOK_SECONDS

    def _fetch(self, batch_size: int) -> None:
        settings, options = self._table.settings, self._options()
        limited = settings.samples_per_insert is not None
        if limited:
            self._look()
        unseen = UNSEEN_SHARE * min(self._stored, settings.capacity)
        count = self._batches_to_fetch(batch_size, options.get("n_step", 1), unseen)
        seed = int(np.random.randint(2**63, dtype=np.int64))
        sample = partial(self._table.sample, count * batch_size, seed=seed, timeout=self._timeout, **options)
        self._block = self._fetcher.submit(lambda: self._deal(sample(), count))
        self._batch_size, self._count, self._used = batch_size, count, 0
        # Under a rate limiter, dropped rows would waste credit that the learner then waits for.
        self._fetched_at, self._stale_at = self._written, math.inf if limited else self._written + unseen

    def _batches_to_fetch(self, batch_size: int, n_step: int, unseen: float) -> int:
        schema, settings = self._table.schema, self._table.settings
        if settings.is_queue or batch_size < 1:
            return 1
        row_bytes = schema.step_bytes + schema.observation.nbytes
        most_rows = min(MAX_BYTES / row_bytes, MAX_SAMPLED_STEPS / n_step)
        if settings.samples_per_insert is not None:
            most_rows = min(most_rows, self._credit)
        # As many as stay fresh, if the table grows at the pace that it did during the last block.
        fresh = self._used * unseen / max(self._written - self._fetched_at, 1)
        return max(1, int(min(fresh, 8 * self._used, most_rows / batch_size, MAX_BATCHES)))
