"""The loops that NumPy cannot vectorise, compiled by Numba, and the row types that they share.

They stay in one file because Numba's cache notices only a change to a function's own file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from autoeg.fields import Array

TERMINATED, TRUNCATED = 1, 2
FAN_OUT = 16
# Rows are scattered over far more memory than the caches hold, so loops ask for theirs this many turns early.
_AHEAD = 16

# Where a slot's step belongs. Row 0 marks a free slot, so untouched memory costs nothing.
PLACE = np.dtype([("row", "<i4"), ("offset", "<i4"), ("lap", "<u4")])
# Steps [start, stop) are stored. paths[base + k] locates observation k, and may grow up to k = room - 1.
EPISODE = np.dtype(
    [
        *((name, "<i8") for name in ("base", "start", "stop", "ending", "room", "id", "number")),
        *((name, "<i8") for name in ("end_step", "policy_version")),
        ("total_reward", "<f8"),
    ]
)
# Consecutive steps of one episode, in a record. The last four describe the episode as of the chunk's end.
CHUNK = np.dtype(
    [
        *((name, "<i8") for name in ("episode", "offset", "length", "ending")),
        *((name, "<i8") for name in ("number", "end_step", "policy_version")),
        ("total_reward", "<f8"),
    ]
)
# One segment of a graft. `following` counts the graft's steps after it; the last five describe the graft.
SEGMENT = np.dtype(
    [
        *((name, "<i8") for name in ("graft", "episode", "row", "start", "stop", "following")),
        ("seam_error", "<f8"),
        ("horizon", "<i8"),
        *((name, "<f8") for name in ("worst_seam", "total_reward", "gain", "epsilon")),
    ]
)
# A cursor points at one step. Cursors are int32 arrays whose first axis holds these.
# SEGMENT_AT is -1 on a real step.
ROW, OFFSET, SEGMENT_AT = 0, 1, 2

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True)(function))


def _compile_prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts loading array[index] into the cache. It never faults, whatever the index."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(start, [values[1]]), ir.IntType(8).as_pointer())
        read_data_and_keep = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
        arguments = [address, *read_data_and_keep]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), arguments)

    return numba.void(array, numba.int64), build


_prefetch: Any = intrinsic(_compile_prefetch)


@kernel
def extend_paths(
    paths: Array, used: int, places: Array, episodes: Array, chunks: Array, rows: Array, ids: Array
) -> tuple[int, int, int]:
    """Links chunks to episodes until `paths` is full. Returns chunks done, and entries used and lacking."""
    capacity, at = len(places), 0
    for index in range(len(chunks)):
        chunk, row = chunks[index], rows[index]
        episode = episodes[row]
        fresh = episode.id == 0
        start, stop = chunk.offset if fresh else episode.start, chunk.offset + chunk.length
        if fresh or stop >= episode.room:
            size = stop - start + 1
            size += 0 if chunk.ending else size // 2 + 8
            if used + size > len(paths):
                return index, used, size
            paths[used] = capacity + row
            for k in range(1, chunk.offset - start + 1):
                paths[used + k] = paths[episode.base + start + k]
            episode.base, episode.room = used - start, start + size
            used += size
        for offset in range(chunk.offset, stop):
            lap, slot = divmod(ids[at], capacity)
            place = places[slot]
            place.row, place.offset, place.lap = row, offset, lap
            paths[episode.base + offset + 1] = slot
            at += 1
        episode.id, episode.start, episode.stop, episode.ending = chunk.episode, start, stop, chunk.ending
        episode.number, episode.end_step = chunk.number, chunk.end_step
        episode.policy_version, episode.total_reward = chunk.policy_version, chunk.total_reward
    return len(chunks), used, 0


@kernel
def compact_paths(paths: Array, compacted: Array, episodes: Array) -> int:
    used = 0
    for row in range(len(episodes)):
        episode = episodes[row]
        if episode.id:
            for k in range(episode.stop - episode.start + 1):
                compacted[used + k] = paths[episode.base + episode.start + k]
            episode.base = used - episode.start
            used += episode.room - episode.start
    return used


@kernel
def free_ids(places: Array, first: int, count: int) -> Array:
    """The next `count` ids from `first` on whose slots are free. There must be that many free slots."""
    ids = np.empty(count, np.int64)
    candidate, slot, found = first, first % len(places), 0
    while found < count:
        if places[slot].row == 0:
            ids[found] = candidate
            found += 1
        candidate += 1
        slot = slot + 1 if slot + 1 < len(places) else 0
    return ids


@kernel
def cursors_at(places: Array, slots: Array) -> Array:
    cursors = np.full((3, len(slots)), -1, np.int32)
    for index in range(len(slots)):
        place = places[slots[index]]
        cursors[ROW, index], cursors[OFFSET, index] = place.row, place.offset
    return cursors


@kernel
def walk(
    episodes: Array, segments: Array, starts: Array, width: int, cross_seams: bool
) -> tuple[Array, Array]:
    """Cursors to `width` steps from each start, as (3, width, start), and their count. The last repeats."""
    count = starts.shape[1]
    cursors, available = np.empty((3, width, count), np.int32), np.ones(count, np.int64)
    for index in range(count):
        row, offset, segment = starts[ROW, index], starts[OFFSET, index], starts[SEGMENT_AT, index]
        for step in range(width):
            if step:
                if offset + 1 < (episodes[row].stop if segment < 0 else segments[segment].stop):
                    offset += 1
                    available[index] += 1
                elif cross_seams and segment >= 0 and segments[segment].following:
                    segment += 1
                    row, offset = segments[segment].row, segments[segment].start
                    available[index] += 1
            cursors[ROW, step, index], cursors[OFFSET, step, index] = row, offset
            cursors[SEGMENT_AT, step, index] = segment
    return cursors, available


@kernel
def locate(paths: Array, episodes: Array, rows: Array, offsets: Array) -> tuple[Array, Array, Array]:
    """For each step: where its observation is, its slot (which holds the next one), and its ending."""
    count = len(rows)
    before, slots, endings = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.uint8)
    for index in range(count):
        episode, offset = episodes[rows[index]], offsets[index]
        before[index], slots[index] = paths[episode.base + offset], paths[episode.base + offset + 1]
        endings[index] = episode.ending * (offset + 1 == episode.stop)
    return before, slots, endings


@kernel
def sum_runs(paths: Array, column: Array, starts: Array, lengths: Array) -> Array:
    sums = np.zeros(len(starts))
    for index in range(len(starts)):
        total = 0.0
        for at in range(starts[index], starts[index] + lengths[index]):
            total += column[paths[at]]
        sums[index] = total
    return sums


@kernel
def refresh_tree(masses: Array, sums: Array, minima: Array, levels: Array, slots: Array) -> None:
    """Recomputes each node above `slots` from its children, so that rounding never builds up."""
    nodes = slots.copy()
    for level in range(len(levels) - 1):
        here, size = levels[level], levels[level + 1] - levels[level]
        below = levels[level - 1] if level else 0
        nodes = np.arange(size) if len(nodes) >= FAN_OUT * size else nodes // FAN_OUT
        previous = -1
        for node in nodes:
            if node == previous or (level and below + node * FAN_OUT >= here):
                continue
            previous, first, total, least = node, below + node * FAN_OUT, 0.0, np.inf
            if level:
                for child in range(first, first + FAN_OUT):
                    total += sums[child]
                    least = min(least, minima[child])
            else:
                for child in range(first, first + FAN_OUT):
                    total += masses[child]
                    least = min(least, masses[child] if masses[child] > 0 else np.inf)
            sums[here + node], minima[here + node] = total, least


@kernel
def _child_holding(children: Array, first: int, target: float) -> tuple[int, float]:
    # Without branches, whose outcome no CPU can guess here.
    child, before, running = 0, 0.0, 0.0
    for at in range(first, first + FAN_OUT):
        running += children[at]
        passed = running <= target
        child += passed
        before = running if passed else before
    while child == FAN_OUT or children[first + child] == 0:  # Rounding put the target past the last mass.
        child -= 1
    return child, target - before


@kernel
def descend_tree(masses: Array, sums: Array, levels: Array, targets: Array) -> Array:
    """The slot at which the running mass passes each target. Level by level, so that cache misses overlap."""
    nodes = np.zeros(len(targets), np.int64)
    for level in range(len(levels) - 3, -1, -1):
        for index in range(len(targets)):
            coming = levels[level] + nodes[min(index + _AHEAD, len(nodes) - 1)] * FAN_OUT
            _prefetch(sums, coming)
            _prefetch(sums, coming + FAN_OUT - 1)
            first = nodes[index] * FAN_OUT
            child, targets[index] = _child_holding(sums, levels[level] + first, targets[index])
            nodes[index] = first + child
    for index in range(len(targets)):
        coming = nodes[min(index + _AHEAD, len(nodes) - 1)] * FAN_OUT
        _prefetch(masses, coming)
        _prefetch(masses, coming + FAN_OUT - 1)
        nodes[index] = (
            nodes[index] * FAN_OUT + _child_holding(masses, nodes[index] * FAN_OUT, targets[index])[0]
        )
    return nodes
