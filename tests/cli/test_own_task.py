"""A task as people write one: lopsided bounds, float64 observations and a reward that is an array."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

from autoeg import InvalidInput
from autoeg_cli.training.run import train
from tests.support.commands import TINY


class Odd(gymnasium.Env):
    """The action must follow a part of the observation that float32 would round away.

    Random actions return about -6, and the best constant one -4.
    """

    observation_space = Box(-np.inf, np.inf, (1,), np.float64)
    action_space = Box(np.array([100.0, -0.003]), np.array([250.0, -0.001]), dtype=np.float64)

    def __init__(self, rewards=1):
        self.rewards = rewards

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = -np.abs((action[0] - 100) / 150 - self.wanted).repeat(self.rewards)
        return self.observe(), reward, False, False, {}

    def observe(self):
        self.wanted = self.np_random.uniform(0.1, 0.9, 1)
        return 1e7 + 0.01 * self.wanted


gymnasium.register("Odd-v0", Odd, max_episode_steps=20, disable_env_checker=True)
RUN = {
    **TINY,
    "task": "Odd-v0",
    "lockstep": True,
    "store": ":memory:",
    "steps": 1600,
    "table.grafting": False,
    "learner.gamma": 0.1,
    "learner.updates_per_step": 1,
}


def test_it_is_learnt(tmp_path):
    assert train({**RUN, "out": tmp_path}).eval_return > -2


def test_several_rewards_a_step_are_refused_by_name(tmp_path):
    with pytest.raises(InvalidInput, match=r"gave the reward array.*not one number"):
        train({**RUN, "out": tmp_path, "task_options.rewards": 2})
