"""HDF5 files, a few rows at a time. h5py's low-level calls are several times quicker on small arrays."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autoeg.datasets.columns import Column
from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.limits import MIB

DESCRIPTION_ATTRIBUTE = "autoeg"
_MOST_READ_AHEAD = 256 * MIB


def read_hdf5(path: Path) -> Any:
    return _with_small_cache(h5py.File(path, "r", rdcc_nbytes=0))


def create_hdf5(path: Path) -> Any:
    # A buffered array is written as it is freed, where h5py only prints that the disk was full.
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 0.0)
    return _with_small_cache(h5py.File(h5py.h5f.create(bytes(path), h5py.h5f.ACC_EXCL, fapl=access)))


def _with_small_cache(file: Any) -> Any:
    """Left to itself, the cache of groups and headers grows to hundreds of megabytes over many episodes."""
    cache = file.id.get_mdc_config()
    cache.set_initial_size = True
    cache.initial_size = cache.min_size = cache.max_size = MIB // 8
    file.id.set_mdc_config(cache)
    return file


def number_attribute(file: Any, group: str, name: str) -> int:
    """0 if the group lacks it."""
    exists = h5py.h5a.exists(file.id, name.encode(), obj_name=group.encode())
    return int(file[group].attrs[name]) if exists else 0


class Hdf5Column(Column):
    def __init__(self, file: Any, name: str) -> None:
        try:
            self._id = h5py.h5d.open(file.id, name.encode())
        except KeyError:
            raise InvalidInput(f"{name} is missing") from None
        super().__init__(name, self._id.dtype, self._id.shape or ())
        self._file = file
        self._ahead: Array | None = None

    def _take(self, count: int) -> Array:
        if not self.row:
            self._check_is_inside()
        held = 0 if self._ahead is None else len(self._ahead)
        if self._ahead is not None and count <= held:
            values = self._ahead
        else:
            values = self._read_on(self.row + held, self.row + count)
            if self._ahead is not None and held:
                values = np.concatenate([self._ahead, values])
        self._ahead = values[count:]
        return values[:count]

    def _read_on(self, start: int, stop: int) -> Array:
        """Reads to the end of the chunks that hold row `stop`, so that each is unpacked only once."""
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        whole = stop - start == self.shape[0] or row_bytes * self.shape[0] <= MIB
        if whole and not start and not self.dtype.hasobject:
            values = np.empty(self.shape, self.dtype)
            self._id.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
            return values
        stored = h5py.Dataset(self._id)
        if stored.chunks:
            stop += min(-stop % stored.chunks[0], _MOST_READ_AHEAD // row_bytes)
        return np.asarray(stored[start:stop])

    def _check_is_inside(self) -> None:
        """A dataset from a stranger could otherwise copy any of the user's files into the table."""
        inside = self._id.fileno == self._file.id.fileno
        # Only values that lie in one piece in the file have an offset there.
        if inside and self._id.get_offset() is None:
            properties = self._id.get_create_plist()
            inside = not properties.get_external_count() and properties.get_layout() != h5py.h5d.VIRTUAL
        if not inside:
            raise InvalidInput(f"{self.name} refers to another file: save its values in this one")


def array_names(group: Any) -> list[str]:
    names: list[str] = []
    group.visititems(lambda name, node: names.append(name) if isinstance(node, h5py.Dataset) else None)
    return names


class Hdf5Writer:
    def __init__(self, path: Path, stack: ExitStack, description: str) -> None:
        self._file = stack.enter_context(create_hdf5(path))
        self._file.attrs[DESCRIPTION_ATTRIBUTE] = description
        self._arrays: dict[str, Any] = {}

    def append(self, arrays: Mapping[str, Array]) -> None:
        for name, values in arrays.items():
            row = values.shape[1:]
            if name not in self._arrays:
                rows = max(1, min(len(values), MIB // 4 // values[:1].nbytes))
                self._arrays[name] = self._file.create_dataset(
                    name, (0, *row), values.dtype, maxshape=(None, *row), chunks=(rows, *row)
                )
            stored = self._arrays[name]
            stored.resize(len(stored) + len(values), axis=0)
            stored[-len(values) :] = values

    def finish(self) -> None:
        self._file.close()
