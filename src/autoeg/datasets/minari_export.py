"""Writing a Minari dataset in its HDF5 storage, with images kept exact."""

import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import minari
import numpy as np
from minari.serialization import serialize_space

from autoeg.datasets import layout
from autoeg.datasets.hdf5 import create_hdf5
from autoeg.datasets.minari_source import DATA_FILE, DESCRIPTION, EPISODE, EVICTED, METADATA_FILE, UNFINISHED
from autoeg.datasets.trajectories import Trajectory
from autoeg.fields import Array
from autoeg.schema import Schema


def write_minari(folder: Path, name: str, schema: Schema, trajectories: Iterable[Trajectory]) -> None:
    data = folder / "data"
    data.mkdir(parents=True)
    names = [layout.array_name(field) for field in schema.fields]
    episodes = steps = 0
    with create_hdf5(data / DATA_FILE) as file:
        for trajectory in trajectories:
            group = h5py.h5g.create(file.id, f"episode_{episodes}".encode())
            arrays = zip(names, _arrays(schema, trajectory), strict=True)
            flags = np.zeros((2, trajectory.length), bool)
            flags[:, -1] = trajectory.terminated, trajectory.truncated
            for array_name, values in (*arrays, ("terminations", flags[0]), ("truncations", flags[1])):
                _put_array(group, array_name, values)
            marks = {EPISODE: trajectory.id, EVICTED: trajectory.evicted, UNFINISHED: trajectory.unfinished}
            numbers = {"id": episodes, "total_steps": trajectory.length}
            for key, number in (numbers | {key: mark for key, mark in marks.items() if mark}).items():
                _put_number(group, key, number)
            episodes, steps = episodes + 1, steps + trajectory.length
    dataset_id = re.sub(r"[^-\w]", "-", name)
    metadata = {
        "dataset_id": dataset_id if re.search(r".-v\d+$", dataset_id) else f"{dataset_id}-v0",
        "minari_version": minari.__version__,
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "total_episodes": episodes,
        "total_steps": steps,
        "dataset_size": round((data / DATA_FILE).stat().st_size / 1e6, 1),
        "observation_space": serialize_space(schema.observation.space),
        "action_space": serialize_space(schema.action.space),
        DESCRIPTION: layout.describe(schema),
    }
    (data / METADATA_FILE).write_text(json.dumps(metadata), encoding="utf-8")


def _arrays(schema: Schema, trajectory: Trajectory) -> Iterable[Array]:
    for index, field in enumerate(schema.fields):
        values = trajectory.arrays[index]
        if field.role == "observation":
            yield np.concatenate([values, trajectory.arrays[len(schema.fields) + index][-1:]])
        elif field.role == "extras":
            # Minari's infos begin with the reset's, which a table does not keep.
            yield np.concatenate([np.zeros_like(values[:1]), values])
        else:
            yield np.ascontiguousarray(values)


@cache
def _hdf5_type(dtype: np.dtype[Any]) -> Any:
    return h5py.h5t.py_create(dtype, logical=True)


_WITH_PARENTS = h5py.h5p.create(h5py.h5p.LINK_CREATE)
_WITH_PARENTS.set_create_intermediate_group(True)
_WITH_PARENTS.set_char_encoding(h5py.h5t.CSET_UTF8)
_SCALAR = h5py.h5s.create(h5py.h5s.SCALAR)


def _put_array(group: Any, name: str, values: Array) -> None:
    kind, shape = _hdf5_type(values.dtype), h5py.h5s.create_simple(values.shape)
    stored = h5py.h5d.create(group, name.encode(), kind, shape, lcpl=_WITH_PARENTS)
    stored.write(h5py.h5s.ALL, h5py.h5s.ALL, values, kind)


def _put_number(group: Any, name: str, number: int) -> None:
    kind = h5py.h5t.NATIVE_INT64
    h5py.h5a.create(group, name.encode(), kind, _SCALAR).write(np.array(number, np.int64), kind)
