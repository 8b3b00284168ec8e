"""npz files, a few rows at a time. NumPy itself reads and writes only whole arrays."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from autoeg.datasets.columns import Column
from autoeg.datasets.layout import DESCRIPTION
from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.limits import MIB


class _Member(Column):
    def __init__(self, name: str, stream: IO[bytes], size: int, stack: ExitStack) -> None:
        old = npy.read_magic(stream) == (1, 0)
        shape, self._by_column, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            stream
        )
        super().__init__(name, dtype, shape)
        if not dtype.hasobject and size - stream.tell() != math.prod(shape) * dtype.itemsize:
            raise InvalidInput(f"{name} is cut short or damaged: its size does not match its shape {shape}")
        self._stream, self._stack = stream, stack
        self._mapped: Array | None = None

    def _take(self, count: int) -> Array:
        if self._by_column:
            return self._map()[self.row : self.row + count]
        shape = (count, *self.shape[1:])
        data = self._stream.read(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(shape)

    def _map(self) -> Array:
        """A Fortran-ordered array has its rows spread all over it, and a zip file cannot seek quickly."""
        if self._mapped is None:
            copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._stream, copy, MIB)
            copy.flush()
            self._mapped = np.memmap(copy, self.dtype, "r", shape=self.shape, order="F")
        return self._mapped


@contextmanager
def read_npz(path: Path) -> Iterator[tuple[dict[str, Column], str | None]]:
    """Its arrays, and its description if it is an export of ours."""
    with ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(path))
        columns: dict[str, Column] = {}
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            # The archiver of macOS adds a hidden twin of each file.
            if name != member.filename and not name.startswith("__MACOSX/"):
                stream = stack.enter_context(archive.open(member))
                columns[name] = _Member(name, stream, member.file_size, stack)
        description = columns.pop(DESCRIPTION, None)
        yield columns, description.take(1).item().decode() if description else None


class NpzWriter:
    """A zip file's members lie one after another, so each array gathers in a file of its own first."""

    def __init__(self, path: Path, stack: ExitStack, description: str) -> None:
        self._path, self._stack, self._description = path, stack, description
        self._arrays: dict[str, tuple[IO[bytes], Array]] = {}
        self._rows = 0

    def append(self, arrays: Mapping[str, Array]) -> None:
        for name, values in arrays.items():
            if name not in self._arrays:
                file = self._stack.enter_context(tempfile.TemporaryFile(dir=self._path.parent))  # noqa: SIM115
                self._arrays[name] = file, values[:0].copy()
            self._arrays[name][0].write(values.data)
        self._rows += len(arrays["rewards"])

    def finish(self) -> None:
        with zipfile.ZipFile(self._path, "x") as archive:
            for name, (file, empty) in self._arrays.items():
                header = npy.header_data_from_array_1_0(empty) | {"shape": (self._rows, *empty.shape[1:])}
                with file, archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    file.seek(0)
                    shutil.copyfileobj(file, member, MIB)
            with archive.open(f"{DESCRIPTION}.npy", "w") as member:
                npy.write_array(member, np.array(self._description.encode()))
