"""Hindsight's stages of the pipeline: choose each row's goal, and judge its steps by the declared rule."""

from dataclasses import dataclass

import numpy as np

from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.hindsight import ACHIEVED, DESIRED, endings_after
from autoeg.options import Hindsight
from autoeg_replay import kernels
from autoeg_replay.contents import Contents

# Goals and actions may have been rounded to float32 after the task worked out its reward.
_ROUNDING = 1e-5
_CHECKED_AT_ONCE = 65_536


@dataclass
class Goals:
    """For each row: whether it is relabelled, and with what."""

    relabelled: Array
    values: Array


def choose(
    contents: Contents, cursors: Array, lengths: Array | int, relabel: bool, rng: np.random.Generator
) -> Goals:
    """A sequence or episode gets one goal, from its last step. A grafted row's lies in its own segment."""
    steps, hindsight = contents.steps, contents.settings.hindsight
    assert hindsight
    last = (
        np.arange(lengths - 1, cursors.shape[1], lengths)
        if isinstance(lengths, int)
        else np.cumsum(lengths) - 1
    )
    rows, offsets, segments = cursors[:, last]
    base, start, stop = (steps.episodes[name][rows] for name in ("base", "start", "stop"))
    grafted = np.flatnonzero(segments >= 0)
    start[grafted] = contents.grafts.segments["start"][segments[grafted]]
    stop[grafted] = contents.grafts.segments["stop"][segments[grafted]]

    relabelled = rng.random(len(rows)) < hindsight.share * relabel
    if hindsight.store_both:
        draws = _draw_per_step(contents.ids_of(steps.paths[base + offsets + 1].astype(np.int64)))
    else:
        draws = rng.random(len(rows))
    if hindsight.strategy == "random":
        slots = contents.ledger.ids_by_rank((draws * steps.count).astype(np.int64)) % steps.slots
    else:
        first = {"future": offsets, "final": stop - 1, "episode": start}[hindsight.strategy]
        slots = steps.paths[base + first + (draws * (stop - first)).astype(np.int64) + 1]
    values = steps.columns[ACHIEVED].take(np.repeat(slots, lengths), axis=0)
    return Goals(np.repeat(relabelled, lengths), values.astype(steps.columns[DESIRED].dtype, copy=False))


def _draw_per_step(ids: Array) -> Array:
    """Evenly spread over [0, 1), and always the same for a step, as if its goal had been stored with it."""
    mixed = (ids.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed >> np.uint64(11)) * 2.0**-53  # type: ignore[no-any-return]


def judge(
    contents: Contents,
    goals: Goals,
    tolerance: float | None,
    slots: Array,
    outcome: tuple[Array, Array, Array],
) -> tuple[Array, Array, Array]:
    """The reward, terminated and truncated of whole windows, whose columns have the axes (window * row)."""
    rule, (reward, terminated, truncated) = contents.settings.hindsight, outcome
    assert rule and rule.tolerance is not None
    _check_rule(contents, rule)
    desired = contents.steps.columns[DESIRED].take(slots, axis=0)
    width = len(slots) // len(goals.relabelled)
    desired.reshape(width, *goals.values.shape)[:, goals.relabelled] = goals.values[goals.relabelled]
    error, effort = _errors(contents, rule, slots, desired)
    reached = (error <= (rule.tolerance if tolerance is None else tolerance)) & (effort <= 0)
    was_reached = _recorded_success(rule, reward)
    if tolerance is None and rule.loosest_tolerance is None:
        # Where the goal stays, the task's own verdict is free of our rounding.
        reached = np.where(np.tile(goals.relabelled, width), reached, was_reached)
    if rule.terminates:
        terminated, truncated = endings_after(terminated, truncated, was_reached, reached)
    return np.where(reached, rule.success_reward, rule.failure_reward), terminated, truncated


def _errors(contents: Contents, rule: Hindsight, slots: Array, desired: Array) -> tuple[Array, Array]:
    """What the tolerance bounds, and how far the action is over its limit."""
    columns = contents.steps.columns
    gaps = np.subtract(columns[ACHIEVED].take(slots, axis=0), desired, dtype=np.float64).reshape(
        len(slots), -1
    )
    error = np.abs(gaps).max(axis=1) if rule.norm == "max" else np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    if not rule.needs_actions:
        return error, np.array(-np.inf)
    actions = columns["action"].take(slots, axis=0).astype(np.float64).reshape(len(slots), -1)
    effort = np.einsum("ij,ij->i", actions, actions)
    return error + rule.action_cost * effort, effort - (
        np.inf if rule.action_limit is None else rule.action_limit
    )


def _recorded_success(rule: Hindsight, reward: Array) -> Array:
    return reward.astype(np.float32, copy=False) == np.float32(rule.success_reward)  # type: ignore[no-any-return]


def _check_rule(contents: Contents, rule: Hindsight) -> None:
    """Refuses a rule that disagrees with any stored step. Each step is checked once.

    Sampling is refused rather than the write, so the steps are kept while the user corrects the rule.
    """
    next_id = contents.counts.next_id
    checked_rule, checked_to = contents.rule_checked
    unchecked = min(next_id - (checked_to if checked_rule is rule else 0), contents.steps.count)
    if unchecked:
        slots = contents.ledger.end(unchecked, newest=True) % contents.steps.slots
        for start in range(0, unchecked, _CHECKED_AT_ONCE):
            _check_steps(contents, rule, slots[start : start + _CHECKED_AT_ONCE])
        contents.rule_checked = rule, next_id


def _check_steps(contents: Contents, rule: Hindsight, slots: Array) -> None:
    assert rule.tolerance is not None
    steps = contents.steps
    reward, desired = steps.columns["reward"][slots], steps.columns[DESIRED].take(slots, axis=0)
    error, effort = _errors(contents, rule, slots, desired)
    margin = _ROUNDING * max(1.0, float(np.abs(desired).max()))
    succeeded = _recorded_success(rule, reward)
    failed = reward.astype(np.float32) == np.float32(rule.failure_reward)
    may_succeed = (error <= (rule.loosest_tolerance or rule.tolerance) + margin) & (effort <= _ROUNDING)
    may_fail = (error >= rule.tolerance - margin) | (effort >= -_ROUNDING)
    wrong = np.flatnonzero(~(succeeded & may_succeed | failed & may_fail))
    if len(wrong):
        at = wrong[0]
        raise InvalidInput(
            f"the hindsight rule disagrees with the recorded rewards: a step {error[at]:.4g} from its goal "
            f"got {reward[at] + 0:g}, but the rule pays {rule.success_reward:g} within tolerance "
            f"{rule.tolerance:g} and {rule.failure_reward:g} otherwise. "
            "Open the table with the task's rule, or with its compute_reward."
        )
    if rule.terminates is not False:
        places = steps.places[slots[succeeded]]
        rows, offsets = (np.ascontiguousarray(places[name]) for name in ("row", "offset"))
        terminated = kernels.locate(steps.paths, steps.episodes, rows, offsets)[2] & kernels.TERMINATED
        if rule.terminates and not terminated.all():
            raise InvalidInput(
                "the hindsight rule says terminates=True, but an episode went on from its goal"
            )
        if rule.terminates is None and terminated.any():
            raise InvalidInput(
                "an episode terminated at its goal: open the table with Hindsight(terminates=True) "
                "if the goal ends the task, and terminates=False if it does not"
            )
