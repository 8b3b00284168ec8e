"""How often each sampler draws each step. test_model.py checks what the rows hold."""

import numpy as np
import pytest
from pytest import approx

import autoeg
from tests.support.numbered import add_run, new_table, shares

SAMPLERS = {
    "uniform": ({}, [1, 1, 1, 1]),
    "prioritized": ({"alpha": 0.5}, [1, 2, 3, 4]),
    "recency": ({"half_life": 1}, [1, 2, 4, 8]),
}


def normalised(values, masses):
    return approx(dict(zip(values, np.divide(masses, sum(masses)), strict=True)), abs=0.015)


def add(table, first, length, priority, reward=0):
    priorities = np.full(length, priority) if table.settings.sampler == "prioritized" else None
    add_run(table, first, rewards=np.full(length, reward), priorities=priorities)


@pytest.mark.parametrize("eviction", ["oldest", "lowest_return"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_steps_and_episodes_are_drawn_by_their_masses(client, sampler, eviction):
    settings, masses = SAMPLERS[sampler]
    table = new_table(client, capacity=4, sampler=sampler, eviction=eviction, **settings)
    for value in range(4):
        # Each kept step follows a worse one, which leaves a gap among the ids.
        if eviction == "lowest_return" or not value:
            add(table, -10, 1, priority=1, reward=-1)
        add(table, value, 1, priority=(value + 1) ** 2)
    assert shares(table.sample(20_000, seed=0).observation) == normalised(range(4), masses)
    episodes = table.sample_episodes(20_000, seed=0)
    assert shares([episode.observation[0] for episode in episodes]) == normalised(range(4), masses)


@pytest.mark.parametrize(
    ("settings", "masses"),
    [
        ({}, [1, 1]),
        ({"sampler": "prioritized", "alpha": 1}, [1, 3]),
        ({"sampler": "recency", "half_life": 1003}, [1, 2]),
    ],
)
def test_rare_sequences_are_drawn_by_their_first_steps(client, settings, masses):
    table = new_table(client, **settings)
    add(table, 0, 3, priority=1)
    with table.writer() as writer:
        for _ in range(1000):
            add_run(writer, -10, 1)
    add(table, 10, 3, priority=3)
    assert shares(table.sample_sequences(20_000, 3, seed=0).observation[:, 0]) == normalised([0, 10], masses)


@pytest.mark.parametrize("eviction", ["oldest", "lowest_return"])
def test_prefer_new_draws_steps_and_episodes_by_their_places(client, eviction):
    table = new_table(client, capacity=4, eviction=eviction)
    for value in range(-3, 4):
        add(table, value, 1, priority=1, reward=value)
    expected = normalised(range(4), np.diff(np.arange(5) ** 3))
    assert shares(table.sample(20_000, prefer_new=2, seed=0).observation) == expected
    episodes = table.sample_episodes(20_000, prefer_new=2, seed=0)
    assert shares([episode.observation[0] for episode in episodes]) == expected
    with table.batches(20_000, prefetch=0, prefer_new=9, seed=0) as stream:
        stream.prefer_new = 2
        assert shares(next(stream).observation) == expected


@pytest.mark.parametrize("name", ["beta", "epsilon", "prefer_new", "tolerance"])
@pytest.mark.parametrize("value", [float("nan"), -1, "high"])
def test_a_bad_option_is_refused_where_it_is_set_on_a_stream_which_goes_on(client, name, value):
    table = new_table(client, sampler="prioritized", alpha=1)
    add(table, 0, 1, priority=1), add(table, 1, 1, priority=4)
    with table.batches(100, prefetch=0, seed=0) as stream:
        stream.beta = np.float32(1)
        with pytest.raises(autoeg.InvalidInput, match=f"{name} is {value!r}"):
            setattr(stream, name, value)
        with pytest.raises(autoeg.InvalidInput, match="gamma cannot be set"):
            stream.gamma = 0.5
        assert (stream.beta, set(next(stream).weight)) == (1, {1, 0.25})


@pytest.mark.parametrize("sampler", ["prioritized", "recency", "fifo"])
def test_prefer_new_is_refused_where_the_sampler_decides(client, sampler):
    table = new_table(client, sampler=sampler)
    add(table, 0, 3, priority=1)
    with pytest.raises(autoeg.InvalidInput, match=f'prefer_new needs sampler="uniform", not "{sampler}"'):
        table.sample(1, prefer_new=1)


def test_a_large_sum_tree_draws_by_mass(client):
    table = new_table(client, capacity=70_001, sampler="prioritized", alpha=1)
    priorities = np.zeros(70_001)
    priorities[[0, 255, 256, 65_536, 70_000]] = [1, 2, 3, 4, 5]
    add_run(table, 0, 70_001, priorities=priorities)
    expected = normalised([0, 255, 256, 65_536, 70_000], [1, 2, 3, 4, 5])
    assert shares(table.sample(20_000, seed=0).observation) == expected


def test_extreme_priorities_give_usable_weights(client):
    table = new_table(client, sampler="prioritized", alpha=4)
    add_run(table, 0, 3, priorities=[1e-30, 3e38, 3e38])
    batch = table.sample(100, seed=0)
    assert set(batch.observation) == {1, 2} and np.isfinite(batch.weight).all()


def test_a_priority_of_zero_is_never_drawn_until_it_is_raised(client):
    table = new_table(client, sampler="prioritized", alpha=0)
    add_run(table, 0, 2)
    ids = table.sample_episodes(1)[0].id
    table.update_priorities(ids, [0, 0])
    with pytest.raises(autoeg.Timeout, match="priority above 0"):
        table.sample(1, timeout=0)
    table.update_priorities(ids[1:], [1e-9])
    assert set(table.sample(100).observation) == {1}


def test_a_sequences_priority_goes_to_its_first_step(client):
    table = new_table(client, sampler="prioritized", alpha=1)
    add_run(table, 0, 3)
    batch = table.sample_sequences(50, 2, seed=0)
    table.update_priorities(batch.id, 1 + 2 * batch.observation[:, 0])
    assert shares(table.sample_sequences(20_000, 2, seed=0).observation[:, 0]) == normalised([0, 1], [1, 3])


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_seed_repeats_after_a_restart(replay, sampler):
    table = new_table(replay.client, capacity=500, sampler=sampler)
    for first in range(0, 1400, 7):
        add(table, first, 5 + first % 3, priority=first)
    if sampler == "prioritized":
        ids = table.sample(100).id
        table.update_priorities(ids, ids % 7)

    def draw(seed):
        with table.batches(8, seed=seed, n_step=2) as stream:
            batches = [next(stream) for _ in range(150)]
        batches += [table.sample(64, seed=seed), table.sample_sequences(8, 6, seed=seed, stack=2)]
        batches += table.sample_episodes(8, seed=seed)
        return [(batch.id.tolist(), batch.weight.tolist()) for batch in batches]

    before = draw(1)
    replay.restart()
    assert draw(1) == before != draw(2)
    assert table.sample(64).id.tolist() != table.sample(64).id.tolist()
