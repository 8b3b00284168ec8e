"""What hindsight does to a row once its goal is chosen. Replay runs a rule; a user's function runs here."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.options import Hindsight, SampleOptions, TableSettings
from autoeg.returns import as_sequences, sum_windows
from autoeg.schema import Schema, rows_of

ACHIEVED, DESIRED = "observation/achieved_goal", "observation/desired_goal"


def has_goals(schema: Schema) -> bool:
    space = schema.observation.space
    return isinstance(space, spaces.Dict) and {"achieved_goal", "desired_goal"} <= space.keys()


def check_goals(schema: Schema, settings: TableSettings) -> None:
    """Refuses hindsight on steps that it cannot relabel."""
    if settings.hindsight is None:
        return
    if not has_goals(schema):
        raise InvalidInput(
            'hindsight needs Dict observations with the keys "achieved_goal" and "desired_goal"'
        )
    fields = {field.name: field for field in schema.observation.fields if not field.is_image}
    achieved, desired = fields.get(ACHIEVED), fields.get(DESIRED)
    if not achieved or not desired or achieved.shape != desired.shape:
        raise InvalidInput(
            "hindsight needs achieved_goal and desired_goal to be arrays of one shape, not images"
        )
    if not np.can_cast(achieved.dtype, desired.dtype, "same_kind"):
        raise InvalidInput(f"hindsight cannot store an achieved_goal of {achieved.dtype} as {desired.dtype}")
    if settings.hindsight.needs_actions and not isinstance(schema.action.space, spaces.Box):
        raise InvalidInput("action_cost and action_limit need a Box action space")


def endings_after(terminated: Array, truncated: Array, ended: Array, ends: Array) -> tuple[Array, Array]:
    """Terminated and truncated, where the goal `ended` the episode as recorded and `ends` it now.

    A termination with another cause, such as a fall, stays. One that is undone leaves the episode cut short.
    """
    now = ends | (terminated & ~ended)
    return now, truncated | (terminated & ~now)


def put_goals(columns: dict[str, Array], goals: Array, stacked: bool) -> None:
    rows = columns["relabelled"]
    chosen = goals[rows][:, None] if stacked else goals[rows]
    columns[DESIRED][rows] = columns[f"next_{DESIRED}"][rows] = chosen


def judge_in_client(
    schema: Schema, hindsight: Hindsight, options: SampleOptions, columns: dict[str, Array]
) -> dict[str, Array]:
    """Finishes a sample whose windows replay sent whole: their columns have the axes (window * row)."""
    assert hindsight.compute_reward
    available, goals = columns.pop("available"), columns.pop("goal")
    count, width = len(available), options.n_step
    achieved, desired = (
        columns[f"next_{name}"][:, -1] if options.stack else columns[f"next_{name}"]
        for name in (ACHIEVED, DESIRED)
    )
    extras = schema.extras.nest(columns)
    infos = np.array([rows_of(extras, row) if extras else {} for row in range(len(achieved))])
    reward, terminated, truncated = columns["reward"], columns["terminated"], columns["truncated"]
    _check_agrees(_rewards(hindsight.compute_reward, achieved, desired, infos), reward)

    at = np.flatnonzero(np.tile(columns["relabelled"], width))
    relabelled = achieved[at], goals[at % count], infos[at]
    reward[at] = _rewards(hindsight.compute_reward, *relabelled)
    if hindsight.compute_terminated:
        ended, at_ends = np.zeros_like(terminated), np.flatnonzero(terminated)
        ended[at_ends] = _each(
            hindsight.compute_terminated, achieved[at_ends], desired[at_ends], infos[at_ends]
        )
        ends = _each(hindsight.compute_terminated, *relabelled).astype(bool)
        terminated[at], truncated[at] = endings_after(terminated[at], truncated[at], ended[at], ends)
    elif hindsight.terminates is None and terminated.any():
        raise InvalidInput(
            "a step terminated, and hindsight cannot tell whether its goal was the cause: "
            "give compute_terminated, or terminates=False if endings never depend on the goal"
        )

    sums, last = sum_windows(reward, terminated, available, options)
    for name in ("terminated", "truncated", *(f"next_{field.name}" for field in schema.observation.fields)):
        columns[name] = columns[name][last]
    columns |= {field.name: columns[field.name][:count] for field in schema.extras.fields}
    put_goals(columns, goals, bool(options.stack))
    return as_sequences(columns | sums, options.length)


def _each(function: Callable[..., Any], *arguments: Array) -> Array:
    return np.array([function(*row) for row in zip(*arguments, strict=True)]).reshape(len(arguments[0]))


def _rewards(function: Callable[..., Any], *arguments: Array) -> Array:
    """Gymnasium asks for a compute_reward that takes whole batches, but many take one step only."""
    rows = len(arguments[0])
    # With as many rows as a goal has values, an answer per value would pass for an answer per row.
    if rows > max(arguments[0].shape[1:], default=1):
        try:
            rewards = np.asarray(function(*arguments))
        except (TypeError, ValueError, IndexError):
            return _each(function, *arguments)
        if rewards.shape == (rows,):
            return rewards
    return _each(function, *arguments)


def _check_agrees(computed: Array, recorded: Array) -> None:
    wrong = np.flatnonzero(~np.isclose(computed, recorded, rtol=1e-4, atol=1e-5))
    if len(wrong):
        raise InvalidInput(
            f"compute_reward disagrees with the recorded rewards: it gives {computed[wrong[0]]:g} for a step "
            f"that got {recorded[wrong[0]]:g}. Store what it reads from `info` as extras, and record the "
            "task's own rewards."
        )
