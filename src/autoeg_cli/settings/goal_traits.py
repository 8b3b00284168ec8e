"""The defaults that follow from a goal task's time limit, reward and motion (docs/goal-tasks.md)."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from autoeg.envs.goal_rules import rule_of
from autoeg.envs.tasks import Env

_TRIAL_STEPS = 200
_MOTIONS_PER_TOLERANCE = 25


@dataclass(frozen=True)
class GoalTraits:
    rule: Mapping[str, Any] | None
    time_limit: int | None
    motion_threshold: float | None  # Only where the achieved goal rests until it is touched.

    @classmethod
    def of(cls, env: Env) -> Self:
        rule, threshold = rule_of(env.unwrapped), None
        if rule and _rewards(rule)[0] < 0:
            least = round(rule["tolerance"] / _MOTIONS_PER_TOLERANCE, 9)
            threshold = least if _usual_motion(env) < least / 10 else None
        return cls(rule, env.spec.max_episode_steps if env.spec else None, threshold)

    def settings(self) -> dict[str, float]:
        horizon = min(max(0.4 * self.time_limit, 20), 200) if self.time_limit else 100
        values = {"learner.gamma": round(1 - 1 / horizon, 4)}
        if self.rule is None:
            return values
        if (failure := _rewards(self.rule)[0]) < 0:
            values["learner.action_penalty"] = round(-0.3 * failure, 9)
        if self.motion_threshold:
            values |= {"learner.motion_relief": 0.8, "learner.motion_threshold": self.motion_threshold}
        if self.rule.get("action_cost") or self.rule.get("action_limit") is not None:
            # The usual noise would by itself spend all the energy that a success allows.
            values |= {"actor.noise_scale": 0.1, "learner.target_noise": 0.05}
        return values

    def return_bounds(self, gamma: float) -> dict[str, float]:
        if self.rule is None or gamma == 1:
            return {}
        rewards = *_rewards(self.rule), 0.0
        return {
            "learner.target_min": round(min(rewards) / (1 - gamma), 9),
            "learner.target_max": round(max(rewards) / (1 - gamma), 9),
        }


def _rewards(rule: Mapping[str, Any]) -> tuple[float, float]:
    return rule.get("failure_reward", -1.0), rule.get("success_reward", 0.0)


def _usual_motion(env: Env) -> float:
    """The median distance that a random step moves the achieved goal."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    before, _ = env.reset(seed=0)
    motions = []
    for _ in range(_TRIAL_STEPS):
        after, _, terminated, truncated, _ = env.step(actions.sample())
        motions.append(np.linalg.norm(after["achieved_goal"] - before["achieved_goal"]))
        before = env.reset()[0] if terminated or truncated else after
    return float(np.median(motions))
