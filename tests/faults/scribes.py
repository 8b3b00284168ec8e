"""Writers of random steps that remember each one, so that a table can be held to them.

A step is (observation, action, reward, next observation, terminated), and an episode a list of steps.
"""

import json
import os
import random
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box

OBSERVATIONS, ACTIONS = Box(0.0, 1.0, (2,), np.float64), Box(-1.0, 1.0, (1,), np.float32)
TASK = "tests.faults.scribes:Logged-v0"


def open_table(client, name="walker", **settings):
    return client.table(name, OBSERVATIONS, ACTIONS, **settings)


def _point(rng):
    return [rng.random(), rng.random()]


def _short_float(rng):
    """Exact in float32."""
    return rng.randrange(-1024, 1024) / 1024


class Scribe:
    def __init__(self, table, seed=0, lanes=1, **options):
        self.writer = table.writer(**options)
        self.steps, self.episodes = [], []
        self._rng, self._lanes, self._open = random.Random(seed), lanes, {}

    def write(self, count, ending=0.1):
        rng = self._rng
        for _ in range(count):
            lane = rng.randrange(self._lanes)
            episode = self._open.get(lane, [])
            observation = episode[-1][3] if episode else _point(rng)
            if not episode:
                self.writer.reset(observation, lane=lane)
            step = observation, [_short_float(rng)], _short_float(rng), _point(rng), rng.random() < ending
            self.writer.step(*step[1:], lane=lane)
            self.steps.append(step)
            if not episode:
                self.episodes.append(episode)
            episode.append(step)
            self._open[lane] = [] if step[4] else episode
        return self

    def flush(self):
        self.writer.flush()
        return self


def stored_episodes(table):
    episodes = []
    for episode in table.episodes(partial=True):
        seen, ends = episode.observations.tolist(), [False] * (episode.length - 1) + [episode.terminated]
        columns = seen[:-1], episode.actions.tolist(), episode.rewards.tolist(), seen[1:], ends
        episodes.append(list(zip(*columns, strict=True)))
    return episodes


def stored_steps(table):
    return [step for episode in stored_episodes(table) for step in episode]


def steps_of(batch):
    columns = batch.observation, batch.action, batch.reward, batch.next_observation, batch.terminated
    return list(zip(*(column.tolist() for column in columns), strict=True))


class Logged(gymnasium.Env):
    """For a real actor: random steps, each written to the file STEP_LOG before the actor sees it."""

    observation_space, action_space = OBSERVATIONS, ACTIONS

    def __init__(self):
        self._rng, self._log = random.Random(), os.environ.get("STEP_LOG")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._observation = _point(self._rng)
        return np.array(self._observation), {}

    def step(self, action):
        rng = self._rng
        step = self._observation, action.tolist(), _short_float(rng), _point(rng), rng.random() < 0.1
        if self._log:
            with Path(self._log).open("a") as log:
                log.write(json.dumps(step) + "\n")
            time.sleep(0.005)
        self._observation = step[3]
        return np.array(step[3]), step[2], step[4], False, {}


def logged_steps(path):
    return [tuple(json.loads(line)) for line in path.read_text().split("\n")[:-1]]


gymnasium.register("Logged-v0", Logged, max_episode_steps=10_000, disable_env_checker=True)
