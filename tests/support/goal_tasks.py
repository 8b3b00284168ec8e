"""Goal tasks as users write them: with a compute_reward of their own."""

import gymnasium
import numpy as np

from tests.support.slide import LENGTH, GoalSlide

OWN_GOAL = "tests.support.goal_tasks:OwnGoal-v0"


class OwnGoal(GoalSlide):
    """Pays 3 within `radius` of the goal, less the fuel that `info` reports. It judges one step at a time."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, radius=0.1, ends=False, render_mode=None):
        self.radius, self.ends, self.render_mode = radius, ends, render_mode

    def step(self, action):
        observation, *_ = super().step(action)
        goals = observation["achieved_goal"], observation["desired_goal"]
        info = {"fuel": float(abs(action[0] - 12)) / 10, "is_success": self._near(*goals), "note": "text"}
        return (
            observation,
            self.compute_reward(*goals, info),
            self.compute_terminated(*goals, info),
            False,
            info,
        )

    def compute_reward(self, achieved, desired, info):
        return (3.0 if self._near(achieved, desired) else 0.0) - info["fuel"]

    def compute_terminated(self, achieved, desired, info):
        return self.ends and self._near(achieved, desired)

    def render(self):
        image = np.zeros((33, 41, 3), np.uint8)
        image[:, : round(20 + 10 * self.position[0])] = 255
        return image

    def _near(self, achieved, desired):
        return bool(np.linalg.norm(achieved - desired) < self.radius)


class ReadsItsVerdict(OwnGoal):
    def compute_reward(self, achieved, desired, info):
        return float(info["is_success"])


class ReadsText(OwnGoal):
    def compute_reward(self, achieved, desired, info):
        return float(len(info["note"]))


class PaysOtherwise(OwnGoal):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + 1, *rest


for task in (OwnGoal, ReadsItsVerdict, ReadsText, PaysOtherwise):
    gymnasium.register(f"{task.__name__}-v0", task, max_episode_steps=LENGTH, disable_env_checker=True)
