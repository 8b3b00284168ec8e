"""The one sampling pipeline: choose steps and goals, judge each step, cut n-step windows, sum and gather."""

from dataclasses import dataclass

import numpy as np

from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.hindsight import has_goals, put_goals
from autoeg.limits import MAX_REPLY_BYTES, MAX_SAMPLED_STEPS
from autoeg.options import SampleOptions
from autoeg.returns import as_sequences, sum_windows
from autoeg_replay import goals, kernels
from autoeg_replay.choosing import choose
from autoeg_replay.contents import Contents
from autoeg_replay.kernels import OFFSET, ROW, SEGMENT_AT
from autoeg_replay.rows import ranges


@dataclass
class Sample:
    columns: dict[str, Array]
    batches: int
    episode_lengths: list[int]
    total_mass: float
    smallest_mass: float


def check(contents: Contents, options: SampleOptions, batches: int) -> None:
    """Refuses what this table can never serve."""
    settings = contents.settings
    if settings.is_queue:
        refused = {
            "length": options.length,
            "synthetic": options.synthetic,
            "stack": options.stack and not options.whole_episodes,
            "n_step": options.n_step > 1 and settings.sampler == "lifo" and not options.whole_episodes,
        }
        for name, asked in refused.items():
            if asked:
                raise InvalidInput(
                    f'{name} does not go with sampler="{settings.sampler}", which removes what it gives'
                )
    if options.prefer_new and settings.sampler != "uniform":
        raise InvalidInput(f'prefer_new needs sampler="uniform", not "{settings.sampler}"')
    if (options.rows if settings.is_queue else options.length or 1) > settings.capacity:
        raise InvalidInput(f"the request needs more steps at once than the capacity of {settings.capacity:,}")
    has_rule = settings.hindsight and settings.hindsight.tolerance is not None
    if options.tolerance is not None and (not has_rule or options.UNJUDGED):
        raise InvalidInput("tolerance needs a table with a declared rule: Hindsight(tolerance=...)")
    if settings.hindsight and options.relabel and not has_rule and not options.UNJUDGED:
        raise InvalidInput(
            "its hindsight has no rule: open it with Hindsight(tolerance=...) or "
            "Hindsight(compute_reward=...), or sample with relabel=False"
        )
    _check_size(contents, options, batches * options.rows)


def _check_size(contents: Contents, options: SampleOptions, rows: int) -> None:
    nbytes = rows * contents.schema.row_bytes(options.stack)
    nbytes *= options.n_step if options.UNJUDGED else 1
    if rows * options.n_step > MAX_SAMPLED_STEPS or nbytes > MAX_REPLY_BYTES:
        raise InvalidInput(
            f"a sample of {rows * options.n_step:,} steps and {nbytes:,} bytes is past the limit of "
            f"{MAX_SAMPLED_STEPS:,} steps or {MAX_REPLY_BYTES:,} bytes: ask for smaller batches"
        )


def sample(
    contents: Contents, options: SampleOptions, batches: int, rng: np.random.Generator
) -> Sample | None:
    if options.cross_seams and has_goals(contents.schema):
        # Across a seam the goal changes, and the rewards with it.
        options = options.model_copy(update={"cross_seams": False})
    starts = choose(contents, options, batches, rng)
    if starts is None:
        return None
    cursors, lengths = _lay_out(contents, options, starts)
    chosen = None
    if contents.settings.hindsight and (options.relabel or options.tolerance is not None):
        chosen = goals.choose(contents, cursors, lengths, options.relabel, rng)
    columns, slots = _gather(contents, options, cursors, chosen)
    slots = slots[::lengths] if isinstance(lengths, int) else slots[np.cumsum(lengths) - lengths]
    columns["weight"] = np.repeat(_weights(contents, starts, slots), lengths)
    if "available" not in columns:
        columns = as_sequences(columns, options.length)
    masses = contents.masses
    total, smallest = (masses.total, masses.smallest) if masses else (contents.steps.count, 1.0)
    return Sample(
        columns, batches, np.ravel(lengths).tolist() if options.whole_episodes else [], total, smallest
    )


