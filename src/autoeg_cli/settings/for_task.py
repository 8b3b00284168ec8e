"""Settings that follow from the task. Only commands that can make the task use these."""

import functools
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from autoeg import envs
from autoeg.envs.goal_rules import rule_of
from autoeg.envs.goals import HindsightSettings, is_goal_task, table_arguments
from autoeg_cli.flags import Flags
from autoeg_cli.settings.load import gather, resolve
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.recipes import GOAL_TASK
from autoeg_cli.settings.sources import Source, from_values

_log = logging.getLogger("autoeg.settings")


class _Traits(NamedTuple):
    is_goal_task: bool
    rule: Mapping[str, Any] | None
    time_limit: int | None


def resolve_for_task(given: Source) -> Settings:
    """As `resolve`, and on a goal task the recipe `default` turns to hindsight. Refuses an unusable task."""
    settings = resolve(given)
    if settings.task is None:
        return settings
    task = settings.chosen_task().model_dump_json()
    traits = _traits(task)
    if traits.is_goal_task and settings.recipe == "default":
        given = from_values({**GOAL_TASK, "learner.gamma": _gamma(traits.time_limit)}, "goal task") | given
        fitted = _fitted_to(traits.rule, resolve(given).learner.gamma) if traits.rule else {}
        settings = resolve(from_values({"learner": fitted}, "goal task") | given)
    if settings.hindsight.enabled:
        _check_relabels(task, settings.hindsight)
    return settings


def load_for_task(flags: Flags) -> Settings:
    return resolve_for_task(gather(flags))


def _gamma(time_limit: int | None) -> float:
    """Looks two fifths of an episode ahead, and from 20 to 200 steps."""
    horizon = min(max(0.4 * time_limit, 20), 200) if time_limit else 100
    return round(1 - 1 / horizon, 4)


def _fitted_to(rule: Mapping[str, Any], gamma: float) -> dict[str, float]:
    """The learner's settings that are safe only where the rewards are known."""
    failure, success = rule.get("failure_reward", -1.0), rule.get("success_reward", 0.0)
    fitted = {}
    if gamma < 1:
        fitted["target_min"] = round(min(failure, 0) / (1 - gamma), 9)
        fitted["target_max"] = round(max(success, 0) / (1 - gamma), 9)
    if failure < 0:
        fitted["action_penalty"] = round(-0.3 * failure, 9)
        fitted["motion_relief"] = 0.6
        fitted["motion_threshold"] = round(rule["tolerance"] / 25, 9)
    return fitted


# Making a task can take a second, and a run or a study asks many times. The key is the task's JSON.
@functools.cache
def _traits(task: str) -> _Traits:
    with envs.make(envs.Task.model_validate_json(task)) as env:
        if envs.is_goal_space(env.observation_space) and not is_goal_task(env):
            _log.warning("The task has goals but no compute_reward, so hindsight cannot relabel them.")
        traits = _Traits(is_goal_task(env), rule_of(env.unwrapped), env.spec and env.spec.max_episode_steps)
    return traits


@functools.cache
def _check_relabels(task: str, hindsight: HindsightSettings) -> None:
    if _traits(task).rule is None:
        with envs.make(envs.Task.model_validate_json(task)) as env:
            table_arguments(env, hindsight)
