"""A run's progress: one live line on a terminal, and a plain line every few seconds anywhere else."""

import functools
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

_PLAIN_SECONDS = 5.0


@dataclass(frozen=True)
class Snapshot:
    steps: int
    budget: int
    steps_per_second: float
    recent_return: float | None
    epsilon: float | None
    grafts: int
    running: bool

    def __str__(self) -> str:
        parts = [f"{self.steps:,}/{self.budget:,}", f"{self.steps_per_second:,.0f} steps/s"]
        if self.recent_return is not None:
            parts.append(f"return {self.recent_return:,.1f}")
        if self.epsilon is not None:
            parts += [f"epsilon {self.epsilon:.3f}", f"grafts {self.grafts:,}"]
        if self.steps_per_second and self.steps < self.budget:
            parts.append(
                f"{timedelta(seconds=round((self.budget - self.steps) / self.steps_per_second))} left"
            )
        if self.running and self.steps >= self.budget:
            parts.append("last updates and evaluation")
        return "  ".join(parts)


class Display:
    """Shows nothing, which suits a caller that runs many runs."""

    def say(self, line: str) -> None:
        pass

    def show(self, snapshot: Snapshot) -> None:
        pass


class _Plain(Display):
    def __init__(self) -> None:
        self._due = time.monotonic() + _PLAIN_SECONDS
        self._unsaid: Snapshot | None = None

    def say(self, line: str) -> None:
        if self._unsaid:
            print(self._unsaid)
        self._unsaid = None
        print(line, flush=True)

    def show(self, snapshot: Snapshot) -> None:
        self._unsaid = snapshot
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _PLAIN_SECONDS
            self._unsaid = None
            print(snapshot, flush=True)


class _Live(Display):
    def __init__(self, live: Live) -> None:
        self._live = live

    def say(self, line: str) -> None:
        self._live.console.print(Text(line), soft_wrap=True)

    def show(self, snapshot: Snapshot) -> None:
        bar = ProgressBar(total=snapshot.budget, completed=snapshot.steps, width=78)
        self._live.update(Group(Text(str(snapshot)), bar), refresh=True)


class _Warnings(logging.Handler):
    """Says each warning once: a run opens its store several times."""

    def __init__(self, display: Display) -> None:
        super().__init__(logging.WARNING)
        self._say_once = functools.cache(display.say)

    def emit(self, record: logging.LogRecord) -> None:
        self._say_once(record.getMessage())


@contextmanager
def open_display() -> Iterator[Display]:
    with Live(auto_refresh=False, transient=True) if sys.stdout.isatty() else nullcontext() as live:
        display = _Live(live) if live else _Plain()
        logging.getLogger("autoeg").addHandler(_Warnings(display))
        yield display
