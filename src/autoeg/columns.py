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

_NAMES = {dtype: name for name, dtype in DTYPES.items()}  # dtype.name is slow


def to_bytes(values: Array) -> bytes:
    return b"".join(values.ravel().tolist()) if values.dtype.hasobject else values.tobytes()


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
    """Adds `arrays` to `message` in place, which saves a copy. `fields` describes the images among them."""
    for name, values in arrays.items():
        column = message.columns.add(name=name, data=to_bytes(values), shape=values.shape)
        if values.dtype.hasobject:
            column.shape.extend(fields[name].shape)
            column.dtype, column.image_bytes = "uint8", fields[name].nbytes
        else:
            column.dtype = _NAMES[values.dtype]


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
