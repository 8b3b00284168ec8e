"""Splits the learner's wall time, from its first update to its last, into its own and the services'."""

import time


class Meter:
    """Wrap each call that involves a service in `with meter:`."""

    def __init__(self) -> None:
        self.updates = 0
        self._first = self._last = self._entered = 0.0
        self._lost = self._lost_since_update = 0.0

    def __enter__(self) -> None:
        self._entered = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self._lost_since_update += time.perf_counter() - self._entered

    def count_update(self) -> None:
        self._last = time.perf_counter()
        if self.updates:
            self._lost += self._lost_since_update
        else:
            self._first = self._last
        self._lost_since_update = 0.0
        self.updates += 1

    @property
    def updates_per_second(self) -> float:
        return (self.updates - 1) / (self._last - self._first) if self.updates > 1 else 0.0

    @property
    def service_share(self) -> float:
        return self._lost / (self._last - self._first) if self.updates > 1 else 0.0
