"""Turns a grafter's request into checked segments, without changing the table."""

import math
from dataclasses import dataclass, replace

import numpy as np

from autoeg.errors import Conflict, InvalidInput
from autoeg.fields import Array
from autoeg.limits import MAX_SEGMENT_STEPS, MAX_SEGMENTS
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import kernels
from autoeg_replay.contents import Contents, Counts
from autoeg_replay.grafts import whole_grafts
from autoeg_replay.steps import Steps

_REMEMBERED_REQUESTS = 32


@dataclass
class Staged:
    counts: Counts
    segments: Array
    receipts: list[pb.GraftReceipt]


def stage(contents: Contents, request: pb.AddGraftsRequest) -> Staged:
    graftings = request.graftings
    if contents.settings.is_queue:
        raise InvalidInput(f'grafts do not go with sampler="{contents.settings.sampler}"')
    if len(graftings) > MAX_SEGMENTS:
        raise InvalidInput(f"a request is past the limit of {MAX_SEGMENTS:,} graftings")
    counts = replace(contents.counts)
    repeated = request.id in counts.graft_requests
    if request.id and not repeated and any(each.grafts and not each.episode_number for each in graftings):
        counts.graft_requests = (*counts.graft_requests, request.id)[-_REMEMBERED_REQUESTS:]
    listed: list[tuple[float, ...]] = []
    # For each grafting: whether it purges, and where its segments end in `listed`.
    marks = []
    for grafting in graftings:
        purges = False
        if not (repeated or 0 < grafting.episode_number <= counts.graft_cursor):
            _check(grafting, counts)
            purges = grafting.horizon > counts.horizon
            counts.horizon, counts.epsilon = grafting.horizon, grafting.epsilon
            counts.graft_cursor = grafting.episode_number or counts.graft_cursor
            _list_segments(grafting, contents, listed)
        marks.append((purges, len(listed)))

    segments = np.array(listed, kernels.SEGMENT)
    kept = whole_grafts(segments, contents.steps.is_whole(segments["row"]))
    grafts_before = np.r_[0, np.cumsum(kept & (segments["following"] == 0))].tolist()
    steps_before = np.r_[0, np.cumsum(kept * (segments["stop"] - segments["start"]))].tolist()
    receipts, graft_steps, start = [], contents.grafts.steps, 0
    for purges, stop in marks:
        if purges:
            graft_steps, counts.oldest_graft = 0, counts.grafts_made + grafts_before[start] + 1
        graft_steps += steps_before[stop] - steps_before[start]
        added = grafts_before[stop] - grafts_before[start]
        receipts.append(pb.GraftReceipt(added=added, graft_steps=graft_steps, steps=contents.steps.count))
        start = stop

    segments["graft"] = np.array(grafts_before[:-1]) + counts.grafts_made + 1
    counts.grafts_made += grafts_before[-1]
    counts.oldest_graft = max(counts.oldest_graft, counts.grafts_made - contents.settings.max_grafts + 1)
    segments = segments[kept]
    if len(segments):
        _measure(contents.steps, segments)
    return Staged(counts, segments, receipts)


def _check(grafting: pb.Grafting, counts: Counts) -> None:
    if grafting.horizon < counts.horizon:
        raise Conflict(
            f"a grafting is of horizon {grafting.horizon}, but the table is at horizon {counts.horizon}"
        )
    if grafting.episode_number > counts.episodes_finished:
        raise InvalidInput(f"no episode has the number {grafting.episode_number} yet")
    if not 0 <= grafting.epsilon < math.inf or grafting.horizon >= 2**63:
        raise InvalidInput(f"a grafting has epsilon {grafting.epsilon} and horizon {grafting.horizon}")


def _list_segments(grafting: pb.Grafting, contents: Contents, listed: list[tuple[float, ...]]) -> None:
    rows, newest = contents.steps.rows_by_id, contents.counts.episodes_started
    for graft in grafting.grafts:
        if not graft.segments:
            raise InvalidInput("a graft has no segment")
        if len(listed) + len(graft.segments) > MAX_SEGMENTS:
            raise InvalidInput(f"a request is past the limit of {MAX_SEGMENTS:,} segments")
        parts = [(s.episode, s.start, s.stop, s.seam_error) for s in graft.segments]
        following = sum(stop - start for _, start, stop, _ in parts)
        about = grafting.horizon, max(part[3] for part in parts), 0.0, 0.0, grafting.epsilon
        index = len(listed)
        for episode, start, stop, error in parts:
            if not 0 < episode <= newest:
                raise InvalidInput(f"a graft names episode {episode}, but ids run from 1 to {newest} so far")
            if start >= stop or not 0 <= error < math.inf:
                raise InvalidInput(
                    f"episode {episode} has no segment [{start}, {stop}) with seam error {error}"
                )
            following -= stop - start
            listed.append((index, episode, rows.get(episode, 0), start, stop, following, error, *about))


def _measure(steps: Steps, segments: Array) -> None:
    """Checks that the segments fit their episodes, and fills in each graft's return and gain."""
    sources, lengths = steps.episodes[segments["row"]], segments["stop"] - segments["start"]
    past_the_end = segments["stop"] > sources["stop"]
    terminal = (segments["stop"] == sources["stop"]) & (sources["ending"] & kernels.TERMINATED > 0)
    for wrong, why in (
        (past_the_end, "its end"),
        (terminal & (segments["following"] > 0), "its termination"),
    ):
        if wrong.any():
            raise InvalidInput(f"a graft runs on from episode {segments['episode'][wrong][0]} past {why}")
    if lengths.sum() > MAX_SEGMENT_STEPS:
        raise InvalidInput(f"a request's grafts are past the limit of {MAX_SEGMENT_STEPS:,} steps")
    returns = kernels.sum_runs(
        steps.paths, steps.columns["reward"], sources["base"] + segments["start"] + 1, lengths
    )
    _, firsts, graft_of = np.unique(segments["graft"], return_index=True, return_inverse=True)
    segments["total_reward"] = np.add.reduceat(returns, firsts)[graft_of]
    segments["gain"] = segments["total_reward"] - sources["total_reward"][firsts][graft_of]
