"""Each table's numbers over time, since replay started. They are kept in memory, in bounded space."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from autoeg.errors import Error
from autoeg.stats import Stats
from autoeg_replay.dashboard.callers import WatchedService
from autoeg_replay.queries import grafter_lag

PERIOD_SECONDS = 1.0
RECENT_POINTS = 60
MOST_POINTS = 256


class Point(NamedTuple):
    time: float
    """Seconds on the monotonic clock."""
    steps_written: int
    rows_sampled: int
    rows_synthetic: int
    steps: int
    graft_steps: int
    graft_cursor: int
    grafter_lag: int | None
    epsilon: float | None
    policy_lag: int | None
    waiting_writers: int
    waiting_readers: int


def point_of(stats: Stats, now: float) -> Point:
    derived = {
        "time": now,
        "grafter_lag": grafter_lag(stats),
        "policy_lag": stats.policy_lag if stats.policy_version else None,
    }
    return Point._make(derived[name] if name in derived else getattr(stats, name) for name in Point._fields)


class History:
    """The whole run, at a spacing that doubles as it grows. Counters stay exact, and so do their rates."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.recent: deque[Point] = deque(maxlen=RECENT_POINTS)
        self._added, self._stride = 0, 1

    def add(self, point: Point) -> None:
        self.recent.append(point)
        if self._added % self._stride == 0:
            if len(self.points) == MOST_POINTS:
                self.points, self._stride = self.points[::2], 2 * self._stride
            self.points.append(point)
        self._added += 1


class Recorder:
    def __init__(self, service: WatchedService) -> None:
        self._service = service
        self._histories: dict[str, History] = {}

    def history(self, stats: Stats) -> History:
        return self._histories.get(stats.table_id) or History()

    def record(self, now: float) -> None:
        histories = {}
        for table in self._service.tables.all():
            with suppress(Error):
                stats = table.stats()
                histories[stats.table_id] = history = self.history(stats)
                history.add(point_of(stats, now))
        self._histories = histories
        self._service.forget_quiet_callers(now)

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def run() -> None:
            while not stop.wait(PERIOD_SECONDS):
                self.record(time.monotonic())

        thread = threading.Thread(target=run, name="autoeg-history", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
