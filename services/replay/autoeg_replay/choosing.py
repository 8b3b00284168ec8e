"""The first stage of sampling: cursors to the steps that start each row, sequence or episode.

A choice depends only on the seed and on what is stored, never on where, so it repeats after a restart.
Each function returns None if the table has too little.
"""

import math

import numpy as np

from autoeg.fields import Array
from autoeg.options import SampleOptions
from autoeg_replay import kernels
from autoeg_replay.contents import Contents
from autoeg_replay.kernels import OFFSET, ROW

Rng = np.random.Generator


def choose(contents: Contents, options: SampleOptions, batches: int, rng: Rng) -> Array | None:
    count = batches * options.batch_size
    if contents.settings.is_queue:
        return _from_queue(contents, options, count)
    if options.whole_episodes:
        rows = contents.steps.whole_rows()
        slots = contents.steps.slots_of(rows, np.zeros_like(rows), np.ones_like(rows))
        return _among(contents, options, slots, count, rng)
    positions = contents.grafts.positions(options) if options.synthetic else 0
    if not positions:
        return _real(contents, options, count, rng)
    share = positions / (positions + contents.steps.count) if options.synthetic is True else options.synthetic
    # Each batch gets its share, rounded up or down at random.
    per_batch = np.floor(share * options.batch_size + rng.random((batches, 1)))
    grafted = (np.arange(options.batch_size)[::-1] < per_batch).ravel()
    synthetic = int(np.count_nonzero(grafted))
    real = _real(contents, options, count - synthetic, rng)
    if real is None:
        return None
    cursors = np.empty((3, count), np.int32)
    cursors[:, ~grafted], cursors[:, grafted] = real, contents.grafts.draw(rng, synthetic, options)
    return cursors


def weigh(contents: Contents, options: SampleOptions) -> float:
    """This shard's part of all that choose() would draw from, were the shards one table."""
    steps = contents.steps
    if not steps.count:
        return 0.0
    if options.whole_episodes:
        rows = steps.whole_rows()
        first, counts = np.zeros_like(rows), np.ones_like(rows)
    elif options.length or options.stack:
        rows = np.flatnonzero(steps.episodes["id"])
        first, stop = _start_range(contents, options, rows)
        counts = np.maximum(stop - first, 0)
    else:
        return contents.masses.total if contents.masses else steps.count
    if not contents.masses:
        return float(counts.sum())
    paths_at = steps.episodes["base"][rows] + first + 1
    return float(kernels.sum_runs(steps.paths, contents.masses.of, paths_at, counts).sum())


def _real(contents: Contents, options: SampleOptions, count: int, rng: Rng) -> Array | None:
    steps = contents.steps
    if not steps.count or (contents.masses and not contents.masses.total):
        return None
    cursors = kernels.cursors_at(steps.places, _draw(contents, options, count, rng))
    if not options.length and not options.stack:
        return cursors
    # Drawing again is quick while most steps can start a sequence; otherwise list those that can.
    missing = np.flatnonzero(~_can_start(contents, options, cursors))
    for _ in range(8):
        if not len(missing):
            return cursors
        more = kernels.cursors_at(steps.places, _draw(contents, options, 4 * len(missing) + 16, rng))
        more = more[:, _can_start(contents, options, more)][:, : len(missing)]
        cursors[:, missing[: more.shape[1]]], missing = more, missing[more.shape[1] :]
    if len(missing):
        rows = np.flatnonzero(steps.episodes["id"])
        first, stop = _start_range(contents, options, rows)
        slots = np.sort(steps.slots_of(rows, first, np.maximum(stop - first, 0)))
        rest = _among(contents, options, slots, len(missing), rng)
        if rest is None:
            return None
        cursors[:, missing] = rest
    return cursors


def _start_range(contents: Contents, options: SampleOptions, rows: Array) -> tuple[Array, Array]:
    """The offsets that leave room for a sequence, and whose stack needs no evicted observation."""
    start, stop = contents.steps.episodes["start"][rows], contents.steps.episodes["stop"][rows]
    return start + (start > 0) * ((options.stack or 1) - 1), stop - (options.length or 1) + 1


def _can_start(contents: Contents, options: SampleOptions, cursors: Array) -> Array:
    first, stop = _start_range(contents, options, cursors[ROW])
    able: Array = (first <= cursors[OFFSET]) & (cursors[OFFSET] < stop)
    return able


def _draw(contents: Contents, options: SampleOptions, count: int, rng: Rng) -> Array:
    """Slots, by the table's sampler."""
    stored = contents.steps.count
    if contents.masses:
        return contents.masses.draw(rng, count)
    if contents.settings.sampler == "recency":
        decay = math.log(2) / contents.settings.half_life
        ages = (-np.log1p(rng.random(count) * math.expm1(-decay * stored)) / decay).astype(np.int64)
        ranks = np.maximum(stored - 1 - ages, 0)
    elif options.prefer_new:
        places = stored * rng.random(count) ** (1 / (1 + options.prefer_new))
        ranks = np.minimum(places.astype(np.int64), stored - 1)
    else:
        ranks = rng.integers(stored, size=count)
    return contents.ledger.ids_by_rank(ranks) % contents.steps.slots


def _among(contents: Contents, options: SampleOptions, slots: Array, count: int, rng: Rng) -> Array | None:
    """Cursors to some of `slots`, by the table's sampler."""
    if not len(slots):
        return None
    weights = np.ones(len(slots))
    if contents.masses:
        weights *= contents.masses.of[slots]
    elif contents.settings.sampler == "recency":
        ranks = contents.ledger.ranks_of(contents.ids_of(slots))
        weights = np.exp2((ranks - ranks.max()) / contents.settings.half_life)
    elif options.prefer_new:
        ranks, power = contents.ledger.ranks_of(contents.ids_of(slots)), 1 + options.prefer_new
        weights = (ranks + 1.0) ** power - ranks.astype(float) ** power
    if not weights.any():
        return None
    return kernels.cursors_at(contents.steps.places, rng.choice(slots, count, p=weights / weights.sum()))


def _from_queue(contents: Contents, options: SampleOptions, count: int) -> Array | None:
    steps, newest = contents.steps, contents.settings.sampler == "lifo"
    if options.whole_episodes:
        rows = steps.whole_rows()[::-1][:count] if newest else steps.whole_rows(limit=count)
        slots = steps.slots_of(rows, np.zeros_like(rows), np.ones_like(rows))
    else:
        slots = contents.ledger.end(count, newest) % steps.slots
    return kernels.cursors_at(steps.places, slots) if len(slots) == count else None
