"""Reading a Minari dataset.

Minari's own loader is not used: for a dataset that lists no spaces it builds the environment, which
imports whatever module the dataset names.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from minari.dataset._storages import get_minari_storage
from minari.serialization import deserialize_space
from PIL import Image

from autoeg.client.upload import Chunk
from autoeg.datasets import layout
from autoeg.datasets.columns import FLAG, ArrayColumn, Column, block_rows
from autoeg.datasets.hdf5 import Hdf5Column, array_names, number_attribute, read_hdf5
from autoeg.datasets.source import Block, Source, cut
from autoeg.errors import InvalidInput
from autoeg.fields import Array, Field
from autoeg.schema import Schema

DATA_FILE, METADATA_FILE = "main_data.hdf5", "metadata.json"
# Our key in the dataset's metadata, and ours in an episode's.
DESCRIPTION, EPISODE, EVICTED, UNFINISHED = "autoeg", "autoeg_episode", "autoeg_evicted", "autoeg_unfinished"
_FLAGS = ("terminations", "truncations")


class _Jpegs(Column):
    """Minari's collector stores images as JPEG files by default."""

    def __init__(self, files: Column, field: Field) -> None:
        super().__init__(files.name, field.dtype, (files.shape[0], *field.shape))
        self._files = files

    def _take(self, count: int) -> Array:
        frames = np.empty((count, *self.shape[1:]), self.dtype)
        for frame, file in zip(frames, self._files.take(count), strict=True):
            image = np.asarray(Image.open(io.BytesIO(file), formats=["JPEG"]))
            if image.shape != frame.shape:
                raise InvalidInput(f"{self.name} has shape {image.shape}, but the table takes {frame.shape}")
            frame[:] = image
        return frames


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        value = {f"{layout.INDEX}{index}": child for index, child in enumerate(value)}
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _flatten(f"{name}/{key}", child)
    else:
        yield name, value


class MinariSource(Source):
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        listed = folder / METADATA_FILE
        metadata = json.loads(listed.read_bytes()) if listed.exists() else {}
        kind = metadata.get("data_format", "hdf5")
        self._file = stack.enter_context(read_hdf5(folder / DATA_FILE)) if kind == "hdf5" else None
        # Before 0.5, Minari kept the metadata in the data file.
        metadata = metadata or dict(self._file.attrs if self._file else {})
        if not {"total_steps", "total_episodes"} <= metadata.keys():
            raise InvalidInput(f"it has no {METADATA_FILE} that gives its total_steps and total_episodes")
        super().__init__(int(metadata["total_steps"]))
        self._episodes = int(metadata["total_episodes"])
        if not self._episodes:
            raise InvalidInput("it has no steps")
        self._spaces = [
            deserialize_space(metadata[key]) if key in metadata else None
            for key in ("observation_space", "action_space")
        ]
        self._described = layout.described_schema(metadata[DESCRIPTION]) if DESCRIPTION in metadata else None
        if self._file is None:
            jpeg = bool(metadata.get("jpeg_encoding", True))
            self._arrow = get_minari_storage(kind)(folder, *self._spaces, jpeg_encoding=jpeg)
        self._first = self._columns(0, None)

    def _columns(self, episode: int, names: list[str] | None) -> dict[str, Column]:
        """An episode's arrays by those names, or all of them."""
        group = f"episode_{episode}"
        if self._file is not None:
            names = names or array_names(self._file[group])
            return {name: Hdf5Column(self._file, f"{group}/{name}") for name in names}
        (nested,) = self._arrow.get_episodes([episode])
        arrays = dict(leaf for key, value in nested.items() if key != "id" for leaf in _flatten(key, value))
        return {name: ArrayColumn(f"{group}/{name}", np.asarray(arrays[name])) for name in names or arrays}

    def schema(self) -> Schema:
        steps = self._first["rewards"].shape[0]
        return self._described or layout.infer_schema(self._first, (steps, steps + 1), *self._spaces)

    def blocks(self, schema: Schema) -> Iterator[Block]:
        layout.check_parts(schema, self._first)
        self._note_losses(schema, self._first, _FLAGS)
        fields = {layout.array_name(field): field for field in schema.fields} | dict.fromkeys(_FLAGS, FLAG)
        is_ours = self._described is not None and self._file is not None
        for episode in range(self._episodes):
            columns = self._columns(episode, list(fields))
            steps = _prepare(columns, fields)
            evicted, unfinished = (
                number_attribute(self._file, f"episode_{episode}", name) if is_ours else 0
                for name in (EVICTED, UNFINISHED)
            )
            yield from self._read_episode(schema, columns, fields, steps, evicted, bool(unfinished))

    def _read_episode(
        self,
        schema: Schema,
        columns: Mapping[str, Column],
        fields: Mapping[str, Field],
        steps: int,
        offset: int,
        unfinished: bool,
    ) -> Iterator[Block]:
        size, latest = block_rows(schema), dict[str, Array]()
        for start in range(0, steps, size):
            count = min(size, steps - start)
            self.rows_read += count
            terminated, truncated = (columns[name].read(FLAG, count).copy() for name in _FLAGS)
            truncated[-1] |= start + count == steps and not terminated[-1]
            firsts, lasts = cut(terminated, truncated)
            block = Block([], {})
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
                ending = terminated.item(last), truncated.item(last)
                block.chunks.append(Chunk(offset, last - first + 1, *ending, unfinished and any(ending)))
                offset = 0 if any(ending) else offset + last - first + 1
            for name, field in fields.items():
                column = columns[name]
                if field.role == "observation":
                    seen = column.read(field, count + (not start))
                    seen = np.concatenate([latest[name], seen]) if start else seen
                    latest[name] = seen[-1:]
                    block.columns |= {f"first_{field.name}": seen[firsts], f"next_{field.name}": seen[1:]}
                elif field is not FLAG:
                    # An info's first row is the reset's, which a table has no place for.
                    if column.shape[0] > steps and not start:
                        column.take(1)
                    block.columns[field.name] = column.read(field, count)
            yield block


def _prepare(columns: dict[str, Column], fields: Mapping[str, Field]) -> int:
    """Checks an episode's arrays, and returns its steps."""
    columns["rewards"].check_numbers()
    steps = columns["rewards"].shape[0]
    for name, field in fields.items():
        column = columns[name]
        is_picture = field.is_image and field.role != "extras"
        if is_picture and len(column.shape) <= 2 and column.shape[1:] != (field.nbytes,):
            column = columns[name] = _Jpegs(column, field)
        one_more = field.role == "observation" or (
            field.role == "extras" and column.shape[:1] == (steps + 1,)
        )
        column.check(field, steps + one_more)
    return steps
