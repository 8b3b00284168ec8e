import numpy as np
import psutil
import pytest
from gymnasium import spaces

from tests.support.numbered import NUMBER, add_run, new_table, transitions


def returns(table):
    return sorted(episode.total_reward for episode in table.episodes())


def test_the_best_episodes_stay_however_writes_are_grouped(replay):
    table = new_table(replay.client, capacity=100, eviction="lowest_return")
    with table.writer() as writer:
        for total in np.random.default_rng(0).permutation(300):
            add_run(writer, 0, rewards=[total, 0, 0, 0, 0])
    assert returns(table) == list(range(280, 300))
    replay.restart()
    assert returns(table) == list(range(280, 300))


def test_an_open_episode_pushes_out_ended_ones_and_then_its_own_start(client):
    table = new_table(client, capacity=4, eviction="lowest_return")
    add_run(table, 100, rewards=[9, 9])
    with table.writer() as writer:
        writer.reset(0)
        for value in range(6):
            writer.step(value, -1, value + 1)
    assert transitions(table) == [(2, 3), (3, 4), (4, 5), (5, 6)]


def test_an_episode_longer_than_the_table_keeps_its_end(client):
    table = new_table(client, capacity=3)
    add_run(table, 0, 10, terminated=True)
    assert transitions(table) == [(7, 8), (8, 9), (9, 10)]
    assert list(table.episodes()) == []
    assert [(e.evicted, e.terminated) for e in table.episodes(partial=True)] == [(7, True)]


def test_capacity_in_bytes_counts_each_observation_once(client):
    table = new_table(client, capacity_bytes=1204)
    add_run(table, 0, 1000)
    stats = table.stats()
    assert stats.steps in (99, 100) and stats.bytes == stats.steps * 12 + 4
    assert transitions(table)[-1] == (999, 1000)


@pytest.mark.parametrize("eviction", ["oldest", "lowest_return"])
def test_capacity_in_bytes_follows_how_well_images_compress(replay, eviction):
    limit, rng = 100_000, np.random.default_rng(0)
    space = spaces.Box(0, 255, (64, 64), np.uint8)
    table = replay.client.table("t", space, NUMBER, capacity_bytes=limit, eviction=eviction)
    stored = {}
    for kind, highest in enumerate((1, 256, 1)):
        for episode in range(40):
            frames = rng.integers(highest, size=(4, 64, 64), dtype=np.uint8)
            table.add_episode(frames, [kind] * 3, [100 * kind + episode] * 3)
            assert table.stats().bytes <= limit
        stored[kind] = table.stats()
    assert stored[0].steps == 120 and stored[1].steps < limit / 4096 and stored[2].steps >= 120
    assert stored[1].bytes > 0.8 * limit
    replay.restart()
    assert table.stats() == stored[2]


def test_many_short_episodes_keep_their_first_observations(replay):
    table = new_table(replay.client, capacity=1000)
    with table.writer() as writer:
        for first in range(0, 5000, 2):
            add_run(writer, first, 1)
    for _ in range(2):
        assert transitions(table) == [(first, first + 1) for first in range(3000, 5000, 2)]
        assert table.stats().oldest_episode == 1501
        replay.restart()


def test_memory_is_taken_as_steps_arrive(client):
    wide = spaces.Box(0, 1, (250,))
    table = client.table("t", wide, NUMBER, capacity=1_000_000)
    table.add_episode(np.zeros((2, 250)), [0], [0])
    before = psutil.Process().memory_info().rss
    with table.writer() as writer:
        for _ in range(500):
            writer.add_episode(np.zeros((2, 250)), [0], [0])
    assert psutil.Process().memory_info().rss - before < 200e6  # A full table takes 1e9.
