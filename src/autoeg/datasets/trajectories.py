"""What an export holds: a table's episodes, or the trajectories that its grafts stand for."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from autoeg.client.shards.calls import STRIDE
from autoeg.client.shards.table import ShardedTable
from autoeg.client.table import Table
from autoeg.datasets.summary import Progress
from autoeg.episodes import Episode
from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.schema import Schema

_PROVENANCE = {"graft": "i8", "episode": "i8", "step": "i8", "seam_error": "f8", "gain": "f8"}
_SEGMENT = np.dtype([*_PROVENANCE.items(), ("stop", "i8")])


class Trajectory(NamedTuple):
    id: int
    evicted: int
    terminated: bool
    truncated: bool
    unfinished: bool
    arrays: list[Array]
    """A row per step: each of Schema.fields, where an observation is the one acted on, then each next one."""

    @property
    def length(self) -> int:
        return len(self.arrays[0])


@dataclass
class Selection:
    schema: Schema
    steps: int
    count: int
    trajectories: Iterator[Trajectory]
    notes: list[str]


def _trajectory(schema: Schema, episode: Episode) -> Trajectory:
    seen = schema.observation.flatten(episode.observations)
    arrays = [
        *(values[:-1] for values in seen),
        episode.rewards,
        *schema.action.flatten(episode.actions),
        *schema.extras.flatten(episode.extras),
        *(values[1:] for values in seen),
    ]
    # Every format needs a flag at each end, so an episode that is still open counts as truncated.
    truncated = episode.truncated or not episode.terminated
    return Trajectory(episode.id, episode.evicted, episode.terminated, truncated, not episode.number, arrays)


def _stored(table: Table, lasts: Iterable[int]) -> Iterator[Trajectory]:
    """The episodes of each shard, up to its id in `lasts`."""
    for last in lasts:
        for episode in table.episodes(last - last % STRIDE, partial=True):
            if episode.id > last:
                break
            yield _trajectory(table.schema, episode)


def episodes_of(table: Table) -> Selection:
    """Those that are stored now, so that an export ends however fast the writers are."""
    steps, count, lasts = 0, 0, {}
    for episode in table.episodes(partial=True, data=False):
        steps, count, lasts[episode.id // STRIDE] = steps + episode.length, count + 1, episode.id
    if not count:
        raise InvalidInput(f'table "{table.name}" has no steps to export')
    return Selection(table.schema, steps, count, _stored(table, lasts.values()), [])


def grafts_of(
    table: Table, scratch: Path, stack: ExitStack, patience: float, progress: Progress
) -> Selection:
    shards = table.shards if isinstance(table, ShardedTable) else [table]
    ungrafted = sum(_wait_for_grafter(shard, patience, progress) for shard in shards)
    segments = np.fromiter(
        (
            (graft.id, segment.episode, segment.start, segment.seam_error, graft.gain, segment.stop)
            for graft in table.grafts()
            for segment in graft.segments
        ),
        _SEGMENT,
    )
    behind = f"No grafter has reached the last {ungrafted:,} episodes: `autoeg serve` runs one."
    if not len(segments):
        cause = behind if ungrafted else "Grafting is off, or no two episodes came within epsilon."
        raise InvalidInput(f'table "{table.name}" has no grafts to export. {cause}')
    sources = _Sources(table, set(segments["episode"].tolist()), scratch, stack, progress)
    firsts = np.flatnonzero(np.diff(segments["graft"], prepend=0))
    grafts = (segments[first:stop] for first, stop in zip(firsts, chain(firsts[1:], [None]), strict=True))
    return Selection(
        _with_provenance(table.schema),
        int((segments["stop"] - segments["step"]).sum()),
        len(firsts),
        (sources.stitch(graft) for graft in grafts if sources.has_all_of(graft)),
        [behind] if ungrafted else [],
    )


def _wait_for_grafter(table: Table, patience: float, progress: Progress) -> int:
    """Waits for as long as a grafter makes headway. Returns about how many episodes it left."""
    stats = table.stats()
    cursor, deadline = stats.graft_cursor, time.monotonic() + patience
    last = max((episode.number for episode in table.episodes(cursor, data=False)), default=cursor)
    while stats.grafting and cursor < last and time.monotonic() < deadline:
        progress("Waiting for the grafter", cursor, last)
        time.sleep(0.05)
        stats = table.stats()
        if stats.graft_cursor > cursor:
            cursor, deadline = stats.graft_cursor, time.monotonic() + patience
    return max(0, last - cursor) if stats.grafting else 0


def _with_provenance(schema: Schema) -> Schema:
    assert isinstance(schema.extras.space, spaces.Dict)
    extras, key = list(schema.extras.space.items()), "provenance"
    while key in dict(extras):
        key += "_"
    parts = [
        (
            name,
            spaces.Box(0, 2**63 - 1, (), np.int64)
            if kind == "i8"
            else spaces.Box(-np.inf, np.inf, (), np.float64),
        )
        for name, kind in _PROVENANCE.items()
    ]
    return Schema(
        schema.observation.space,
        schema.action.space,
        spaces.Dict([*extras, (key, spaces.Dict(parts))]),
        schema.reward.dtype.name,
    )


class _Sources:
    """The episodes that grafts refer to, in a scratch file: grafts visit them in no order, and many times."""

    def __init__(
        self, table: Table, wanted: set[int], scratch: Path, stack: ExitStack, progress: Progress
    ) -> None:
        schema = table.schema
        fields = (*schema.fields, *schema.observation.fields)
        self._row = np.dtype([("", field.dtype, field.shape) for field in fields])
        self._names, self._next_at = self._row.names or (), len(schema.fields)
        self._file = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
        # For each episode: where it starts in the file, its length, and how it ended.
        self._places: dict[int, tuple[int, int, bool, bool]] = {}
        for episode in _stored(table, {id // STRIDE: id for id in sorted(wanted)}.values()):
            if episode.id in wanted and not episode.evicted:
                rows = np.empty(episode.length, self._row)
                for name, values in zip(self._names, episode.arrays, strict=True):
                    rows[name] = values
                self._places[episode.id] = self._file.tell(), len(rows), episode.terminated, episode.truncated
                self._file.write(rows.tobytes())
                progress("Reading the sources", len(self._places), len(wanted))
        self._file.flush()

    def has_all_of(self, segments: Array) -> bool:
        return all(episode in self._places for episode in segments["episode"].tolist())

    def stitch(self, segments: Array) -> Trajectory:
        size, data, steps = self._row.itemsize, [], []
        for _, episode, start, _, _, stop in segments.tolist():
            at, length, terminated, truncated = self._places[episode]
            data.append(os.pread(self._file.fileno(), (stop - start) * size, at + start * size))
            steps.append(np.arange(start, stop))
        rows = np.frombuffer(b"".join(data), self._row)
        lengths = segments["stop"] - segments["step"]
        provenance = segments.repeat(lengths)
        provenance["step"], provenance["seam_error"] = np.concatenate(steps), 0.0
        provenance["seam_error"][lengths.cumsum() - lengths] = segments["seam_error"]
        arrays = [rows[name] for name in self._names]
        arrays[self._next_at : self._next_at] = [provenance[name] for name in _PROVENANCE]
        ending = (terminated, truncated) if stop == length else (False, True)
        return Trajectory(int(segments["graft"][0]), 0, *ending, False, arrays)
