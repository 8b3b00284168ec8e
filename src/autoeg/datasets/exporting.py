"""A table into a dataset, which appears whole or not at all."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from autoeg.client.table import Table
from autoeg.datasets import layout
from autoeg.datasets.flat_export import write_flat
from autoeg.datasets.npz import NpzWriter
from autoeg.datasets.summary import Progress, Summary, no_progress
from autoeg.datasets.trajectories import Trajectory, episodes_of, grafts_of
from autoeg.errors import Conflict, Error, InvalidInput
from autoeg.schema import Schema

FORMATS = {".npz": "npz", ".hdf5": "hdf5", ".h5": "hdf5", "": "minari"}


def export_dataset(
    table: Table,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    grafts: bool = False,
    overwrite: bool = False,
    patience: float = 30.0,
    progress: Progress = no_progress,
) -> Summary:
    """Writes a table's episodes or, with `grafts`, its synthetic trajectories and their provenance.

    `format` is "npz", "hdf5" or "minari", and defaults to what the name's ending says.
    An export of grafts waits for the grafter to catch up, until that stands still for `patience` seconds.
    """
    path = Path(path).expanduser().resolve()
    format = format or FORMATS.get(path.suffix.lower(), "")
    if format not in FORMATS.values():
        raise InvalidInput(
            f"{path}: end the name in .npz or .hdf5, or in nothing for a Minari folder; "
            "or give the format as npz, hdf5 or minari"
        )
    _check_keys(table.schema, format)
    _check_is_free(path, format, overwrite)
    steps = count = 0
    try:
        with ExitStack() as stack:
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = Path(
                stack.enter_context(tempfile.TemporaryDirectory(".partial", ".autoeg-", path.parent))
            )
            chosen = grafts_of(table, scratch, stack, patience, progress) if grafts else episodes_of(table)

            def counted() -> Iterator[Trajectory]:
                nonlocal steps, count
                for trajectory in chosen.trajectories:
                    yield trajectory
                    steps, count = steps + trajectory.length, count + 1
                    progress("Writing", steps, max(steps, chosen.steps))
                if not count:
                    raise Conflict(
                        f'table "{table.name}" lost every step before it was read: pause its writers'
                    )

            _write(scratch / "new", path.name, format, chosen.schema, counted(), stack)
            _check_is_free(path, format, overwrite)
            _move_into_place(scratch, path)
    except Error:
        raise
    except (OSError, RuntimeError) as error:  # h5py raises either for a full disk
        # HDF5 buries the system's words among lines of its own.
        said = re.search("error message = '(.*?)'", str(error))
        raise Error(f"{path} cannot be written: {said[1] if said else error!s:.300}") from error
    if count < chosen.count:
        chosen.notes.append(f"Evicted before the export reached them: {chosen.count - count:,}.")
    return Summary(steps, count, tuple(chosen.notes))


def _write(
    path: Path, name: str, format: str, schema: Schema, trajectories: Iterator[Trajectory], stack: ExitStack
) -> None:
    if format == "npz":
        write_flat(NpzWriter(path, stack, layout.describe(schema)), schema, trajectories)
        return
    with layout.data_extra():
        from autoeg.datasets.hdf5 import Hdf5Writer
        from autoeg.datasets.minari_export import write_minari
    if format == "hdf5":
        write_flat(Hdf5Writer(path, stack, layout.describe(schema)), schema, trajectories)
    else:
        write_minari(path, name, schema, trajectories)


def _check_keys(schema: Schema, format: str) -> None:
    """A Dict's keys become the names of arrays, which are paths."""
    for field in schema.fields:
        for key in map(str, field.keys):
            if {"", "."} & set(key.split("/")) or ("/" in key and format == "minari"):
                raise InvalidInput(f"the {field.role} has the key {key!r}, which {format} cannot hold")


def _check_is_free(path: Path, format: str, overwrite: bool) -> None:
    if path.is_dir():
        # A folder is replaced only if it holds nothing but a dataset.
        top, data = ({entry.name for entry in folder.glob("*")} for folder in (path, path / "data"))
        is_dataset = top == {"data"} and data == {"main_data.hdf5", "metadata.json"}
        if format != "minari" or (top and not is_dataset):
            raise Conflict(f"{path} is a folder that an export will not replace: choose another name")
        if not top:
            return
    elif path.exists() and not (path.is_file() and format != "minari"):
        raise Conflict(f"{path} exists, and is not what this export would write: choose another name")
    if path.exists() and not overwrite:
        raise Conflict(f"{path} exists: choose another name, or pass --overwrite")


def _move_into_place(scratch: Path, path: Path) -> None:
    new = scratch / "new"
    for file in filter(Path.is_file, (new, *new.glob("data/*"))):
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    if not path.is_dir():
        new.replace(path)
        return
    # A rename cannot replace a folder that holds anything.
    try:
        if (path / "data").exists():
            (path / "data").rename(scratch / "old")
    finally:
        (new / "data").rename(path / "data")
