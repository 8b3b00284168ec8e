"""The journal stays bounded."""

from itertools import islice

import pytest

from autoeg_replay import storage, upkeep
from benchmarks.journal import WORKLOADS, sizes_by_wrap
from tests.faults.scribes import Scribe, open_table
from tests.support.restarts import Restartable


def entries(replay):
    """How many values and records the journal has."""
    committer = replay.service.tables.get("walker").committer
    with committer.turn():
        records = (len(list(committer.journal.read(stream))) for stream in ("steps", "masses", "grafts"))
        return len(committer.journal.values()) + sum(records)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_journal_stops_growing_once_the_table_wraps(store, workload):
    with Restartable(store) as replay:
        sizes = sizes_by_wrap(replay, store, workload, capacity=1000)
        early, held = max(islice(sizes, 3)), entries(replay)
        replay.restart()
        # A leak of one entry with each write would add 90, and one of steps would quadruple the size.
        assert max(islice(sizes, 9)) < 1.5 * early
        assert entries(replay) < held + 10


def test_writers_and_readers_that_vanish_are_forgotten(store, monkeypatch):
    with Restartable(store) as replay:
        queue = open_table(replay.client, sampler="fifo")
        for seed in range(3):
            Scribe(queue, seed).write(5).flush()
        queue.sample(15)
        table = replay.service.tables.get("walker")
        assert entries(replay) == 3 + 3 + 1
        for limit in ("WRITER_DEAD_SECONDS", "WRITER_FORGOTTEN_SECONDS", "DELIVERY_KEPT_SECONDS"):
            monkeypatch.setattr(upkeep, limit, -1)
            upkeep.tend(table)
        assert table.committer.journal.values().keys() == {storage.SPEC, storage.COUNTS, storage.USAGE}
