"""Random FetchReach episodes, for the hindsight comparison."""

import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np


class GoalWork:
    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.env = gymnasium.make("gymnasium_robotics:FetchReach-v4")
        self.env.action_space.seed(0)
        self._played = [self._play(seed) for seed in range(10)]

    def _play(self, seed: int) -> tuple[Any, Any, Any]:
        seen, actions, rewards, truncated = [self.env.reset(seed=seed)[0]], [], [], False
        while not truncated:
            actions.append(self.env.action_space.sample())
            observation, reward, _, truncated, _ = self.env.step(actions[-1])
            seen.append(observation)
            rewards.append(reward)
        return (
            {key: np.array([one[key] for one in seen]) for key in seen[0]},
            np.array(actions),
            np.array(rewards),
        )

    def episodes(self) -> Iterator[tuple[Any, Any, Any]]:
        return itertools.islice(itertools.cycle(self._played), self.steps // len(self._played[0][1]))
