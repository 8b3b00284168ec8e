"""What goes on arriving: batches, episodes and policies."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from pytest import approx

import autoeg
from tests.support.numbered import add_run, new_table
from tests.support.running import eventually

with_and_without_prefetch = pytest.mark.parametrize("prefetch", [0, 1, 192])


@with_and_without_prefetch
def test_a_stream_gives_whole_batches_of_steps_as_they_come(replay, prefetch):
    table = new_table(replay.client, capacity=5)
    add_run(table, 0, 5)
    with table.batches(7, length=2, prefetch=prefetch, timeout=120) as stream:
        assert {batch.observation.shape for batch in islice(stream, 300)} == {(7, 2)}
        add_run(table, 100, 5)
        replay.restart()
        stale = sum(batch.observation[0, 0] < 100 for batch in islice(stream, 300))
    assert stale <= prefetch + bool(prefetch)
    with pytest.raises(autoeg.Error, match="the stream is closed"):
        next(stream)


@with_and_without_prefetch
def test_a_timeout_changes_neither_the_stream_nor_what_its_seed_gives(client, prefetch):
    table = new_table(client)
    with table.batches(16, seed=3, prefetch=prefetch, timeout=0) as stream:
        with pytest.raises(autoeg.Timeout):
            next(stream)
        add_run(table, 0, 1000)

        def next_ids():
            with suppress(autoeg.Timeout):
                return next(stream).id.tolist()

        waited = [eventually(next_ids) for _ in range(3)]
    with table.batches(16, seed=3, prefetch=prefetch) as stream:
        assert waited == [batch.id.tolist() for batch in islice(stream, 3)]


def test_beta_applies_to_the_very_next_batch(client):
    table = new_table(client, sampler="prioritized", alpha=1)
    add_run(table, 0, 2, priorities=[1, 4])
    with table.batches(64, seed=0) as stream:
        for stream.beta in (1, 0.5, 0):
            assert next(stream).weight.min() == approx(0.25**stream.beta)


def test_priorities_arrive_while_a_stream_runs_rests_or_closes(client):
    table = new_table(client, sampler="prioritized")
    add_run(table, 0, 4)

    def drawn():
        return set(client.table("t").sample(200).observation.tolist())

    with table.batches(32) as stream:
        table.update_priorities([0], [0])
        assert any(0 not in batch.id for batch in islice(stream, 400))
        table.update_priorities([1], [0])
        eventually(lambda: drawn() == {2, 3})
        table.update_priorities([2], [0])
    assert drawn() == {3}


def test_a_stream_of_long_windows_asks_for_no_more_than_replay_allows(client):
    table = new_table(client)
    add_run(table, 0, rewards=[1, 1])
    with table.batches(1024, n_step=100, gamma=1, seed=0) as stream:
        assert set(next(stream).reward) == {1, 2}


def test_a_client_samples_what_it_has_just_written(client):
    table = new_table(client, capacity=1)
    with table.writer() as writer:
        writer.reset(0)
        for step in range(1, 20):
            writer.step(0, 0, step)
            assert table.sample(1, timeout=0).next_observation == step


def test_episodes_are_followed_in_order_of_finishing_across_a_restart(replay):
    table = new_table(replay.client)
    follower = replay.connect().table("t").episodes(follow=True)
    with ThreadPoolExecutor(1) as pool, table.writer() as writer:
        seen = pool.submit(list, islice(follower, 2))
        writer.reset(0, policy_version=7)
        writer.step(0, 1.5, 1)
        add_run(writer, 10, 3)
        writer.flush()
        replay.restart()
        writer.step(1, 2, 2, terminated=True)
    heads = [(e.id, e.number, e.length, e.total_reward, e.end_step, e.policy_version) for e in seen.result()]
    assert heads == [(2, 1, 3, 0, 4, 0), (1, 2, 2, 3.5, 5, 7)]
    assert [(e.id, e.observations) for e in table.episodes(after=1, data=False)] == [(1, None)]


def test_episodes_come_in_pages(client):
    table = new_table(client)
    with table.writer() as writer:
        for first in range(1100):
            add_run(writer, first, 200_000 if first == 50 else 1)
    for partial in (False, True):
        assert [episode.observations[0] for episode in table.episodes(partial=partial)] == list(range(1100))
    assert np.array_equal(table.episode_page(50, limit=1)[0].observations, np.arange(50, 200_051))


def test_the_latest_policy_is_kept_and_its_version_only_rises(replay):
    table = new_table(replay.client)
    assert table.policy() is None
    add_run(table, 0, 3)
    assert [table.publish_policy(data) for data in (b"first", b"second")] == [1, 2]
    add_run(table, 0, 4)
    replay.restart()
    assert table.policy() == autoeg.Policy(version=2, data=b"second", step=3)
    assert (table.policy(newer_than=2), table.stats().policy_lag) == (None, 4)
    with ThreadPoolExecutor(1) as pool:
        newer = pool.submit(replay.connect().table("t").policy, 2, wait=120)
        table.publish_policy(b"")
        assert newer.result() == autoeg.Policy(version=3, data=b"", step=7)


def test_deleting_a_table_ends_its_calls_and_spares_its_successor(replay):
    table = new_table(replay.client)
    other = replay.connect().table("t")
    writer = other.writer()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(other.sample, 1, timeout=120)
        eventually(lambda: table.stats().waiting_readers)
        table.delete()
        assert isinstance(waiting.exception(), autoeg.NotFound)
    successor = new_table(replay.client, capacity=5)
    add_run(writer, 0, 1)
    with pytest.raises(autoeg.NotFound, match="another table has its name now"):
        writer.close()
    replay.restart()
    assert (replay.client.tables(), successor.stats().steps) == (["t"], 0)
