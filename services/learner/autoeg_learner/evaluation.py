"""Runs a policy without noise. Needs no torch."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from autoeg import envs
from autoeg.envs.goals import set_run_step
from autoeg.envs.rewards import as_reward
from autoeg.envs.tasks import Env
from autoeg.errors import InvalidInput, NotFound
from autoeg.policy import Policy
from autoeg_learner import records
from autoeg_learner.records import Evaluation

LONGEST_EPISODE = 10_000  # For a task with no time limit of its own.


@dataclass(frozen=True)
class Trial:
    """One evaluation to make. `step` and `updates` only label its result."""

    episodes: int
    seed: int
    step: int = 0
    updates: int = 0


class _Played(NamedTuple):
    total_reward: float
    length: int
    success: bool | None  # At the last step, if the task says.
    shaped_return: float | None  # If the task reports a dense reward beside its own.


class Evaluator(Protocol):
    def evaluate(self, policy: Policy, trial: Trial) -> Evaluation: ...

    def close(self) -> None: ...


class LocalEvaluator:
    """Evaluates in the caller's thread."""

    def __init__(self, task: envs.Task | str) -> None:
        self._env = envs.make(task)

    def evaluate(self, policy: Policy, trial: Trial) -> Evaluation:
        return evaluate(policy, self._env, trial)

    def close(self) -> None:
        self._env.close()


def evaluate(policy: Policy, env: Env, trial: Trial) -> Evaluation:
    if trial.episodes < 1 or trial.seed < 0:
        raise InvalidInput(
            f"episodes must be 1 or more, and seed 0 or more, not {trial.episodes} and {trial.seed}"
        )
    policy.check_fits(env.observation_space, env.action_space)
    set_run_step(env, math.inf)  # A moving tolerance is at its last value, so evaluations compare.
    played = [_play(policy, env, trial.seed if index == 0 else None) for index in range(trial.episodes)]
    returns, lengths, successes, shaped = zip(*played, strict=True)
    judged = any(success is not None for success in successes)
    return Evaluation(
        step=trial.step,
        updates=trial.updates,
        episodes=trial.episodes,
        mean_return=float(np.mean(returns)),
        std_return=float(np.std(returns)),
        mean_length=float(np.mean(lengths)),
        success_rate=sum(map(bool, successes)) / trial.episodes if judged else None,
        shaped_return=None if None in shaped else float(np.mean(shaped)),
    )


def saved_policy(folder: Path) -> Policy:
    path = folder / records.POLICY
    if not path.is_file():
        raise NotFound(f"{folder} has no {records.POLICY}: it is no run folder, or its run saved nothing yet")
    return Policy.from_bytes(path.read_bytes())


def evaluate_run(folder: Path, task: envs.Task | str, episodes: int = 10, seed: int = 0) -> Evaluation:
    """Evaluate the policy that a run saved last."""
    policy = saved_policy(folder)
    progress = records.read_progress(folder)
    label = (progress.step, progress.updates) if progress else ()
    with closing(LocalEvaluator(task)) as evaluator:
        return evaluator.evaluate(policy, Trial(episodes, seed, *label))


def step_limit(env: Env) -> int:
    return (env.spec and env.spec.max_episode_steps) or LONGEST_EPISODE


def _play(policy: Policy, env: Env, seed: int | None) -> _Played:
    observation, info = env.reset(seed=seed)
    limit = step_limit(env)
    total, shaped, length, ended = 0.0, 0.0, 0, False
    while not ended:
        observation, reward, terminated, truncated, info = env.step(policy.act(observation))
        total += as_reward(reward)
        shaped += float(info.get("shaped_reward", 0))
        length += 1
        ended = terminated or truncated or length == limit
    return _Played(total, length, _success(info), shaped if "shaped_reward" in info else None)


def _success(info: Mapping[str, Any]) -> bool | None:
    verdict = info.get("is_success", info.get("success"))  # Fetch uses the first name, the mazes the second.
    return None if verdict is None else bool(verdict)
