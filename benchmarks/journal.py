"""How large the journal gets as a table wraps again and again: python -m benchmarks.journal

Sizes are multiples of the step data of a full table. It fails if one is past TARGET.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box

import autoeg
from autoeg.episodes import Graft, Grafting, Segment
from autoeg_replay import upkeep
from tests.support.redis_server import RedisServer
from tests.support.restarts import Restartable

TARGET = 2.0
LENGTH, OBSERVATION, ACTION = 100, 17, 6
STEP_BYTES = 4 * (OBSERVATION + ACTION + 1)
WORKLOADS: dict[str, dict[str, Any]] = {
    "uniform": {},
    "prioritized": {"sampler": "prioritized"},
    "grafts": {},
    "lowest return": {"eviction": "lowest_return"},
    "fifo": {"sampler": "fifo"},
    "lifo": {"sampler": "lifo"},
    "short-lived writers": {},
}


def sizes_by_wrap(replay: Restartable, location: str, workload: str, capacity: int) -> Iterator[float]:
    """The journal's size each time the table has taken `capacity` more steps."""
    spaces = Box(-np.inf, np.inf, (OBSERVATION,)), Box(-1, 1, (ACTION,))
    settings = WORKLOADS[workload] | {"capacity": capacity, "max_grafts": capacity // 10}
    table, rng = replay.client.table("walker", *spaces, **settings), np.random.default_rng(0)
    writer, stride = table.writer(), capacity // 10
    while True:
        for _ in range(10):
            if table.settings.is_queue and table.stats().steps == capacity:
                table.sample(stride)
            for _ in range(stride // LENGTH):
                observations = rng.random((LENGTH + 1, OBSERVATION), np.float32)
                writer.add_episode(observations, rng.random((LENGTH, ACTION), np.float32), rng.random(LENGTH))
                if workload == "short-lived writers":
                    writer.close()
                    writer = table.writer()
            writer.flush()
            if workload == "prioritized":
                table.update_priorities(table.sample(capacity).id, rng.random(capacity))
            if workload == "grafts":
                _graft_new_episodes(table)
            upkeep.tend(replay.service.tables.get("walker"))
        yield _bytes_held(replay, location) / (capacity * STEP_BYTES)


def _graft_new_episodes(table: autoeg.Table) -> None:
    def grafts(episode: int) -> list[Graft]:
        return [Graft((Segment(episode, 0, cut), Segment(episode, 50, LENGTH))) for cut in range(1, 11)]

    episodes = table.episodes(table.stats().graft_cursor, data=False)
    table.add_grafts([Grafting(episode.number, 0.1, 0, grafts(episode.id)) for episode in episodes])


def _bytes_held(replay: Restartable, location: str) -> int:
    """Of Redis's memory, or of the SQLite file without its write-ahead log."""
    store = replay.service.tables.store
    if "://" not in location:
        with store.transaction() as db:
            return db.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()[0]
    with store.primary_of("") as node:
        return sum(node.memory_usage(key, samples=0) for key in store.keys("*"))


def main(capacity: int = 20_000, wraps: int = 100) -> bool:
    print(f"{capacity:,} steps of {STEP_BYTES} bytes. The largest size in wraps 1-10, and in 11-{wraps}.")
    largest = 0.0
    with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
        for at, workload in enumerate(WORKLOADS):
            cells = []
            for location in (f"{folder}/{at}", f"{server.url}?prefix={at}"):
                with Restartable(location) as replay:
                    sizes = list(islice(sizes_by_wrap(replay, location, workload, capacity), wraps))
                cells.append(f"{max(sizes[:10]):.2f}, {max(sizes[10:]):.2f}")
                largest = max(largest, *sizes)
            print(f"{workload:20} SQLite {cells[0]}   Redis {cells[1]}", flush=True)
        disk = sum(path.stat().st_size for path in Path(folder, "appendonlydir").iterdir())
    taken = len(WORKLOADS) * wraps * capacity * STEP_BYTES
    print(f"Redis took {taken / 1e6:,.0f} MB of steps, and has {disk / 1e6:,.0f} MB on disk.")
    return largest <= TARGET


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
