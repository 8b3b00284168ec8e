"""Writing a flat file: one row per step, episodes end to end, under D4RL's names."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np

from autoeg.datasets import layout
from autoeg.datasets.columns import block_rows
from autoeg.datasets.trajectories import Trajectory
from autoeg.fields import Array
from autoeg.schema import Schema


class FlatWriter(Protocol):
    def append(self, arrays: Mapping[str, Array]) -> None: ...

    def finish(self) -> None: ...


def write_flat(writer: FlatWriter, schema: Schema, trajectories: Iterable[Trajectory]) -> None:
    names = [layout.array_name(field) for field in schema.fields]
    names += [f"next_{layout.array_name(field)}" for field in schema.observation.fields]
    for group in _groups(trajectories, block_rows(schema)):
        *about, parts = zip(*group, strict=True)
        ids, evicted, terminated, truncated, unfinished = map(np.array, about)
        arrays = dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        lengths = np.array([trajectory.length for trajectory in group])
        stops = np.cumsum(lengths)
        for name, flags in (
            ("terminals", terminated),
            ("timeouts", truncated),
            (layout.UNFINISHED, unfinished),
        ):
            arrays[name] = np.zeros(stops[-1], bool)
            arrays[name][stops - 1] = flags
        arrays[layout.EPISODE] = ids.repeat(lengths)
        arrays[layout.STEP] = (np.arange(stops[-1]) + (evicted + lengths - stops).repeat(lengths)).astype(
            np.uint32
        )
        writer.append(arrays)
    writer.finish()


def _groups(trajectories: Iterable[Trajectory], rows: int) -> Iterator[list[Trajectory]]:
    group, size = [], 0
    for trajectory in trajectories:
        group.append(trajectory)
        size += trajectory.length
        if size >= rows:
            yield group
            group, size = [], 0
    if group:
        yield group
