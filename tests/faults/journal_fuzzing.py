"""Loads journals changed under valid checksums: python -m tests.faults.journal_fuzzing FIRST STOP

Run it with NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own, so that a stray index raises.
"""

import functools
import json
import logging
import random
import sys
import traceback
from collections import Counter
from contextlib import suppress

import numpy as np
from gymnasium.spaces import Box, Dict

import autoeg
from autoeg.client.connection import Client
from autoeg.episodes import Graft, Grafting, Segment
from autoeg.journal import Commit, open_store
from autoeg.v1 import journal_pb2
from autoeg_replay import upkeep
from autoeg_replay.embedded import Direct
from autoeg_replay.service import ReplayService
from autoeg_replay.tables import Tables
from tests.support.restarts import Restartable

SPACES = Dict({"image": Box(0, 255, (32, 32, 3), np.uint8), "state": Box(-9, 9, (2,))}), Box(-1, 1, (1,))
SETTINGS = (
    {"sampler": "prioritized", "samples_per_insert": 100},
    {"eviction": "lowest_return"},
    {"sampler": "lifo"},
)
NUMBERS = (-(2**63), -1, 0, 1, 2, 3, 7, 39, 40, 1000, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1)
ODD = (*NUMBERS, 2**70, -1.5, 1e308, float("nan"), float("inf"), None, True, "x", [], {}, [1, 2], {"0": [1]})


def _observation(at):
    return {"image": np.full((32, 32, 3), at, np.uint8), "state": np.float32([at / 9, 0])}


def write_two_lanes(writer, steps):
    for lane in (0, 1):
        writer.reset(_observation(0), lane=lane)
    for at in range(steps):
        for lane in (0, 1):
            writer.step([0.5], float(at), _observation(at), at == steps - 1 and not lane, lane=lane)
        if at % 2:
            writer.flush()
    writer.flush()


@functools.cache
def sound_journal(kind):
    """Every kind of value and record, as {place: payload}. A record's place is (stream, position)."""
    with Restartable(":memory:") as replay:
        table = replay.client.table("walker", *SPACES, capacity=40, **SETTINGS[kind])
        writer = table.writer()
        for _ in range(5):
            write_two_lanes(writer, 5)
            batch = table.sample(7)
        table.publish_policy(b"policy")
        if kind == 0:
            table.update_priorities(batch.id, np.arange(7.0))
        if not table.settings.is_queue:
            first, *_, last = table.episodes()
            graft = Graft((Segment(first.id, 0, 2), Segment(last.id, 1, 5)))
            table.add_grafts([Grafting(last.number, 0.1, 1, [graft, graft])])
        inner = replay.service.tables.get("walker")
        upkeep.tend(inner)
        with inner.committer.turn():
            journal, streams = inner.committer.journal, ("steps", "masses", "grafts")
            return journal.values() | {
                (name, at): data for name in streams for at, data in journal.read(name)
            }


def with_number(data, at, number):
    return data[: 8 * at] + number.to_bytes(8, "little", signed=True) + data[8 * at + 8 :]


def change_numbers(rng, data):
    at = rng.randrange(max(len(data) // 8, 1))
    near = int.from_bytes(data[8 * at : 8 * at + 8], "little", signed=True) % 2**62 + rng.choice([-1, 1, 40])
    return with_number(data, at, rng.choice([near, rng.choice(NUMBERS)]))


def change_json(rng, value):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return value + rng.choice([-1, 1]) if type(value) is int and rng.random() < 0.5 else rng.choice(ODD)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = change_json(rng, value[key])
    return value


def _change(rng, place, data):
    if rng.random() < 0.25:
        at = rng.randrange(len(data) + 1)
        return data[:at] + rng.choice(
            [b"", rng.randbytes(1) + data[at + 1 :], data[at + 8 :], data[at // 2 :]]
        )
    if isinstance(place, str) and data[:1] in b"[{":
        with suppress(ValueError):
            return json.dumps(change_json(rng, json.loads(data))).encode()
    if place[0] == "steps":
        with suppress(Exception):
            record = journal_pb2.StepRecord.FromString(data)
            column = rng.choice(record.columns)
            part, name = rng.choice(
                [(record, "id_runs"), (record, "chunks"), (record, "chunks"), (column, "data")]
            )
            setattr(part, name, change_numbers(rng, getattr(part, name)))
            return record.SerializeToString()
    return change_numbers(rng, data)


def mutant(seed):
    rng = random.Random(seed)
    journal = dict(sound_journal(seed % len(SETTINGS)))
    for _ in range(rng.choice([1, 1, 2, 3])):
        # Values first, in a fixed order: the writers' and readers' names are random.
        place = rng.choice(sorted(journal, key=lambda place: str(place).partition(":")[0]))
        if rng.random() < 0.05:
            del journal[place]
        else:
            journal[place] = _change(rng, place, journal[place])
    return journal


def serve(journal):
    """A client of a replay service that has loaded `journal` as "walker"."""
    store = open_store(":memory:", "replay")
    records = [(*place, data) for place, data in journal.items() if isinstance(place, tuple)]
    values = {place: data for place, data in journal.items() if isinstance(place, str)}
    store.claim("walker").commit(Commit(records, values=values))
    tables = Tables(store)
    tables.load()
    return Client(Direct(ReplayService(tables)), timeout=60)


def exercise(journal):
    """Whether it loaded. Either way, no call may raise anything but an error of ours."""
    with serve(journal) as client:
        assert client.tables() == ["walker"]
        try:
            table = client.table("walker")
        except (autoeg.JournalDamaged, autoeg.InvalidInput):
            return False

        def wrap():
            with table.writer(paced=False) as writer:
                for _ in range(0 if table.settings.is_queue else 5):
                    write_two_lanes(writer, 5)

        reads = (
            table.stats,
            lambda: list(table.episodes(partial=True)),
            lambda: list(table.grafts()),
            lambda: table.sample(8, n_step=3, timeout=0),
            lambda: table.sample(8, n_step=4, synthetic=0.5, cross_seams=True, timeout=0),
            lambda: table.sample_episodes(1, timeout=0),
        )
        for call in (*reads, wrap, *reads):
            try:
                call()
            except autoeg.Error as error:
                assert type(error) is not autoeg.Error, error
    return True


def run_seeds(trial):
    """Counts the outcomes that `trial` lists for each seed of the command line's range."""
    outcomes = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            outcomes.update(trial(seed))
        except Exception as error:
            outcomes["failed"] += 1
            print(seed, repr(error)[:300], traceback.format_tb(error.__traceback__)[-1], flush=True)
    print(dict(outcomes))


if __name__ == "__main__":
    logging.disable()
    run_seeds(lambda seed: ["loaded" if exercise(mutant(seed)) else "refused"])
