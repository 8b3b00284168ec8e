"""A table's episodes and grafts, cut down to what a screen can show."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from autoeg.fields import Array
from autoeg_replay.contents import Contents
from autoeg_replay.rest.grafts import SourcedGraft, sourced_graft

RETURN_BINS = 200
LISTED_GRAFTS = 50
TRACE_POINTS = 240
DRAWN_SEGMENTS = 8
Order = Literal["gain", "newest", "seam"]


class Returns(BaseModel):
    """Finished episodes, grouped by the step at which they ended. Empty groups are left out."""

    episodes: int = 0
    latest: float | None = None
    """The mean of the last 10."""
    step: list[float] = []
    mean: list[float] = []
    low: list[float] = []
    high: list[float] = []


def finished_episodes(contents: Contents) -> tuple[Array, Array]:
    """Copies of their last steps' numbers and their returns, in no order."""
    episodes = contents.steps.episodes
    finished = episodes["number"] > 0
    return episodes["end_step"][finished], episodes["total_reward"][finished]


def returns(ends: Array, totals: Array) -> Returns:
    if not len(ends):
        return Returns()
    # Bins of a power of two keep their edges as the table grows, so the curve does not shimmer.
    first = int(ends.min())
    shift = ((int(ends.max()) - first) // RETURN_BINS).bit_length()
    bins = (ends >> shift) - (first >> shift)
    counts = np.bincount(bins)
    low, high, used = np.full(len(counts), np.inf), np.full(len(counts), -np.inf), counts > 0
    np.minimum.at(low, bins, totals)
    np.maximum.at(high, bins, totals)
    return Returns(
        episodes=len(ends),
        latest=float(totals[_largest(ends, 10)].mean()),
        step=(np.bincount(bins, ends)[used] / counts[used]).tolist(),
        mean=(np.bincount(bins, totals)[used] / counts[used]).tolist(),
        low=low[used].tolist(),
        high=high[used].tolist(),
    )


def _largest(values: Array, count: int) -> Array:
    """The positions of the `count` largest values, largest first."""
    at = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return at[np.argsort(values[at])[::-1]]


class ListedGraft(BaseModel):
    id: int
    gain: float
    worst_seam: float


def leading_grafts(contents: Contents, order: Order) -> list[ListedGraft]:
    segments = contents.grafts.segments
    lasts = np.flatnonzero((segments["row"] > 0) & (segments["following"] == 0))
    keys = segments[{"gain": "gain", "newest": "graft", "seam": "worst_seam"}[order]][lasts]
    leading = segments[lasts[_largest(keys, LISTED_GRAFTS)]][["graft", "gain", "worst_seam"]]
    return [ListedGraft(id=id, gain=gain, worst_seam=seam) for id, gain, seam in leading.tolist()]


class Trace(BaseModel):
    """The reward earned before each of some steps. They include the ends and every seam."""

    step: list[int]
    earned: list[float]


class Drawing(BaseModel):
    graft: SourcedGraft
    trace: Trace
    drawn_segments: int
    source_traces: list[Trace]
    """Of the drawn segments' sources."""


def drawing(contents: Contents, graft_id: int) -> Drawing:
    graft, steps = sourced_graft(contents, graft_id), contents.steps
    spans = [(steps.rows_by_id[s.episode], s.start, s.stop - s.start) for s in graft.segments]
    rows, starts, lengths = np.array(spans).T
    seams = np.cumsum(lengths)[:DRAWN_SEGMENTS]
    drawn = graft.segments[:DRAWN_SEGMENTS]
    source_traces = []
    for source in graft.sources[: len({segment.episode for segment in drawn})]:
        cuts = [cut for s in drawn if s.episode == source.id for cut in (s.start, s.stop)]
        slots = steps.slots_of_episodes(np.array([steps.rows_by_id[source.id]]))
        source_traces.append(_trace(steps.columns["reward"][slots], np.array(cuts)))
    rewards = steps.columns["reward"][steps.slots_of(rows, starts, lengths)]
    return Drawing(
        graft=graft, trace=_trace(rewards, seams), drawn_segments=len(drawn), source_traces=source_traces
    )


def _trace(rewards: Array, cuts: Array) -> Trace:
    earned = np.r_[0.0, np.cumsum(rewards, dtype=np.float64)]
    at = np.union1d(np.linspace(0, len(rewards), TRACE_POINTS).round().astype(np.int64), cuts)
    return Trace(step=at.tolist(), earned=earned[at].tolist())
