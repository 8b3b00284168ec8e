"""Tiny tasks that an agent learns in seconds, and batches made without a table."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from autoeg import Batch
from autoeg.envs.spaces import ActionBounds
from autoeg.policy import Policy, Standardiser

SLIDE = "tests.support.slide:Slide-v0"
GOAL_SLIDE = "tests.support.slide:GoalSlide-v0"
LENGTH = 10


class Slide(gymnasium.Env):
    """Move a point to 0. An action of 12 stays put, and each step costs the distance left.

    Random actions return about -6.5, standing still -5, and the best policy -0.35.
    """

    observation_space = Box(-2.0, 2.0, (1,), np.float64)
    action_space = Box(10.0, 14.0, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 1)
        self.goal = np.zeros(1)
        return self.position.copy(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.position = np.clip(self.position + 0.15 * (action - 12), -2, 2)
        return self.position.copy(), -float(abs(self.position - self.goal)[0]), False, False, {}


class GoalSlide(Slide):
    observation_space = Dict(
        dict.fromkeys(("observation", "achieved_goal", "desired_goal"), Slide.observation_space)
    )

    def reset(self, *, seed=None, options=None):
        position, _ = super().reset(seed=seed)
        self.goal = self.np_random.uniform(-1, 1, 1)
        return self._with_goal(position), {}

    def step(self, action):
        position, reward, *_ = super().step(action)
        return self._with_goal(position), reward, False, False, {"is_success": reward > -0.15}

    def _with_goal(self, position):
        return {"observation": position, "achieved_goal": position, "desired_goal": self.goal}


class Unbounded(Slide):
    action_space = Box(-np.inf, np.inf, (1,), np.float32)


for task in (Slide, GoalSlide, Unbounded):
    gymnasium.register(f"{task.__name__}-v0", task, max_episode_steps=LENGTH, disable_env_checker=True)


def slide_table(client, name="slide", task=Slide, **settings):
    return client.table(
        name, observation_space=task.observation_space, action_space=task.action_space, **settings
    )


def constant_policy(unit_action, inputs=1, keys=None):
    layer = (np.zeros((1, inputs), np.float32), np.float32([np.arctanh(unit_action)]))
    return Policy(
        (layer,), Standardiser(np.zeros(inputs), np.ones(inputs)), ActionBounds.of(Slide.action_space), keys
    )


def batch_of(observation, action, reward, discount, next_observation, weight=None):
    rows = len(reward)
    no = np.zeros(rows, bool)
    weight = np.ones(rows) if weight is None else weight
    reward, discount, weight = (np.asarray(column, np.float32) for column in (reward, discount, weight))
    return Batch(
        observation, action, reward, discount, next_observation, no, no, np.arange(rows), weight, no, {}
    )


def random_batch(rng, rows, observations, actions):
    return batch_of(
        observation=rng.normal(size=(rows, observations)),
        action=rng.uniform(-1, 1, (rows, actions)).astype(np.float32),
        reward=rng.normal(size=rows),
        discount=rng.choice([0, 0.9, 0.99], rows),
        next_observation=rng.normal(size=(rows, observations)),
        weight=rng.uniform(0.2, 1, rows),
    )
