"""How long an actor goes between looks at the table's counts, each of which costs every shard a call."""

import time
from collections.abc import Iterator

FLUSH_STEPS = 100
LOOK_SECONDS = 1.0
# Of the room left before a limit, all actors together use about this part between looks.
_PART = 8


class Pace:
    def __init__(self) -> None:
        self._taken = 0
        self._written = 0

    def stretch(self, steps_written: int, room: int) -> Iterator[int]:
        """Counts from 1 the steps to take, when the table has had `steps_written` and `room` more may come.

        Stretches shrink near a limit, so one actor meets it exactly and several pass it by a few steps.
        """
        own_share = self._taken / max(steps_written - self._written, self._taken, 1)
        self._taken, self._written = 0, steps_written
        least = min(max(room // _PART, 1), FLUSH_STEPS)
        # Whole flushes, since each costs a disk sync however few steps it has.
        most = int(own_share * room) // _PART // FLUSH_STEPS * FLUSH_STEPS
        until = time.monotonic() + LOOK_SECONDS
        while self._taken < least or (self._taken < most and time.monotonic() < until):
            self._taken += 1
            yield self._taken
