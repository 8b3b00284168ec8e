"""Steps as they arrive in a write, and as they rest in the journal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autoeg import columns, images
from autoeg.errors import InvalidInput
from autoeg.fields import Array, Field
from autoeg.limits import MAX_CHUNKS, MAX_EPISODE_STEPS, MAX_LANES, MAX_UNPACKED_BYTES, check_name
from autoeg.schema import Schema
from autoeg.v1 import journal_pb2
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.kernels import CHUNK
from autoeg_replay.rows import ranges

_FLOAT = Field("priority", (), np.dtype(np.float32), ())


class Layout:
    """The columns of a table's writes and records, by name."""

    def __init__(self, schema: Schema) -> None:
        self.per_chunk = {f"first_{field.name}": field for field in schema.observation.fields}
        self.per_step = {f"next_{field.name}": field for field in schema.observation.fields}
        self.per_step |= {field.name: field for field in schema.step_fields}
        self.step_bytes, self.chunk_bytes = schema.step_bytes, schema.observation.nbytes
        self.required = self.per_chunk | self.per_step
        self.fields = self.required | {"priority": _FLOAT, "mass": _FLOAT}
        self.sampled = self.per_step | {field.name: field for field in schema.observation.fields}


@dataclass(eq=False)
class Write:
    """A request whose every value has been checked."""

    request: pb.WriteRequest
    lengths: list[int]
    columns: dict[str, Array]

    @cached_property
    def steps(self) -> int:
        return sum(self.lengths)

    @cached_property
    def nbytes(self) -> int:
        return sum(
            sum(map(len, values)) - images.HEADER * len(values) if values.dtype.hasobject else values.nbytes
            for name, values in self.columns.items()
            if name != "priority"
        )


def check_write(request: pb.WriteRequest, layout: Layout, prioritized: bool) -> Write:
    check_name("the writer name", request.writer)
    if not 0 < request.sequence < 2**63:
        raise InvalidInput(f"a write's sequence is {request.sequence}: count from 1")
    if len(request.chunks) > MAX_CHUNKS:
        raise InvalidInput(f"a write has {len(request.chunks):,} chunks, past the limit of {MAX_CHUNKS:,}")
    lengths = []
    for chunk in request.chunks:
        if not chunk.length or chunk.offset + chunk.length > MAX_EPISODE_STEPS:
            raise InvalidInput(
                f"a chunk is empty, or its episode is past the limit of {MAX_EPISODE_STEPS:,} steps"
            )
        if chunk.lane >= MAX_LANES or chunk.policy_version >= 2**63:
            raise InvalidInput(
                f"a chunk's lane is past the limit of {MAX_LANES:,}, or its policy version is too large"
            )
        lengths.append(chunk.length)
    if request.close == bool(lengths):
        raise InvalidInput("a write has either chunks or `close`")
    names = [column.name for column in request.columns[: len(layout.fields)]]
    expected = (
        [*layout.required, *(["priority"] if prioritized and "priority" in names else [])] if lengths else []
    )
    if sorted(names) != sorted(expected):
        raise InvalidInput(f"a write has the columns {names!r:.400}, but the table takes {expected}")
    steps = sum(lengths)
    unpacked = steps * layout.step_bytes + len(lengths) * layout.chunk_bytes
    if unpacked > MAX_UNPACKED_BYTES:
        raise InvalidInput(
            f"a write of {steps:,} steps unpacks to {unpacked:,} bytes, "
            f"past the limit of {MAX_UNPACKED_BYTES:,}"
        )
    arrays = {
        column.name: _check_column(
            column, layout.fields[column.name], len(lengths) if column.name in layout.per_chunk else steps
        )
        for column in request.columns
    }
    return Write(request, lengths, arrays)


