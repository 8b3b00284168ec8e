"""A task in which every observation is new, so that a sampled row can be told from all others."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

NUMBER = Box(-1e6, 1e6, (1,), np.float64)
MIXED = Dict(
    number=NUMBER,
    grid=Box(0, 255, (1, 36, 36), np.uint8),
    choice=Discrete(5),
    choices=MultiDiscrete([3, 4]),
    bits=MultiBinary(3),
)


class Counting(gymnasium.Env):
    """Episodes end by termination, by a time limit, and by both at once. Rewards have outliers."""

    def __init__(self, first=0, observation_space=NUMBER, action_space=None):
        self.observation_space = observation_space
        self.action_space = action_space or Box(np.float32([10, -3]), np.float32([14, 1]))
        self.number, self.episodes, self.taken = first, 0, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.episodes = 0, self.episodes + 1
        return self._observe(), {}

    def step(self, action):
        self.age += 1
        self.taken.append(action)
        terminated, truncated = self.age == (4, 9, 6)[self.episodes % 3], self.age == 6
        return (
            self._observe(),
            40.0 if self.number % 7 == 0 else np.sin(self.number),
            terminated,
            truncated,
            {},
        )

    def _observe(self):
        self.number += 1
        if isinstance(self.observation_space, Discrete):
            return self.number
        number = np.array([self.number], np.float64)
        return (
            self.observation_space.sample() | {"number": number}
            if self.observation_space == MIXED
            else number
        )
