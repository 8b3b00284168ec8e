"""Settings that follow from the task. Only commands that can make the task use these."""

import functools
import logging

from autoeg import envs
from autoeg.envs.goals import HindsightSettings, is_goal_task, table_arguments
from autoeg_cli.flags import Flags
from autoeg_cli.settings.goal_traits import GoalTraits
from autoeg_cli.settings.load import gather, resolve
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.recipes import GOAL_TASK
from autoeg_cli.settings.sources import Source, from_values

_log = logging.getLogger("autoeg.settings")


def resolve_for_task(given: Source) -> Settings:
    """As `resolve`, and on a goal task the recipe `default` turns to hindsight. Refuses an unusable task."""
    settings = resolve(given)
    if settings.task is None:
        return settings
    task = settings.chosen_task().model_dump_json()
    if (traits := _goal_traits(task)) and settings.recipe == "default":
        given = from_values(GOAL_TASK, "goal task") | from_values(traits.settings(), "goal task") | given
        settings = resolve(
            from_values(traits.return_bounds(resolve(given).learner.gamma), "goal task") | given
        )
    if settings.hindsight.enabled:
        _check_relabels(task, settings.hindsight)
    return settings


def load_for_task(flags: Flags) -> Settings:
    return resolve_for_task(gather(flags))


# Making a task can take a second, and a run or a study asks many times. The key is the task's JSON.
@functools.cache
def _goal_traits(task: str) -> GoalTraits | None:
    with envs.make(envs.Task.model_validate_json(task)) as env:
        if is_goal_task(env):
            return GoalTraits.of(env)
        if envs.is_goal_space(env.observation_space):
            _log.warning("The task has goals but no compute_reward, so hindsight cannot relabel them.")
    return None


@functools.cache
def _check_relabels(task: str, hindsight: HindsightSettings) -> None:
    traits = _goal_traits(task)
    if traits is None or traits.rule is None:
        with envs.make(envs.Task.model_validate_json(task)) as env:
            table_arguments(env, hindsight)
