"""Graft a policy's episodes, then play each graft for real.

The simulator gets to a head's last state by playing the head again from its seed. That restores all of its
state, hidden parts too, and works on any task that repeats.
"""

from collections.abc import Iterator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from autoeg import Episode, Graft, envs
from autoeg.envs.rewards import as_reward
from autoeg.envs.tasks import Env
from autoeg.errors import InvalidInput
from autoeg.policy import Policy
from autoeg_actor.exploration import Exploration
from autoeg_cli.settings.model import Settings
from autoeg_grafter.states import StateReader
from autoeg_grafter.stitcher import Stitcher
from autoeg_learner.evaluation import step_limit

EPSILONS = (0.05, 0.1, 0.2, 0.3, 0.5, 1.0)


@dataclass(frozen=True)
class Trial:
    """Returns from a graft's first seam on: over the learner's n steps, and to the end."""

    seam_error: float
    promised_window: float
    real_window: float
    promised_tail: float
    real_tail: float


def audit(settings: Settings, policy: Policy, episodes: int, seed: int) -> list[Trial]:
    """Each episode's best graft at each of EPSILONS. An episode's id is the seed of its first state."""
    task, ids = settings.chosen_task(), range(seed + 1, seed + 1 + episodes)
    exploration = Exploration(settings.actor, policy.bounds.size, np.random.default_rng(seed))
    with envs.make(task) as env:
        policy.check_fits(env.observation_space, env.action_space)
        reader = StateReader(env.observation_space)
        if obstacle := reader.obstacle():
            raise InvalidInput(f'task "{task}" is not grafted: {obstacle}')
        env.reset()  # PyBullet's first reset differs from all later ones.
        played = {each: _explore(env, policy, exploration, each) for each in ids}

    stitcher = Stitcher(settings.grafter.model_copy(update={"control": False}), reader, seed)
    for episode in played.values():
        stitcher.extract(episode)
    grafts = dict.fromkeys(
        graft
        for episode in played.values()
        for epsilon in EPSILONS
        for graft in stitcher.graft(episode, epsilon)[:1]
    )
    # A graft can be longer than any real episode.
    with closing(envs.make(task, max_episode_steps=-1)) as env:
        env.reset()
        return [try_graft(env, graft, played, settings.learner.n_step) for graft in grafts]


def _explore(env: Env, policy: Policy, exploration: Exploration, seed: int) -> Episode:
    space, limit = env.observation_space, step_limit(env)
    observation, _ = env.reset(seed=seed)
    exploration.start_episode()
    states, actions, rewards = [deepcopy(observation)], [], list[float]()
    terminated = truncated = False
    while not (terminated or truncated or len(rewards) == limit):
        actions.append(policy.bounds.from_unit(exploration.around(policy.unit_action(observation))))
        observation, reward, terminated, truncated, _ = env.step(actions[-1].copy())
        states.append(deepcopy(observation))
        rewards.append(as_reward(reward))
    stacked: Any = create_empty_array(space, len(states))
    data = concatenate(space, states, stacked), np.array(actions), np.array(rewards)
    return Episode(seed, seed, len(rewards), sum(rewards), bool(terminated), 0, 0, *data)


def try_graft(env: Env, graft: Graft, episodes: dict[int, Episode], window: int) -> Trial:
    head = graft.segments[0]
    parts = [(episodes[each.episode], slice(each.start, each.stop)) for each in graft.segments]
    promised = np.concatenate([episode.rewards[steps] for episode, steps in parts])
    actions = np.concatenate([episode.actions[steps] for episode, steps in parts])
    real = np.zeros_like(promised)  # Nothing is earned after a fall.
    for step, reward in enumerate(_play(env, head.episode, actions)):
        real[step] = reward
    if not np.allclose(real[: head.stop], promised[: head.stop]):
        raise InvalidInput(
            "the task gave other rewards for the same seed and actions, so its states cannot be restored"
        )
    promised, real = promised[head.stop :], real[head.stop :]
    error = max(each.seam_error for each in graft.segments)
    return Trial(error, promised[:window].sum(), real[:window].sum(), promised.sum(), real.sum())


def _play(env: Env, seed: int, actions: Any) -> Iterator[float]:
    env.reset(seed=seed)
    for action in actions:
        _, reward, terminated, _, _ = env.step(action)
        yield as_reward(reward)
        if terminated:
            return
