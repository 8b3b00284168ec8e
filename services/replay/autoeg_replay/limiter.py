"""The rate limiter, which holds rows sampled per step written steady.

Readers never get more than `samples_per_insert` rows per step: that is their credit. Writers wait
while readers owe more than `slack` rows: that is the debt, and it grows only while another client reads.
Nobody can wait for ever on someone who also waits: writers always go on while a reader is waiting.
"""

import time
from dataclasses import dataclass, field

from autoeg.options import TableSettings

# A client that has not sampled for this long no longer holds writers back.
READER_PATIENCE_SECONDS = 10.0


@dataclass
class Usage:
    """What changes with each sample. It is saved behind, within a second."""

    credit: float = 0.0
    debt: float = 0.0
    steps_credited: int = 0
    rows_sampled: int = 0
    rows_synthetic: int = 0
    rows_paced: int = 0
    highest_mass: float = 0.0
    """Of the priorities ever given. 0 until there is one."""


@dataclass
class Limiter:
    usage: Usage
    waiting_readers: int = 0
    waiting_writers: int = 0
    # A reader found too little, and nothing was written since.
    starved: bool = False
    _last_reads: dict[str, float] = field(default_factory=dict)

    def saw_reader(self, client: str) -> None:
        self._last_reads.pop(client, None)
        self._last_reads[client] = time.monotonic()
        if len(self._last_reads) > 2:  # The last two suffice to tell whether any other client reads.
            del self._last_reads[next(iter(self._last_reads))]

    def others_read(self, client: str) -> bool:
        since = time.monotonic() - READER_PATIENCE_SECONDS
        return any(name != client and last > since for name, last in self._last_reads.items())

    def holds_back(self, settings: TableSettings, client: str) -> bool:
        return (
            settings.samples_per_insert is not None
            and self.usage.debt > settings.slack_rows
            and not self.starved
            and self.others_read(client)
        )

    def wrote(self, settings: TableSettings, steps: int, owed: bool) -> None:
        rows = steps * (settings.samples_per_insert or 0)
        self.usage.steps_credited += steps
        self.usage.credit += rows
        self.usage.debt += rows * owed

    def batches_allowed(self, settings: TableSettings, wanted: int, rows_each: int) -> int:
        if settings.samples_per_insert is None:
            return wanted
        # The margin forgives the rounding in a sum of fractional credits.
        return max(0, min(wanted, int((self.usage.credit + 1e-6) // rows_each)))

    def read(self, settings: TableSettings, rows: int) -> None:
        self.usage.rows_paced += rows
        if settings.samples_per_insert is not None:
            self.usage.credit -= rows
            self.usage.debt = max(0.0, self.usage.debt - rows)
