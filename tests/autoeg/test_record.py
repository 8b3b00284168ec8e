from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Dict
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import Autoreset, TimeLimit, TransformReward

import autoeg
from tests.support.numbered import NUMBER, Counter, new_table, transitions

EXTRAS = {"cost": NUMBER, "joint": Dict(angle=NUMBER)}


def three_tasks(mode, copy=True):
    tasks = [Counter, partial(Counter, 1000, 1), lambda: TimeLimit(Counter(2000, 9), 3)]
    return SyncVectorEnv(tasks, autoreset_mode=mode, copy=copy)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_copy_of_a_vector_gives_its_own_episodes(client, mode, copy):
    table = new_table(client, extras=EXTRAS)
    env = autoeg.Record(three_tasks(mode, copy), table)
    observations, _ = env.reset()
    for _ in range(12):
        observations, _, terminated, truncated, _ = env.step(-observations)
        if mode == AutoresetMode.DISABLED and any(terminated | truncated):
            observations, _ = env.reset(options={"reset_mask": terminated | truncated})
    env.close()

    episodes = list(table.episodes())
    for first, length, terminated in ((0, 2, True), (1000, 1, True), (2000, 3, False)):
        own = [episode for episode in episodes if first <= episode.observations[0] < first + 1000]
        assert len(own) == 12 // (length + (mode == AutoresetMode.NEXT_STEP))
        for count, episode in enumerate(own):
            seen = first + 10 * count + np.arange(length + 1)
            assert (episode.terminated, episode.truncated) == (terminated, not terminated)
            assert episode.observations.tolist() == seen.tolist()
            assert episode.actions.tolist() == (-seen[:-1]).tolist()
            for field in (episode.rewards, 2 * episode.extras["cost"], episode.extras["joint"]["angle"]):
                assert field.tolist() == seen[1:].tolist()


def test_a_vector_keeps_its_mode_when_another_is_made(client):
    table = new_table(client)
    first = SyncVectorEnv([Counter], autoreset_mode=AutoresetMode.SAME_STEP)
    SyncVectorEnv([Counter], autoreset_mode=AutoresetMode.NEXT_STEP)
    env = autoeg.Record(first, table)
    env.reset()
    for _ in range(3):
        env.step(np.zeros(1))
    env.close()
    assert transitions(table) == [(0, 1), (1, 2), (10, 11)]


def test_a_natively_vectorised_task_is_recorded(client):
    env = gymnasium.make_vec("CartPole-v1", 4, vectorization_mode="vector_entry_point")
    table = client.table("t", env.single_observation_space, env.single_action_space)
    env = autoeg.Record(env, table)
    env.reset(seed=0)
    total = sum(env.step(np.ones(4, int))[1].sum() for _ in range(50))
    env.close()
    assert table.stats().steps == total < 200
    assert all(np.abs(episode.observations[0]).max() <= 0.05 for episode in table.episodes())


def test_a_single_task_passes_through_and_an_early_reset_truncates(client):
    table = new_table(client, extras=EXTRAS)
    env = autoeg.Record(Counter(), table)
    env.reset()
    assert env.step(0)[:4] == (1, 1, False, False)
    env.reset()
    env.step(0), env.step(0)
    env.close()
    stored = [(e.observations.tolist(), e.terminated, e.truncated) for e in table.episodes(partial=True)]
    assert stored == [([0, 1], False, True), ([10, 11, 12], True, False)]


def test_a_single_task_may_reset_itself(client):
    table = new_table(client)
    env = autoeg.Record(Autoreset(Counter()), table)
    env.reset()
    for _ in range(4):
        env.step(0)
    env.close()
    assert transitions(table) == [(0, 1), (1, 2), (10, 11)]


def test_a_refused_step_is_left_out_and_its_neighbours_are_kept_apart(client):
    table = new_table(client)
    faulty = TransformReward(Counter(length=9), lambda reward: np.nan if reward == 2 else reward)
    env = autoeg.Record(SyncVectorEnv([lambda: faulty, partial(Counter, 100, 9)]), table)
    env.reset()
    env.step(np.zeros(2))
    with pytest.raises(autoeg.InvalidInput, match="reward holds NaN"):
        env.step(np.zeros(2))
    env.step(np.zeros(2))
    env.close()
    stored = sorted(episode.observations.tolist() for episode in table.episodes(partial=True))
    assert stored == [[0, 1], [2, 3], [100, 101, 102, 103]]


def test_a_missing_extra_and_a_wrong_task_are_named(client):
    env = autoeg.Record(Counter(), new_table(client, extras={"speed": NUMBER}))
    env.reset()
    with pytest.raises(autoeg.InvalidInput, match=r"extras has the keys \[\].*\['speed'\]"):
        env.step(0)
    with pytest.raises(autoeg.InvalidInput, match=r"observation has shape \(4,\)"):
        autoeg.Record(gymnasium.make("CartPole-v1"), client.table("t")).reset()
    with pytest.raises(autoeg.InvalidInput, match="Gymnasium Env or VectorEnv, not str"):
        autoeg.Record("CartPole-v1", client.table("t"))


class Rescaling(Counter):
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def step(self, action):
        action *= 100
        return super().step(action)


@pytest.mark.parametrize("vector", [False, True])
def test_a_task_that_rescales_its_action_in_place_does_not_change_the_stored_one(client, vector):
    table = client.table("t", NUMBER, Rescaling.action_space)
    env = autoeg.Record(SyncVectorEnv([Rescaling]) if vector else Rescaling(), table)
    env.reset()
    env.step(np.full(env.action_space.shape, 0.5, np.float32))
    assert table.sample(1).action.tolist() == [[0.5]]
