"""Stores a run and some tables as this release does: python -m tests.formats.stored NEW_FOLDER

Add a folder whenever a format changes. Never change one that a release has written.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import autoeg
from autoeg.journal import open_store
from autoeg.policy import Policy
from autoeg_cli.training.run import train
from autoeg_replay import embedded
from autoeg_tutor.settings import TutorSettings
from autoeg_tutor.tutors import Tutors
from tests.support.commands import TINY
from tests.support.numbered import NUMBER, add_run
from tests.support.redis_server import RedisServer

RUN = {"task": "Pendulum-v1", "recipe": "default", "seed": 0, "lockstep": True}
STEPS = 1600
PROBES = [[1, 0, 0], [0, 1, 4], [-1, 0, -4]]
_STATS = {"steps", "episodes", "grafts", "steps_written", "episodes_finished", "graft_cursor", "credit"}


def _write_tables(client):
    """Between them, every kind of value and record."""
    seen = Dict(
        {"image": Box(0, 255, (32, 32), np.uint8), "parts": Tuple([MultiBinary(2), MultiDiscrete([9])])}
    )
    settings = {"capacity": 10, "sampler": "prioritized", "alpha": 1, "samples_per_insert": 2}
    table = client.table(
        "rich", seen, Discrete(3), extras={"cost": NUMBER}, reward_dtype="float64", **settings
    )
    with table.writer() as writer:
        for first in (0, 3, 6):
            steps = np.arange(first, first + 5)
            observations = [
                {"image": np.full((32, 32), at), "parts": ([at % 2, 1], [at % 9])} for at in steps
            ]
            writer.add_episode(
                observations, steps[1:] % 3, steps[1:] / 10, first == 3, extras={"cost": steps[1:]}
            )
            writer.flush()
    table.update_priorities([4, 5], [2, 4])
    table.sample(5)
    table.add_grafts(
        [autoeg.Grafting(3, 0.5, 1, [autoeg.Graft((autoeg.Segment(3, 0, 2), autoeg.Segment(2, 1, 4, 0.25)))])]
    )
    table.publish_policy(b"policy")

    queue = client.table("queue", NUMBER, NUMBER, sampler="fifo")
    add_run(queue, 0, 5)
    queue.sample(2)

    best = client.table("best", NUMBER, NUMBER, capacity=5, eviction="lowest_return")
    for reward in (2, 1, 3):
        add_run(best, 10 * reward, rewards=[reward] * 2)
    # This writer never closes, as if it had been killed.
    writer = best.writer()
    writer.reset(7)
    writer.step(0, 0, 8)
    writer.flush()
    client._sessions[0].writers.clear()


def _plain(value):
    """Large arrays as their sums along the first axis."""
    return (value.reshape(len(value), -1).sum(1) if value.ndim > 2 else value).tolist()


def _describe_table(table):
    episodes = [
        [e.id, e.number, e.length, e.evicted, e.terminated, e.truncated, e.total_reward]
        + (
            [e.observations, e.actions, e.rewards, e.extras]
            if e.length < 10
            else [e.observations[-1], e.actions[-1]]
        )
        for e in table.episodes(partial=True)
    ]
    described = {
        "spaces": [space.shape for space in (table.observation_space, table.action_space)],
        "settings": table.settings.model_dump(include={"capacity", "sampler", "alpha", "eviction"}),
        "stats": table.stats().model_dump(include=_STATS),
        "episodes": episodes,
        "grafts": [
            [[*asdict(s).values()] for s in g.segments] + [g.id, g.total_reward] for g in table.grafts()
        ],
        "policy": (policy := table.policy()) and [policy.version, len(policy.data)],
    }
    if table.settings.sampler == "prioritized":
        batch = table.sample(2000, beta=1, seed=0, paced=False)
        described["weights"] = sorted({*zip(batch.id.tolist(), batch.weight.tolist(), strict=True)})
    return described


def describe_store(location):
    with embedded.connect(str(location), timeout=120) as client:
        tables = {name: _describe_table(client.table(name)) for name in client.tables()}
    return json.loads(json.dumps(tables, default=_plain))


def describe_tutor(location):
    store = open_store(str(location), "tutor")
    try:
        tutors = Tutors(TutorSettings(), store)
        return [[past.version, past.epsilon] for past in tutors.history(RUN["task"]).decisions]
    finally:
        store.close()


def actions_of(run):
    policy = Policy.from_bytes((run / "policy.safetensors").read_bytes())
    return [policy.act(np.float32(probe)).item() for probe in PROBES]


def store(folder):
    run = folder / "run"
    train({**TINY, **RUN, "steps": STEPS, "out": run})
    shutil.rmtree(run / "tensorboard")
    (run / "learning-curve.png").unlink()
    with embedded.connect(str(folder / "tables")) as client:
        _write_tables(client)
    with tempfile.TemporaryDirectory() as scratch, RedisServer(scratch) as redis:
        with embedded.connect(redis.url) as client:
            _write_tables(client)
        redis.client.save()
        shutil.copy(Path(scratch, "dump.rdb"), folder)
        # Opening a journal changes it, so these read copies.
        copy = shutil.copytree(folder, Path(scratch, "copy"))
        expected = {
            "tables": describe_store(copy / "tables"),
            "run": describe_store(copy / "run/journal"),
            "tutor": describe_tutor(copy / "run/journal"),
            "actions": actions_of(run),
        }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    store(Path(sys.argv[1]))
