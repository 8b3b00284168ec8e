"""Arrays to and from the wire's columns.

Images stay compressed, as object arrays of frames, until a reader needs them.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from autoeg import images
from autoeg.fields import Array, Field
from autoeg.spaces import DTYPES
from autoeg.v1 import replay_pb2 as pb
from autoeg.v1.journal_pb2 import StepRecord

_NAMES = {dtype: name for name, dtype in DTYPES.items()}  # dtype.name is slow


def from_bytes(field: Field, data: bytes, most: float = math.inf) -> Array:
    """The rows of one field, as replay holds them."""
    if field.is_image:
        return np.array(images.split(data, most), dtype=object)
    return np.frombuffer(data, field.dtype).reshape(-1, *field.shape)


def encode(
    message: pb.SampleResponse | pb.ListEpisodesResponse,
    arrays: Mapping[str, Array],
    fields: Mapping[str, Field],
) -> None:
    """Adds `arrays` to `message`. `fields` describes the images among them."""
    message.MergeFromString(serialize(type(message)(), arrays, fields))


def serialize(
    message: pb.SampleResponse | pb.ListEpisodesResponse | StepRecord,
    arrays: Mapping[str, Array],
    fields: Mapping[str, Field] | None,
) -> bytes:
    """`message` with `arrays` as its columns, which have no type and shape if there are no `fields`.

    Protobuf would copy their data four times; this does once.
    """
    parts: list[bytes | memoryview] = [message.SerializeToString()]
    for name, values in arrays.items():
        column = pb.Column(name=name) if fields is None else _described(name, values, fields)
        data = values.ravel().tolist() if values.dtype.hasobject else [values.ravel().data]
        size = sum(map(len, data)) if values.dtype.hasobject else values.nbytes
        head = column.SerializeToString() + _field_head(pb.Column.DATA_FIELD_NUMBER, size)
        parts += [_field_head(message.COLUMNS_FIELD_NUMBER, len(head) + size), head, *data]
    return b"".join(parts)


def _described(name: str, values: Array, fields: Mapping[str, Field]) -> pb.Column:
    if not values.dtype.hasobject:
        return pb.Column(name=name, dtype=_NAMES[values.dtype], shape=values.shape)
    image = fields[name]
    return pb.Column(name=name, dtype="uint8", shape=values.shape + image.shape, image_bytes=image.nbytes)


def _field_head(number: int, size: int) -> bytes:
    """What precedes `size` bytes of a protobuf field: its tag, and the size in groups of seven bits."""
    head = [number << 3 | 2]
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size])


def decode(columns: Iterable[pb.Column]) -> dict[str, Array]:
    """Writable arrays, since torch warns about any other."""
    arrays = {}
    for column in columns:
        shape = tuple(column.shape)
        if column.image_bytes:
            values = np.empty((math.prod(shape) // column.image_bytes, column.image_bytes), np.uint8)
            images.unpack(images.split(column.data), values)
        else:
            values = np.frombuffer(column.data, DTYPES[column.dtype]).copy()
        arrays[column.name] = values.reshape(shape)
    return arrays
