"""Episodes that are easy to graft: short random walks in the plane."""

import numpy as np
from gymnasium import spaces

SPACES = {"observation_space": spaces.Box(-np.inf, np.inf, (2,)), "action_space": spaces.Box(-1, 1, (1,))}


def add_walks(table, count, seed=0, length=12):
    rng = np.random.default_rng(seed)
    with table.writer() as writer:
        for _ in range(count):
            observations = rng.normal(size=(length + 1, 2)).cumsum(axis=0).astype(np.float32)
            actions = np.zeros((length, 1), np.float32)
            writer.add_episode(observations, actions, rng.normal(size=length), terminated=True)