def _lay_out(contents: Contents, options: SampleOptions, starts: Array) -> tuple[Array, Array | int]:
    """A cursor for each row of the answer, and the rows that each start gave."""
    episodes = contents.steps.episodes
    if options.whole_episodes:
        lengths = episodes["stop"][starts[ROW]]
        _check_size(contents, options, int(lengths.sum()))
        cursors = np.repeat(starts, lengths, axis=1)
        cursors[OFFSET] = ranges(np.zeros_like(lengths), lengths)
        return cursors, lengths
    if options.length:
        walked, _ = kernels.walk(
            episodes, contents.grafts.segments, starts, options.length, options.cross_seams
        )
        return np.ascontiguousarray(walked.transpose(0, 2, 1)).reshape(3, -1), options.length
    return starts, 1


def _weights(contents: Contents, starts: Array, slots: Array) -> Array:
    """smallest mass / mass. Grafted rows are a stratum of their own, with weight 1."""
    weights = np.ones(starts.shape[1], np.float32)
    if contents.masses:
        np.divide(
            contents.masses.smallest, contents.masses.of[slots], out=weights, where=starts[SEGMENT_AT] < 0
        )
    return weights


def _gather(
    contents: Contents, options: SampleOptions, cursors: Array, chosen: goals.Goals | None
) -> tuple[dict[str, Array], Array]:
    """The columns of the answer, and each row's slot."""
    steps, schema, count = contents.steps, contents.schema, cursors.shape[1]
    windows, available = kernels.walk(
        steps.episodes, contents.grafts.segments, cursors, options.n_step, options.cross_seams
    )
    rows, offsets = windows[ROW].ravel(), windows[OFFSET].ravel()
    before, slots, endings = kernels.locate(steps.paths, steps.episodes, rows, offsets)
    reward = steps.columns["reward"].take(slots)
    terminated, truncated = (endings & kernels.TERMINATED).view(bool), endings >= kernels.TRUNCATED
    first, synthetic = slots[:count], cursors[SEGMENT_AT] >= 0

    last: Array | slice
    if chosen and options.UNJUDGED:
        columns = {"reward": reward, "available": available, "goal": chosen.values}
        last, with_extras = slice(None), slots
    else:
        if chosen:
            outcome = reward, terminated, truncated
            reward, terminated, truncated = goals.judge(contents, chosen, options.tolerance, slots, outcome)
        columns, last = sum_windows(reward, terminated, available, options)
        with_extras = first
    columns |= {
        "terminated": terminated[last],
        "truncated": truncated[last],
        "id": np.where(synthetic, -1, contents.ids_of(first)),
        "synthetic": synthetic,
    }
    seen, next_seen = before[:count], slots[last]
    if options.stack:
        seen = _stack(contents, cursors[ROW], cursors[OFFSET], options.stack)
        next_seen = _stack(contents, rows[last], offsets[last] + 1, options.stack)
    for field in schema.observation.fields:
        columns[field.name] = steps.columns[field.name].take(seen, axis=0)
        columns[f"next_{field.name}"] = steps.columns[field.name].take(next_seen, axis=0)
    for part, at in ((schema.action, first), (schema.extras, with_extras)):
        columns |= {field.name: steps.columns[field.name].take(at, axis=0) for field in part.fields}
    if contents.settings.hindsight:
        columns["relabelled"] = chosen.relabelled if chosen else np.zeros(count, bool)
    if chosen and not options.UNJUDGED:
        put_goals(columns, chosen.values, bool(options.stack))
    return columns, first


def _stack(contents: Contents, rows: Array, offsets: Array, depth: int) -> Array:
    """Where the `depth` observations up to each offset are. The first one repeats, as Gymnasium pads."""
    earlier = np.maximum(offsets[:, None] + np.arange(1 - depth, 1), 0)
    return contents.steps.paths[contents.steps.episodes["base"][rows, None] + earlier]  # type: ignore[no-any-return]
