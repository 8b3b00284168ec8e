"""What a run needs to know about a goal task: its table's hindsight, and its moving tolerance."""

from typing import Any, Literal

from pydantic import Field

from autoeg.envs.goal_functions import extras_read, functions_of
from autoeg.envs.goal_rules import rule_of
from autoeg.envs.schedule import Schedule
from autoeg.envs.spaces import is_goal_space
from autoeg.envs.tasks import Env
from autoeg.errors import InvalidInput
from autoeg.options import Hindsight, Options


class HindsightSettings(Options):
    """How a run relabels goals. How steps are judged follows from the task."""

    enabled: bool = Field(False, description="Relabel goals. The recipe `default` does on every goal task.")
    strategy: Literal["future", "final", "episode", "random"] = Field(
        "future", description="Whose achieved goal becomes a row's new goal."
    )
    k: float = Field(4, ge=0, le=1e6, description="Relabelled rows for each row that keeps its goal.")
    store_both: bool = Field(
        False, description="In place of k: each step has one fixed new goal, drawn as often as its own."
    )


def is_goal_task(env: Env) -> bool:
    return is_goal_space(env.observation_space) and hasattr(env.unwrapped, "compute_reward")


def table_arguments(env: Env, settings: HindsightSettings) -> dict[str, Any]:
    """For `client.table`: the task's spaces, its hindsight, and the extras that its reward reads."""
    arguments = {"observation_space": env.observation_space, "action_space": env.action_space}
    if not settings.enabled:
        # Nothing is relabelled, but old steps are still judged by the current tolerance.
        judging = Hindsight(k=0, **rule_of(env.unwrapped) or {}) if moving_tolerance(env) else None
        return {**arguments, "hindsight": judging}
    try:
        if not is_goal_task(env):
            raise InvalidInput(
                "it needs a compute_reward, and Dict observations with "
                "observation, achieved_goal and desired_goal"
            )
        rule = rule_of(env.unwrapped)
        extras = {} if rule else extras_read(env)
    except InvalidInput as error:
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        raise InvalidInput(
            f'hindsight cannot relabel the task "{name}": {error}. '
            "To train without hindsight, set hindsight.enabled=false."
        ) from None
    hindsight = Hindsight(**settings.model_dump(exclude={"enabled"}), **rule or functions_of(env.unwrapped))
    return {**arguments, "extras": extras or None, "hindsight": hindsight}


def moving_tolerance(env: Env) -> Schedule | None:
    """The task's schedule, if its rewards follow one."""
    return getattr(env.unwrapped, "tolerance_schedule", None) if rule_of(env.unwrapped) else None


def set_run_step(env: Env, step: float) -> None:
    """Tell a task with a schedule how far its run has come."""
    task: Any = env.unwrapped
    if isinstance(getattr(task, "tolerance_schedule", None), Schedule):
        task.run_step = step
