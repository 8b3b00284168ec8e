"""AutoEG's side: `autoeg replay` as a process, on a Redis that syncs every write, through the client."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from gymnasium import spaces

import autoeg
from benchmarks.replay.work import BATCH, Work, rows_per_second
from tests.support.commands import started
from tests.support.redis_server import RedisServer


class Replay:
    def __init__(self, store: str) -> None:
        self._store, self._running = store, ExitStack()

    def start(self) -> float:
        """Returns the seconds until it serves."""
        began = time.perf_counter()
        command = started("replay", "--store", self._store, "--port", 0, "--http-port", 0)
        self._command = self._running.enter_context(command)
        self.address = self._command.address("replay")
        seconds = time.perf_counter() - began
        self.client = self._running.enter_context(autoeg.connect(self.address))
        return seconds

    def kill(self) -> None:
        self._running.close()

    def memory(self) -> int:
        return int(psutil.Process(self._command.process.pid).memory_info().rss)

    def memory_over(self, idle: int) -> tuple[int, int]:
        """At rest, and at its peak so far, which only Linux records."""
        time.sleep(2)
        status = Path(f"/proc/{self._command.process.pid}/status").read_text()
        return self.memory() - idle, 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]) - idle

    def table(self, work: Work, steps: int, **settings: Any) -> autoeg.Table:
        bounds = (0, 255) if work.dtype == np.uint8 else (-np.inf, np.inf)
        observations = spaces.Box(*bounds, work.shape, work.dtype)
        return self.client.table(
            "table", observations, spaces.Box(-1, 1, (work.actions,)), capacity=steps, **settings
        )


@contextmanager
def serving(store: str) -> Iterator[Replay]:
    replay = Replay(store)
    try:
        replay.idle_start = replay.start()
        yield replay
    finally:
        replay.kill()


@contextmanager
def replay_on_redis() -> Iterator[Replay]:
    os.sync()  # Or the journal's first syncs wait for whatever was written before.
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as redis, serving(redis.url) as replay:
        yield replay


def insert(table: autoeg.Table, work: Work, steps: int) -> float:
    """Steps per second, one call for each, until the last is acknowledged as durable."""
    episodes, began = work.episodes(steps), time.perf_counter()
    with table.writer() as writer:
        for first, episode in episodes:
            writer.reset(first)
            *most, last = episode
            for action, reward, observation in most:
                writer.step(action, reward, observation, False, False)
            writer.step(*last, False, True)
        writer.flush()
        seconds = time.perf_counter() - began
        assert writer.durable and writer.acknowledged == steps
    return steps / seconds


def sample(table: autoeg.Table, seconds: float = 2.0, **options: Any) -> float:
    """Rows per second. On a prioritized table, each batch sends its new priorities."""
    priorities = np.random.default_rng(0).random(BATCH, np.float32) + 0.1
    with table.batches(BATCH, **options) as batches:
        if table.settings.sampler == "prioritized":
            return rows_per_second(lambda: table.update_priorities(next(batches).id, priorities), seconds)
        return rows_per_second(batches.__next__, seconds)


def latency(call: Callable[[], object]) -> tuple[float, float]:
    """The median and the 99th percentile, in milliseconds."""
    times = []
    for _ in range(1000):
        began = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - began))
    median, worst = np.percentile(times, [50, 99])
    return float(median), float(worst)
