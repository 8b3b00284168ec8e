"""Fed the same steps by a real model, a table's buffer and SB3's own give the same rows."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import DQN, TD3
from stable_baselines3.common import buffers
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from stable_baselines3.her import HerReplayBuffer as TheirHerBuffer

import autoeg
from autoeg.integrations.sb3 import HerReplayBuffer, ReplayBuffer
from tests.support.counting import MIXED, Counting


def counting(copies=1, **spaces):
    return DummyVecEnv([lambda first=100 * copy: Counting(first, **spaces) for copy in range(copies)])


def fed_pair(env, address, name, their_class, their_arguments, our_class=ReplayBuffer, steps=32, **arguments):
    """Ours as the model builds it, and SB3's own, which gets a copy of each add()."""
    discrete = isinstance(env.action_space, Discrete)
    model = (DQN if discrete else TD3)(
        "MlpPolicy" if env.observation_space.shape is not None else "MultiInputPolicy",
        env,
        learning_starts=10**6,
        policy_kwargs={"net_arch": [4]},
        replay_buffer_class=our_class,
        replay_buffer_kwargs={"address": address, "table": name, **arguments.pop("ours", {})},
        seed=0,
        **arguments,
    )
    ours, add = model.replay_buffer, model.replay_buffer.add
    theirs = their_class(
        1000, model.observation_space, model.action_space, n_envs=env.num_envs, **their_arguments
    )
    ours.add = lambda *step: (add(*step), theirs.add(*step))
    model.learn(steps * env.num_envs)
    ours.model = model
    return ours, theirs


def flat(samples):
    tensors = {}
    for field, value in samples._asdict().items():
        tensors |= (
            {(field, key): leaf for key, leaf in value.items()} if isinstance(value, dict) else {field: value}
        )
    return tensors


def distinct_rows(samples, told_by):
    tensors = flat(samples)
    _, firsts = np.unique(torch.cat([tensors[key].double() for key in told_by], 1), axis=0, return_index=True)
    return {key: value if value is None else value[firsts] for key, value in tensors.items()}


def assert_same_rows(ours, theirs, env=None, told_by=("observations",), draws=2000):
    """Enough draws to meet every row: so neither buffer has one that the other lacks."""
    found, expected = (distinct_rows(buffer.sample(draws, env), told_by) for buffer in (ours, theirs))
    torch.testing.assert_close(found, expected, rtol=1e-6, atol=2e-6)
    assert all(value is None or value.is_contiguous() for value in flat(ours.sample(8, env)).values())
    assert set(found["dones"].ravel().tolist()) == {0, 1}


@pytest.mark.parametrize(
    "spaces",
    [
        {},
        {"action_space": Box(-1, 1, (2, 2), np.float64)},
        {"observation_space": Discrete(400), "action_space": Discrete(3)},
    ],
    ids=["stretched actions", "float64 actions with two axes", "discrete"],
)
@pytest.mark.parametrize("copies", [1, 3])
def test_one_step(address, name, spaces, copies):
    ours, theirs = fed_pair(counting(copies, **spaces), address, name, buffers.ReplayBuffer, {})
    assert_same_rows(ours, theirs)
    assert (ours.size(), ours.pos, ours.full) == (theirs.size(), theirs.pos, theirs.full) == (32, 32, False)


def test_dict_observations_with_images_under_vecnormalize(address, name):
    env = VecNormalize(counting(2, observation_space=MIXED), norm_obs_keys=["number"])
    ours, theirs = fed_pair(env, address, name, buffers.DictReplayBuffer, {})
    assert_same_rows(ours, theirs, env, [("observations", "number")])


def test_timeouts_count_as_endings_when_asked(address, name):
    asked = {"handle_timeout_termination": False}
    ours, theirs = fed_pair(counting(), address, name, buffers.ReplayBuffer, asked, ours=asked)
    assert_same_rows(ours, theirs)
    assert [episode.terminated for episode in ours.table.episodes()][:3] == [False, True, True]


@pytest.mark.filterwarnings("ignore:`n_steps=3` is ignored")
@pytest.mark.parametrize(
    "arguments", [{"n_steps": 3}, {"ours": {"n_steps": 3}}, {"ours": {"n_steps": 3, "gamma": 0.8}}], ids=str
)
def test_n_steps_and_gamma_come_from_the_model_too(address, name, arguments):
    window = {"n_steps": 3, "gamma": 0.8}
    assert_same_rows(
        *fed_pair(counting(2), address, name, buffers.NStepReplayBuffer, window, gamma=0.8, **arguments)
    )


def test_vecnormalize_clips_each_reward_before_the_sum(address, name):
    env, window = VecNormalize(counting(2), clip_reward=0.5), {"n_steps": 4, "gamma": 0.99}
    ours, theirs = fed_pair(env, address, name, buffers.NStepReplayBuffer, window, ours=window)
    assert_same_rows(ours, theirs, env)
    assert ours.sample(500, env).rewards.max() > 0.5


@pytest.mark.parametrize("strategy", ["future", "final", "episode"])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_hindsight_gives_the_goals_and_rewards_of_sb3s(address, name, strategy, as_numbers):
    env = DummyVecEnv([lambda: BitFlippingEnv(3, max_steps=3, discrete_obs_space=as_numbers)])
    chosen = {"goal_selection_strategy": strategy, "n_sampled_goal": 3}
    ours, theirs = fed_pair(
        env, address, name, TheirHerBuffer, chosen | {"env": env}, HerReplayBuffer, 0, ours=chosen
    )
    model = ours.model
    while (
        model.num_timesteps < 30 or not theirs.dones[theirs.pos - 1]
    ):  # SB3's own waits for an episode's end.
        model.learn(1, reset_num_timesteps=False)
    told_by = [("observations", "observation"), ("observations", "desired_goal"), "actions", "dones"]
    assert_same_rows(ours, theirs, told_by=told_by, draws=5000)
    ours, theirs = (buffer.sample(5000).rewards.mean().item() for buffer in (ours, theirs))
    assert ours == pytest.approx(theirs, abs=0.05)


def test_the_table_holds_actions_as_the_environment_took_them(address, name, client):
    env = counting()
    fed_pair(env, address, name, buffers.ReplayBuffer, {})
    stored = np.concatenate([episode.actions for episode in client.table(name).episodes(partial=True)])
    np.testing.assert_allclose(stored, env.envs[0].taken, atol=2e-6)


def test_a_reset_between_runs_starts_a_new_episode(address, name):
    ours, _ = fed_pair(counting(), address, name, buffers.ReplayBuffer, {}, steps=0)
    model = ours.model
    model.learn(2).learn(2)
    episodes = [episode.observations.ravel().tolist() for episode in ours.table.episodes(partial=True)]
    assert episodes == [[2, 3, 4], [5, 6, 7]]


def test_each_batch_has_its_share_of_grafts(address, name):
    ours, _ = fed_pair(counting(), address, name, buffers.ReplayBuffer, {}, ours={"synthetic": 0.25})
    table = ours.table
    first, second = list(table.episodes())[:2]
    segments = autoeg.Segment(first.id, 0, 1), autoeg.Segment(second.id, 0, 1, 0.1)
    table.add_grafts([autoeg.Grafting(0, 0.5, 0, [autoeg.Graft(segments)])])
    grafted = torch.tensor([first.observations[0, 0], second.observations[0, 0]])
    counts = [int(torch.isin(ours.sample(16).observations, grafted).sum()) for _ in range(60)]
    assert 4 <= min(counts) <= max(counts) < 12
