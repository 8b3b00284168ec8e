"""cpprb and Stable-Baselines3, which sample inside the learner's process and save nothing."""

import cpprb
import numpy as np
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.replay.goal_work import GoalWork
from benchmarks.replay.work import BATCH, Work, rows_per_second


def cpprb_rate(work: Work, steps: int, prioritized: bool) -> float:
    shapes = {"obs": work.shape, "act": work.actions, "rew": 1, "next_obs": work.shape, "done": 1}
    kind = cpprb.PrioritizedReplayBuffer if prioritized else cpprb.ReplayBuffer
    buffer = kind(steps, {name: {"shape": shape} for name, shape in shapes.items()})
    observations, actions, rewards = map(np.array, work.data())
    done = np.zeros(len(rewards))
    while buffer.get_stored_size() < steps:
        buffer.add(obs=observations, act=actions, rew=rewards, next_obs=observations, done=done)
    if not prioritized:
        return rows_per_second(lambda: buffer.sample(BATCH))
    priorities = np.random.default_rng(0).random(BATCH, np.float32) + 0.1
    return rows_per_second(lambda: buffer.update_priorities(buffer.sample(BATCH)["indexes"], priorities))


def her_rate(work: GoalWork) -> float:
    env = DummyVecEnv([lambda: work.env])
    buffer = HerReplayBuffer(work.steps, env.observation_space, env.action_space, env, device="cpu")
    for seen, actions, rewards in work.episodes():
        for step, action in enumerate(actions):
            before, after = ({key: values[at] for key, values in seen.items()} for at in (step, step + 1))
            last = step == len(actions) - 1
            buffer.add(
                before, after, action, rewards[step], np.array([last]), [{"TimeLimit.truncated": last}]
            )
    return rows_per_second(lambda: buffer.sample(BATCH))
