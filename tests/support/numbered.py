"""Tables and environments whose observations are single numbers, so that a row shows where it came from."""

from itertools import pairwise

import gymnasium
import numpy as np
from gymnasium import spaces

NUMBER = spaces.Box(-np.inf, np.inf, ())


def new_table(client, name="t", **settings):
    return client.table(name, NUMBER, NUMBER, **settings)


def add_run(writer, first, length=None, rewards=None, terminated=False, **more):
    """An episode that counts up from `first`. Each action equals its observation."""
    rewards = np.zeros(length) if rewards is None else rewards
    observations = np.arange(first, first + len(rewards) + 1)
    writer.add_episode(observations, observations[:-1], rewards, terminated, **more)


def transitions(table):
    """Every stored (observation, next observation), in order."""
    return sorted(pair for e in table.episodes(partial=True) for pair in pairwise(e.observations.tolist()))


def shares(values):
    found, counts = np.unique(values, return_counts=True)
    return dict(zip(found.tolist(), (counts / np.size(values)).tolist(), strict=True))


class Counter(gymnasium.Env):
    """Counts from `first` for `length` steps and terminates. Each later episode starts 10 higher."""

    observation_space = action_space = NUMBER

    def __init__(self, first=0, length=2):
        self._start, self._length = first - 10, length

    def reset(self, *, seed=None, options=None):
        self._at = self._start = self._start + 10
        return np.array(self._at, np.float32), {}

    def step(self, action):
        self._at += 1
        ended = self._at == self._start + self._length
        info = {"cost": self._at / 2, "joint": {"angle": float(self._at)}, "unstored": "text"}
        return np.array(self._at, np.float32), float(self._at), ended, False, info
