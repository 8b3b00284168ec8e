"""A table's grafts: references to segments of whole episodes. A graft dies when a source loses a step."""

from bisect import bisect_left, bisect_right
from collections import deque

import numpy as np

from autoeg.fields import Array
from autoeg.journal import Commit
from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.kernels import SEGMENT
from autoeg_replay.rows import Rows

STREAM = "grafts"
_LISTED = ["graft", "episode", "start", "stop", "seam_error", "horizon", "total_reward", "gain", "epsilon"]


def whole_grafts(segments: Array, good: Array) -> Array:
    """Marks the segments of the grafts whose segments are all good."""
    return ~np.isin(segments["graft"], segments["graft"][~good])


class Grafts:
    def __init__(self) -> None:
        # A dead segment has row 0.
        self._segments = Rows(SEGMENT, lambda segments: segments["row"] > 0)
        self._source_rows: set[int] = set()
        self._records: deque[tuple[int, int]] = deque()
        self._oldest = 0
        self._draws: dict[tuple[object, ...], tuple[Array, Array]] = {}
        self.count = self.steps = 0

    @property
    def segments(self) -> Array:
        return self._segments.all

    def add(self, position: int, last_id: int, segments: Array) -> None:
        self._records.append((position, last_id))
        self._segments.extend(segments)
        self._source_rows.update(segments["row"].tolist())
        self._tally(segments, 1)

    def _tally(self, segments: Array, sign: int) -> None:
        self.count += sign * int(np.count_nonzero(segments["following"] == 0))
        self.steps += sign * int((segments["stop"] - segments["start"]).sum())
        self._draws.clear()

    def _kill(self, segments: Array, dying: Array) -> None:
        self._tally(segments[dying], -1)
        segments["row"][dying] = 0

    def _from(self, graft: int) -> int:
        return bisect_left(self.segments["graft"], graft)

    def drop_before(self, graft: int) -> None:
        if graft > self._oldest:
            old = self.segments[self._from(self._oldest) : self._from(graft)]
            self._kill(old, old["row"] > 0)
            self._oldest = graft

    def drop_sources(self, rows: Array) -> None:
        lost = self._source_rows.intersection(rows.tolist())
        if lost:
            self._source_rows -= lost
            segments = self.segments[self._from(self._oldest) :]
            hit = np.isin(segments["row"], list(lost), kind="table")
            if hit.any():
                self._kill(segments, ~whole_grafts(segments, ~hit))

    def trim(self, commit: Commit, oldest: int) -> int:
        """Adds the records with only grafts before `oldest` to `commit`, and counts them for trimmed()."""
        count = 0
        for position, last_id in self._records:
            if last_id >= oldest:
                break
            commit.remove.append((STREAM, position))
            count += 1
        return count

    def trimmed(self, count: int) -> None:
        for _ in range(count):
            self._records.popleft()

    def _starts(self, options: SampleOptions) -> tuple[Array, Array]:
        """The segments that `options` may draw from, and the running count of their start positions."""
        key = options.epsilon, options.newest_grafts, options.length, options.cross_seams
        if key not in self._draws:
            first = self._from(self._oldest)
            segments = self.segments[first:]
            usable = segments["row"] > 0
            if options.epsilon is not None:
                usable &= segments["worst_seam"] <= options.epsilon
            at = np.flatnonzero(usable)
            if options.newest_grafts:
                ends = np.flatnonzero(segments["following"][at] == 0)
                at = at[ends[-options.newest_grafts - 1] + 1 :] if len(ends) > options.newest_grafts else at
            lengths = segments["stop"][at] - segments["start"][at]
            reach = lengths + options.cross_seams * segments["following"][at]
            if len(self._draws) > 16:
                self._draws.clear()
            self._draws[key] = first + at, np.cumsum(np.clip(reach - (options.length or 1) + 1, 0, lengths))
        return self._draws[key]

    def positions(self, options: SampleOptions) -> int:
        ends = self._starts(options)[1]
        return int(ends[-1]) if len(ends) else 0

    def draw(self, rng: np.random.Generator, count: int, options: SampleOptions) -> Array:
        """Cursors to grafted steps, each as likely as any other."""
        candidates, ends = self._starts(options)
        draws = rng.integers(ends[-1], size=count)
        chosen = np.searchsorted(ends, draws, "right")
        within = draws - np.where(chosen > 0, ends[chosen - 1], 0)
        at = candidates[chosen]
        return np.array([self.segments["row"][at], self.segments["start"][at] + within, at], np.int32)

    def page(self, after: int, limit: int) -> pb.ListGraftsResponse:
        later = self.segments[bisect_right(self.segments["graft"], max(after, self._oldest - 1)) :]
        span = 2 * limit
        while True:
            segments = later[:span][later["row"][:span] > 0]
            ends = np.flatnonzero(segments["following"] == 0)[:limit]
            if len(ends) == limit or span >= len(later):
                break
            span *= 4
        page, graft = pb.ListGraftsResponse(), pb.Graft()
        listed = segments[: ends[-1] + 1][_LISTED].tolist() if len(ends) else ()
        for graft_id, episode, start, stop, seam_error, horizon, total_reward, gain, epsilon in listed:
            if graft.id != graft_id:
                graft = page.grafts.add(
                    id=graft_id, total_reward=total_reward, gain=gain, epsilon=epsilon, horizon=horizon
                )
            graft.segments.add(episode=episode, start=start, stop=stop, seam_error=seam_error)
        return page
