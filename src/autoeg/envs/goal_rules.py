"""The declared rule of each goal task that we know, so that replay judges steps without its code."""

from typing import Any

from autoeg.envs.reacher_reward import ReacherReward

_MAZE_TOLERANCE = 0.45  # Fixed in the mazes' source.


def rule_of(task: Any) -> dict[str, Any] | None:
    """`Hindsight`'s rule for an unwrapped task. None if its reward is dense, or its own code."""
    home = _home_of(task, "compute_reward")
    if home == "autoeg.envs.reacher":
        rule = _reacher_rule(task.reward)
    elif home == "gymnasium_robotics.envs.fetch.fetch_env" and task.reward_type == "sparse":
        rule = {"tolerance": task.distance_threshold, "terminates": False}
    elif home.startswith("gymnasium_robotics.envs.maze.maze") and task.reward_type == "sparse":
        rewards = {"failure_reward": 0.0, "success_reward": 1.0}
        rule = {"tolerance": _MAZE_TOLERANCE, "terminates": not task.continuing_task, **rewards}
    else:
        return None
    ends_as_published = _home_of(task, "compute_terminated").startswith(("gymnasium_robotics.", "autoeg."))
    return rule if ends_as_published else None


def _home_of(task: Any, method: str) -> str:
    """The module that defines the method. A subclass that overrides it is not the task that we know."""
    return getattr(getattr(task, method, None), "__module__", None) or ""


def _reacher_rule(reward: ReacherReward) -> dict[str, Any] | None:
    if reward.reward_type == "dense":
        return None
    failure, success = reward.failure_and_success
    return {
        **reward.model_dump(include={"tolerance", "norm", "action_cost", "action_limit"}),
        "loosest_tolerance": reward.initial_tolerance,
        "failure_reward": failure,
        "success_reward": success,
        "terminates": False,
    }
