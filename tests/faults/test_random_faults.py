"""Seeded faults on real processes. FAULTS and FAULT_SEED set their number and order."""

import itertools
import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import autoeg
from autoeg_actor.pace import FLUSH_STEPS
from tests.faults.rig import SERVICES, TRAINED, Rig
from tests.faults.scribes import Scribe, logged_steps, open_table, steps_of, stored_episodes, stored_steps

KINDS = (
    *(f"kill {name}" for name in ("redis", *SERVICES)),
    "lose replay's replies",
    "lose Redis's reply",
    "lose Redis's reply and kill redis",
    "lose Redis's reply and kill replay",
    "fill Redis",
    "second owner",
)
FAULTS, SEED = int(os.environ.get("FAULTS", len(KINDS))), int(os.environ.get("FAULT_SEED", 0))
PATIENCE = 600
WRAP = 100


class Load:
    """Besides the services' own table: one with interleaved writers, one that wraps, and a queue."""

    def __init__(self, rig):
        # A client for each, as a reader waits for its own client's writers.
        clients = [rig.enter_context(autoeg.connect(rig.address, timeout=PATIENCE)) for _ in range(2)]
        self.shared = open_table(clients[0], "shared", sampler="prioritized", grafting=False)
        self.wrapping = open_table(clients[0], "wrapping", capacity=WRAP, grafting=False)
        self.queue = open_table(clients[0], "queue", capacity=WRAP, sampler="fifo")
        tables = (self.shared, 3), (self.shared, 1), (self.wrapping, 1), (self.queue, 1)
        self.scribes = [Scribe(table, f"{SEED}/{at}", lanes) for at, (table, lanes) in enumerate(tables)]
        self.scribes[2].write(2 * WRAP).flush()
        self.consumed = []
        self._writing, self._reading = threading.Event(), threading.Event()
        pool = ThreadPoolExecutor(len(tables) + 1)
        self._writers = [pool.submit(self._write, scribe) for scribe in self.scribes]
        self._reader = pool.submit(self._read, clients[1].table("queue"), clients[1].table("shared"))
        rig.watchers.append(self._raise_failures)
        # After a failure, nothing may wait for a replay that is gone.
        rig.callback(self._abandon, clients)

    def _write(self, scribe):
        rng = random.Random(0)
        while not self._writing.wait(rng.uniform(0, 0.08)):
            scribe.write(rng.randint(1, 8))
            if rng.random() < 0.5:
                scribe.flush()
        scribe.writer.close()

    def _read(self, queue, shared):
        while not self._reading.is_set():
            with suppress(autoeg.Timeout, autoeg.Unavailable):
                self.consumed += steps_of(queue.sample(7, timeout=0.5))
                batch = shared.sample(4, timeout=0.5)
                shared.update_priorities(batch.id, 1 + batch.reward)

    def _raise_failures(self):
        for future in (*self._writers, self._reader):
            if future.done():
                future.result()

    def _abandon(self, clients):
        self._writing.set()
        self._reading.set()
        for client in clients:
            client._sessions[0].writers.clear()

    def progress(self):
        return [len(self.consumed), *(scribe.writer.acknowledged for scribe in self.scribes)]

    def finish(self):
        self._writing.set()
        for future in self._writers:
            future.result()
        self._reading.set()
        self._reader.result()

    def check(self):
        first, second, wrapping, queue = self.scribes
        assert sorted(stored_episodes(self.shared)) == sorted(first.episodes + second.episodes)
        assert stored_steps(self.wrapping) == wrapping.steps[-WRAP:]
        assert self.wrapping.stats().steps_written == len(wrapping.steps)
        assert self.consumed + stored_steps(self.queue) == queue.steps
        assert all(scribe.writer.durable for scribe in self.scribes)
        return sum(len(scribe.steps) for scribe in self.scribes)


def check_actors(rig, table):
    """The table holds each actor's steps in order, but for the last few of one that was killed."""
    episodes = {tuple(episode[0][0]): episode for episode in stored_episodes(table)}
    total = 0
    for log in rig.actor_logs:
        taken = logged_steps(log)
        stored = [step for first, *_ in taken for step in episodes.pop(tuple(first), [])]
        assert stored == taken[: len(stored)]
        # An actor waits for its acknowledgements that often.
        assert len(taken) - len(stored) <= (0 if log == rig.actor_logs[-1] else FLUSH_STEPS)
        total += len(stored)
    assert not episodes and total == table.stats().steps == table.stats().steps_written
    return total


def check_grafts(table):
    lengths = {episode.id: episode.length for episode in table.episodes(data=False)}
    grafts = list(table.grafts())
    assert table.stats().grafts_made > 0 and len(grafts) == table.stats().grafts
    assert len({graft.segments for graft in grafts}) == len(grafts)
    assert all(part.stop <= lengths[part.episode] for graft in grafts for part in graft.segments)


def strike(kind, rig, load, client, rng):
    match kind.split():
        case ["kill", name]:
            rig.kill(name)
        case ["lose", "replay's", _]:
            rig.lose_replays_replies(rng)
        case ["lose", *rest]:
            rig.lose_redis_reply(load.scribes[0], rest[-1] if "kill" in rest else None)
        case ["fill", _]:
            rig.fill_redis(client, load.scribes[2])
        case _:
            rig.start_second_replay()


@pytest.mark.timeout(60 * FAULTS)
def test_every_acknowledged_step_is_stored_exactly_once(tmp_path):
    rng = random.Random(SEED)
    rounds = (rng.sample(KINDS, len(KINDS)) for _ in itertools.count())
    faults = list(itertools.islice(itertools.chain.from_iterable(rounds), FAULTS))
    with Rig(tmp_path) as rig:
        for name in SERVICES:
            if name == "grafter":
                rig.until(lambda: all(proxy.target for proxy in rig.proxies.values()))
            rig.start(name)
        client = rig.enter_context(autoeg.connect(rig.address, timeout=0.2))
        tutor = rig.enter_context(autoeg.Tutor(rig.tutor_url))
        table, load = rig.until(lambda: client.table(TRAINED)), Load(rig)
        latest = []

        def counters():
            stats = table.stats()
            now = [stats.steps_written, stats.policy_version, stats.graft_cursor, *load.progress()]
            now.append(tutor.decision(TRAINED).version)
            assert all(new >= old for new, old in zip(now, latest, strict=False)), "a counter ran backwards"
            latest[:] = now
            return now[:-1]

        def await_progress_everywhere():
            before = rig.until(counters)
            rig.until(lambda: all(new > old for new, old in zip(counters(), before, strict=True)))

        await_progress_everywhere()
        for kind in faults:
            time.sleep(rng.uniform(0, 0.5))
            strike(kind, rig, load, client, rng)
            # Otherwise the next fault falls into this one's recovery.
            if rng.random() < 0.7:
                await_progress_everywhere()
        await_progress_everywhere()

        load.finish()
        rig.until(lambda: rig.actor_logs[-1].stat().st_size)
        rig.stop("actor")
        rig.until(lambda: table.stats().graft_cursor == table.stats().episodes_finished)
        for name in ("learner", "grafter", "tutor"):
            rig.stop(name)
        # Once as replay has them after all that, and once from nothing but Redis's disk.
        for afresh in (False, True):
            if afresh:
                rig.kill("redis")
                rig.kill("replay")
                rig.until(table.stats)
            steps = load.check() + check_actors(rig, table)
            check_grafts(table)
    result = {"seed": SEED, "steps": steps, "failed starts": rig.failed_starts, **Counter(faults)}
    print(json.dumps(result, indent=1))