def _check_column(column: pb.Column, field: Field, rows: int) -> Array:
    data, shape = column.data, (rows, *field.shape)
    if (column.dtype and column.dtype != field.dtype.name) or (column.shape and tuple(column.shape) != shape):
        raise InvalidInput(
            f"{column.name} is {column.dtype!r:.20} of shape {tuple(column.shape)!r:.80}, "
            f"but the table stores {field.dtype} of shape {shape}"
        )
    if field.is_image:
        values = columns.from_bytes(field, data, most=rows)
        if len(values) != rows:
            raise InvalidInput(f"{column.name} holds {len(values)} images, but the chunks call for {rows}")
        # A frame that does not unpack would fail in every reader that drew it.
        scratch = np.empty(field.nbytes, np.uint8)
        for framed in values:
            images.unpack([framed], [scratch])
            if field.bounds:
                field.check(scratch.reshape(field.shape))
        return values
    if len(data) != rows * field.nbytes:
        raise InvalidInput(
            f"{column.name} has {len(data):,} bytes, "
            f"but {field.dtype} of shape {shape} takes {rows * field.nbytes:,}"
        )
    values = columns.from_bytes(field, data)
    if field is _FLOAT:
        if (values < 0).any() or np.isinf(values).any():
            raise InvalidInput("a priority is negative or infinite")
    elif field.dtype.kind == "b" and values.view(np.uint8).max() > 1:
        raise InvalidInput(f"{column.name} holds a byte that is neither 0 nor 1")
    else:
        field.check(values)
    return values


@dataclass(eq=False)
class Record:
    """Steps with their ids and their places in their episodes. It is understood without any other."""

    ids: Array
    chunks: Array
    columns: dict[str, Array]

    @property
    def position(self) -> int:
        return int(self.ids[0])

    @cached_property
    def id_runs(self) -> Array:
        """[first, stop) of each run of consecutive ids."""
        first, last = int(self.ids[0]), int(self.ids[-1])
        if last - first + 1 == len(self.ids):
            return np.array([[first, last + 1]])
        gaps = np.flatnonzero(np.diff(self.ids) > 1)
        return np.stack([np.r_[first, self.ids[gaps + 1]], np.r_[self.ids[gaps], last] + 1], axis=1)

    def by_chunk(self, layout: Layout) -> Iterable["Record"]:
        stop = 0
        for index, length in enumerate(self.chunks["length"].tolist()):
            steps, chunk, stop = slice(stop, stop + length), slice(index, index + 1), stop + length
            parts = {
                name: values[chunk if name in layout.per_chunk else steps]
                for name, values in self.columns.items()
            }
            yield Record(self.ids[steps], self.chunks[chunk], parts)

    def to_bytes(self) -> bytes:
        message = journal_pb2.StepRecord(id_runs=self.id_runs.tobytes(), chunks=self.chunks.tobytes())
        return columns.serialize(message, self.columns, None)


def read_records(stored: Sequence[tuple[int, bytes]], layout: Layout) -> tuple[Record, Array]:
    """Consecutive records of the journal as one, since each costs far more than a step.

    Also gives a row for each run of ids: its first, its stop, and the position of its own record.
    """
    messages = [journal_pb2.StepRecord.FromString(data) for _, data in stored]
    packed, positions = [message.id_runs for message in messages], [position for position, _ in stored]
    counts = np.array([len(part) // 16 for part in packed])
    runs = np.frombuffer(b"".join(packed), np.int64).reshape(counts.sum(), 2)
    sizes, most = runs[:, 1] - runs[:, 0], sum(len(data) for _, data in stored)
    if not counts.all() or sizes.min() < 1 or sizes.max() > most or sizes.sum() > most:
        raise ValueError(f"a record from steps/{positions[0]} on has ids for steps that it does not hold")
    if runs[np.cumsum(counts) - counts, 0].tolist() != positions:
        raise ValueError(f"a record from steps/{positions[0]} on has ids out of order")
    parts: defaultdict[str, list[bytes]] = defaultdict(list)
    for message in messages:
        for column in message.columns:
            parts[column.name].append(column.data)
    arrays = {name: columns.from_bytes(layout.fields[name], b"".join(data)) for name, data in parts.items()}
    chunks = np.frombuffer(b"".join(message.chunks for message in messages), CHUNK).copy()
    return Record(ranges(runs[:, 0], sizes), chunks, arrays), np.c_[runs, np.repeat(positions, counts)]
