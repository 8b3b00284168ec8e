"""A dataset into a table, whole or not at all."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseError

from autoeg.client.connection import Client
from autoeg.client.table import Table
from autoeg.datasets.flat_source import FlatSource
from autoeg.datasets.layout import data_extra
from autoeg.datasets.npz import read_npz
from autoeg.datasets.source import Block, Source
from autoeg.datasets.summary import Progress, Summary, no_progress
from autoeg.errors import Conflict, Error, InvalidInput
from autoeg.options import TableSettings
from autoeg.schema import Space

_DAMAGE = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError),
    *(ValueError, KeyError, TypeError, AttributeError, AssertionError, ParseError),
)


def import_dataset(
    path: str | os.PathLike[str],
    client: Client,
    name: str,
    *,
    spaces: tuple[Space, Space] | None = None,
    extras: bool = True,
    time_limit: int | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Summary:
    """Adds every episode of a dataset to the table `name`, outside its rate limiter. It evicts nothing.

    A new table gets `settings` and the dataset's spaces, with its infos as extras unless `extras` is false.
    Given `spaces` (the observation's, the action's), it is made as `client.table(name, *spaces)` would.
    `time_limit` is the task's most steps per episode, or 0 for none, for files that do not mark it.
    """
    path = Path(path).expanduser()
    if time_limit is not None and not (isinstance(time_limit, int) and 0 <= time_limit < 2**31):
        raise InvalidInput(f"time_limit is {time_limit!r}: use a number of steps, or 0 for no limit")
    with ExitStack() as stack:
        with _faults_of(path):
            source = _open(path, time_limit, stack)
        if name in client.tables():
            table = client.table(name)
            _check_is_as_asked(table, spaces, settings)
            return _upload(path, source, table, progress)

        # One shard takes the whole import.
        settings.setdefault("capacity", max(source.rows, TableSettings().capacity) * client.shard_count)
        if spaces is None:
            with _faults_of(path):
                schema = source.schema()
            spaces = schema.observation.space, schema.action.space
            settings |= {
                "reward_dtype": schema.reward.dtype.name,
                "extras": schema.extras.space if extras else None,
            }
        table = client.table(name, *spaces, **settings)
        try:
            return _upload(path, source, table, progress)
        except BaseException:
            with suppress(Error):
                if not table.stats().steps_written:
                    table.delete()
            raise


def _check_is_as_asked(table: Table, spaces: tuple[Space, Space] | None, settings: Mapping[str, Any]) -> None:
    what, stored = f'table "{table.name}"', (table.observation_space, table.action_space)
    if spaces and tuple(spaces) != stored:
        raise Conflict(f"{what} stores {stored!r:.300}, not {spaces!r:.300}. Use a new table name.")
    wanted = TableSettings.parse(what, settings)
    for key in settings:
        if getattr(wanted, key) != getattr(table.settings, key):
            raise Conflict(
                f"{what} has {key}={getattr(table.settings, key)!r}, and an import changes no setting. "
                "Leave it out, or use a new table name."
            )


def _upload(path: Path, source: Source, table: Table, progress: Progress) -> Summary:
    def blocks() -> Iterator[Block]:
        with _faults_of(path):
            yield from source.blocks(table.schema)

    steps = episodes = 0
    with table.upload() as upload:
        for block in blocks():
            upload.add(block.chunks, block.columns)
            steps += len(block.columns["reward"])
            episodes += sum(chunk.terminated or chunk.truncated for chunk in block.chunks)
            progress("Sending", source.rows_read, source.rows)
        progress("Storing", source.rows, source.rows)
        upload.publish()
    return Summary(steps, episodes, tuple(source.notes))


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise InvalidInput(f"{path} cannot be read: {type(error).__name__}: {error!s:.300}") from error


def _open(path: Path, time_limit: int | None, stack: ExitStack) -> Source:
    """Goes by what a file holds, whatever it is named."""
    if not path.exists():
        raise InvalidInput("there is no such file or folder")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(2) == b"PK":
                return FlatSource(*stack.enter_context(read_npz(path)), time_limit)
    with data_extra():
        import h5py

        from autoeg.datasets import hdf5, minari_source

        markers = minari_source.DATA_FILE, minari_source.METADATA_FILE
        if path.is_file() and path.name not in markers:
            if not h5py.is_hdf5(path):
                raise InvalidInput(
                    "it is neither HDF5 nor npz. A pickle is never opened, since it can run code: "
                    "save its arrays with numpy.savez"
                )
            flat = stack.enter_context(hdf5.read_hdf5(path))
            columns = {name: hdf5.Hdf5Column(flat, name) for name in hdf5.array_names(flat)}
            return FlatSource(columns, flat.attrs.get(hdf5.DESCRIPTION_ATTRIBUTE), time_limit)
        for folder in (path / "data", path) if path.is_dir() else (path.parent,):
            if any((folder / marker).exists() for marker in markers):
                return minari_source.MinariSource(folder, stack)
    raise InvalidInput("it is a folder, but no Minari dataset, which has data/metadata.json")
