"""Faults that users have met in other replay buffers, each with its right value."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pytest import approx

import autoeg
from tests.support.numbered import NUMBER, Counter, add_run, new_table, shares, transitions

CAPACITY = 61


class Stage:
    """A table under some conditions. Steps that are no part of the case are negative, with priority 0."""

    def __init__(self, replay, conditions):
        self.replay, self.conditions = replay, conditions

    def table(self, **settings):
        table = new_table(self.replay.client, capacity=CAPACITY, **settings)
        self._prioritized = settings.get("sampler") == "prioritized"
        self._others = [self.replay.connect().table("t").writer(paced=False) for _ in range(2)]
        for other in self._others:
            other.reset(-1)
        if "wrapped" in self.conditions:
            # The case's own steps then straddle the last slot.
            self.add_others(3 * CAPACITY - 2)
        return table

    def add_others(self, steps):
        for other, count in zip(self._others, (steps - steps // 2, steps // 2), strict=True):
            for _ in range(count):
                other.step(-1, -100, -1, priority=0 if self._prioritized else None)
            other.flush()

    def between_steps(self, writer=None):
        if writer and self.conditions:
            writer.flush()
        if "crowded" in self.conditions:
            self.add_others(2)
        if "restarted" in self.conditions:
            self.replay.restart()

    def write(self, table, observations, rewards=None, priorities=None, terminated=False):
        with table.writer() as writer:
            writer.reset(observations[0])
            for at, observation in enumerate(observations[1:]):
                last = at == len(observations) - 2
                outcome = (
                    rewards[at] if rewards else 0,
                    observation,
                    last and terminated,
                    last and not terminated,
                )
                writer.step(observations[at], *outcome, priority=priorities and priorities[at])
                self.between_steps(writer)


@pytest.fixture(params=["fresh", "wrapped", "restarted", "crowded", "wrapped restarted crowded"])
def stage(request, replay):
    return Stage(replay, set(request.param.split()) - {"fresh"})


def rows_from(table, observation, **options):
    batch = table.sample(2000, seed=0, **options)
    rows = batch[batch.observation == observation]
    assert len(rows)
    return rows


def own_transitions(table):
    batch = table.sample(2000, seed=0)
    sampled = set(zip(batch.observation.tolist(), batch.next_observation.tolist(), strict=True))
    assert sampled == set(transitions(table))
    return [pair for pair in transitions(table) if pair != (-1, -1)]


def test_the_last_observation_is_the_episodes_own(stage):
    table = stage.table()
    stage.write(table, [2, 3, 4])
    stage.write(table, [0, 1])
    rows = rows_from(table, 3)
    assert (rows.next_observation == 4).all() and rows.truncated.all() and not rows.terminated.any()
    assert rows.discount == approx(0.99)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_an_autoreset_is_no_transition(stage, mode):
    table = stage.table()
    env = autoeg.Record(SyncVectorEnv([Counter], autoreset_mode=mode), table)
    observations, _ = env.reset()
    while observations[0] != 11:
        observations, _, terminated, _, _ = env.step(np.zeros(1))
        stage.between_steps(env.writer)
        if mode == AutoresetMode.DISABLED and terminated[0]:
            env.reset(options={"reset_mask": terminated})
    env.close()
    assert own_transitions(table) == [(0, 1), (1, 2), (10, 11)]


def test_the_caller_may_reuse_its_arrays(stage):
    table, reused = stage.table(), np.zeros((), np.float32)
    with table.writer() as writer:
        writer.reset(reused)
        for value in (1, 2):
            reused[...] = value
            writer.step(reused, reused, reused)
            reused[...] = 99
            stage.between_steps(writer)
        whole = np.array([5, 6], np.float32)
        writer.add_episode(whole, whole[1:], whole[1:])
        whole[:] = 99
    assert own_transitions(table) == [(0, 1), (1, 2), (5, 6)]
    for observation in (0, 1, 5):
        rows = rows_from(table, observation)
        assert set(rows.action) == set(rows.reward) == {observation + 1}


@pytest.mark.parametrize(
    ("rewards", "terminated", "reward", "discount", "next_observation"),
    [([1, 2, 3, 4], False, 5.23, 0.729, 3), ([1, 2], False, 2.8, 0.81, 2), ([1, 2], True, 2.8, 0, 2)],
    ids=["whole", "truncated", "terminated"],
)
def test_n_step_returns(stage, rewards, terminated, reward, discount, next_observation):
    table = stage.table()
    stage.write(table, range(len(rewards) + 1), rewards, terminated=terminated)
    stage.write(table, [20, 21], [50])
    rows = rows_from(table, 0, n_step=3, gamma=0.9)
    assert (rows.reward, rows.discount) == (approx(reward), approx(discount))
    assert (rows.next_observation == next_observation).all() and (rows.terminated == terminated).all()


def test_a_sequence_stays_within_its_episode(stage):
    table = stage.table()
    for observations in ([0, 1], [10, 11, 12, 13], [20, 21, 22, 23]):
        stage.write(table, observations)
    sequences = set(map(tuple, table.sample_sequences(2000, length=3, seed=0).observation.tolist()))
    assert sequences - {(-1, -1, -1)} == {(10, 11, 12), (20, 21, 22)}


def test_priorities_set_shares_and_weights(stage):
    table = stage.table(sampler="prioritized", alpha=1)
    stage.write(table, [0, 1, 2], priorities=[1, 3])
    batch = table.sample(20_000, beta=1, seed=0)
    assert shares(batch.observation) == approx({0: 0.25, 1: 0.75}, abs=0.01)
    assert (batch.weight == np.where(batch.observation, np.float32(1 / 3), 1)).all()


@pytest.mark.parametrize("scale", [1, 2**-10])
def test_a_new_step_gets_the_mass_of_the_highest_priority(stage, scale):
    table = stage.table(sampler="prioritized", alpha=0.5)
    stage.write(table, [0, 1, 2], priorities=[scale, scale])
    table.update_priorities(rows_from(table, 1).id[:1], [16 * scale])
    stage.between_steps()
    stage.write(table, [5, 6])
    assert (rows_from(table, 5, beta=1).weight == 1 / 4).all()
    assert shares(table.sample(20_000, seed=0).observation) == approx(
        {0: 1 / 9, 1: 4 / 9, 5: 4 / 9}, abs=0.015
    )


def test_a_stale_priority_leaves_the_slots_new_step_alone(stage):
    table = stage.table(sampler="prioritized", alpha=1)
    stage.write(table, [0, 1], priorities=[1])
    stale = table.sample(1).id
    add_run(table, 100, CAPACITY, priorities=np.ones(CAPACITY))
    stage.between_steps()
    table.update_priorities(stale, [1000])
    stage.write(table, [500, 501])
    batch = table.sample(2000, seed=0)
    assert (batch.weight == 1).all() and 0 not in batch.observation


def test_other_settings_apply_or_are_refused_by_name(stage):
    stage.write(stage.table(samples_per_insert=2), [0, 1])
    client = stage.replay.connect()
    assert new_table(client, samples_per_insert=5).settings.samples_per_insert == 5
    with pytest.raises(autoeg.Conflict, match="capacity is 100, but the table has 61"):
        new_table(client, capacity=100, samples_per_insert=9)
    with pytest.raises(autoeg.Conflict, match="sampler is 'recency', but the table has 'uniform'"):
        client.table("t", sampler="recency")
    with pytest.raises(autoeg.Conflict, match=r"action is Discrete\(2\), but the table stores Box"):
        client.table("t", NUMBER, spaces.Discrete(2))
    stage.between_steps()
    settings = client.table("t").settings
    assert (settings.samples_per_insert, settings.capacity) == (5, CAPACITY)


@pytest.mark.parametrize("paced", [True, False])
def test_a_prefill_completes_and_leaves_no_debt(stage, paced):
    table = stage.table(samples_per_insert=4, slack=16)
    with table.writer(paced=paced) as writer:
        for first in range(0, 1000, 50):
            add_run(writer, first, 50)
    stage.between_steps()
    add_run(table, 0, 1)
    stage.replay.connect().table("t").sample(1)
    # With a debt, this write would wait for the reader to catch up.
    with table.writer(timeout=5) as writer:
        add_run(writer, 0, 4)
    assert writer.acknowledged == 4 and table.stats().credit == 4 * (1000 * paced + 5) - 1


@pytest.mark.parametrize("restart", [False, True])
def test_a_frame_stays_bytes(replay, restart):
    space = spaces.Dict({"frame": spaces.Box(0, 255, (84, 84), np.uint8)})
    table = replay.client.table("t", space, spaces.Discrete(30), capacity=10)
    # Noise is the worst case: it does not compress.
    frames = np.random.default_rng(0).integers(256, size=(26, 84, 84), dtype=np.uint8)
    table.add_episode({"frame": frames}, np.arange(25), np.zeros(25))
    if restart:
        replay.restart()
    batch = table.sample(64)
    assert batch.observation["frame"].dtype == np.uint8
    assert (batch.observation["frame"] == frames[batch.action]).all()
    assert (batch.next_observation["frame"] == frames[batch.action + 1]).all()
    assert table.stats().bytes == 11 * 7056 + 10 * (8 + 4)
