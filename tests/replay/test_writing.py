import math

import numpy as np
import pytest

import autoeg
from autoeg_replay import upkeep
from tests.support.numbered import new_table, transitions
from tests.support.running import eventually
from tests.support.walks import SPACES, add_walks


def test_the_limiter_lets_a_closing_writer_through(server, monkeypatch):
    monkeypatch.setattr("autoeg_replay.limiter.READER_PATIENCE_SECONDS", math.inf)
    with autoeg.connect(server.address) as learner, autoeg.connect(server.address) as actor:
        table = learner.table("t", **SPACES, samples_per_insert=1, slack=1)
        add_walks(table, 1)
        table.sample(1)
        add_walks(actor.table("t"), 1)
        with actor.table("t").writer() as writer:
            writer.add_episode(np.zeros((2, 2)), np.zeros((1, 1)), [0])
            eventually(lambda: table.stats().waiting_writers)
            assert table.stats().steps == 24
        assert (table.stats().steps, table.stats().credit) == (25, 24)


@pytest.mark.parametrize("restart", [False, True])
def test_a_silent_writers_episode_is_truncated_and_goes_on_if_it_only_paused(replay, monkeypatch, restart):
    table = new_table(replay.client)
    writer = table.writer()
    writer.reset(0)
    writer.step(0, 0, 1)
    writer.flush()
    assert not table.sample(1).truncated[0]
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "WRITER_DEAD_SECONDS", -1)
        upkeep.tend(replay.service.tables.get("t"))
    if restart:
        replay.restart()
    assert table.sample(1).truncated[0] and not list(table.episodes())
    writer.step(1, 0, 2, terminated=True)
    writer.flush()
    assert [episode.observations.tolist() for episode in table.episodes()] == [[0, 1, 2]]
    assert not table.sample(64).truncated.any()


def test_a_table_written_step_by_step_reloads_and_goes_on_evicting(replay):
    table = new_table(replay.client, capacity=50)
    with table.writer() as writer:
        writer.reset(0)
        for at in range(200):
            writer.step(at, 0, at + 1)
            writer.flush()
            if at % 70 == 69:
                replay.restart()
    replay.restart()
    assert transitions(table) == [(at, at + 1) for at in range(150, 200)]
    assert len(list(replay.service.tables.get("t").committer.journal.read("steps"))) == 50


def test_an_episode_whose_end_a_lifo_queue_gave_away_is_listed_alike_after_a_restart(replay):
    table = new_table(replay.client, sampler="lifo")
    with table.writer() as writer:
        writer.reset(0)
        for reward in (1, 2, 4):
            writer.step(0, reward, 0, terminated=reward == 4)
            writer.flush()
    table.sample(1)
    for _ in range(2):
        assert [(e.length, e.total_reward, e.end_step) for e in table.episodes(partial=True)] == [(2, 3, 0)]
        replay.restart()
