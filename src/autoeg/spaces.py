"""Gymnasium spaces to and from their wire form."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from autoeg.errors import InvalidInput
from autoeg.fields import Array, widest_bounds
from autoeg.limits import MAX_FIELDS, MAX_KEY_LENGTH, MAX_NESTING, MAX_STEP_BYTES
from autoeg.v1 import replay_pb2 as pb

DTYPES = {
    name: np.dtype(name)
    for name in "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
}
MAX_AXES = 16
_TOO_DEEP = f"spaces are nested past the limit of {MAX_NESTING} levels"


def discrete_bounds(space: spaces.Space[Any]) -> tuple[Array, Array] | None:
    """The inclusive range of a discrete kind's values."""
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.start), np.asarray(space.start + (space.n - 1))
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + (space.nvec - 1)
    if isinstance(space, spaces.MultiBinary):
        return np.asarray(0), np.asarray(1)
    return None


_KINDS = {
    spaces.Box: "box",
    spaces.Discrete: "discrete",
    spaces.MultiDiscrete: "multi_discrete",
    spaces.MultiBinary: "multi_binary",
}


def to_proto(space: spaces.Space[Any], key: str = "", depth: int = 0) -> pb.Space:
    if depth > MAX_NESTING:
        raise InvalidInput(_TOO_DEEP)
    if isinstance(space, spaces.Dict):
        for name in space.spaces:
            _check_key(name)
        children = [to_proto(child, name, depth + 1) for name, child in space.spaces.items()]
        return pb.Space(kind="dict", key=key, children=children)
    if isinstance(space, spaces.Tuple):
        return pb.Space(kind="tuple", key=key, children=[to_proto(c, "", depth + 1) for c in space.spaces])
    kind = next((name for cls, name in _KINDS.items() if isinstance(space, cls)), None)
    if kind is None:
        raise InvalidInput(
            f"a table cannot store {space!r:.80}: use Gymnasium's Box, Discrete, MultiDiscrete, "
            "MultiBinary, Dict or Tuple"
        )
    bounds = (space.low, space.high) if isinstance(space, spaces.Box) else discrete_bounds(space)
    assert bounds is not None
    low, high = (_pack_bound(bound.astype(space.dtype).ravel()) for bound in bounds)
    return pb.Space(kind=kind, key=key, dtype=str(space.dtype), shape=space.shape, low=low, high=high)


def _check_key(key: object) -> None:
    """Keys end up in the names of columns, and of the members of exported archives."""
    plain = isinstance(key, str) and key.isprintable() and len(key) <= MAX_KEY_LENGTH
    if not plain or "\\" in str(key) or ".." in str(key).split("/"):
        raise InvalidInput(
            f"a Dict space has the key {key!r:.140}: "
            f'use up to {MAX_KEY_LENGTH} printable characters, with no backslash and no ".."'
        )


def _pack_bound(bound: Array) -> bytes:
    return (bound[:1] if (bound == bound[:1]).all() else bound).tobytes()


def check_extent(*messages: pb.Space) -> None:
    """Refuses a step past the limits before its spaces are built, which takes memory in proportion."""
    level, fields, nbytes = list(messages), 0, 0
    for _ in range(MAX_NESTING + 1):
        for message in level:
            if len(message.shape) > MAX_AXES:
                raise InvalidInput(f"a space has {len(message.shape)} axes, past the limit of {MAX_AXES}")
            if message.kind in _KINDS.values():
                fields += 1
                nbytes += math.prod(message.shape) * DTYPES.get(message.dtype, DTYPES["int8"]).itemsize
        if fields + sum(len(message.children) for message in level) > MAX_FIELDS:
            raise InvalidInput(f"a step is past the limit of {MAX_FIELDS} fields")
        if nbytes > MAX_STEP_BYTES:
            raise InvalidInput(f"a step takes {nbytes:,} bytes, past the limit of {MAX_STEP_BYTES:,}")
        level = [child for message in level for child in message.children]
    if level:
        raise InvalidInput(_TOO_DEEP)


def from_proto(message: pb.Space) -> spaces.Space[Any]:
    """For a message that check_extent() has passed."""
    if message.kind == "dict":
        if len({child.key for child in message.children}) < len(message.children):
            raise InvalidInput("a dict space has the same key twice")
        return spaces.Dict([(child.key, from_proto(child)) for child in message.children])
    if message.kind == "tuple":
        return spaces.Tuple(from_proto(child) for child in message.children)
    if message.kind not in _KINDS.values():
        raise InvalidInput(
            f"{message.kind!r:.40} is no kind of space: use {', '.join(_KINDS.values())}, dict, tuple"
        )
    if message.dtype not in DTYPES:
        raise InvalidInput(f"a table cannot store {message.dtype!r:.40}: use one of {', '.join(DTYPES)}")
    dtype, shape = DTYPES[message.dtype], tuple(message.shape)
    if not math.prod(shape):
        raise InvalidInput(f"a {message.kind} space of shape {shape} is empty")
    try:
        return _leaf(message, dtype, shape)
    except (ValueError, TypeError, AssertionError, OverflowError) as error:
        raise InvalidInput(
            f"a {message.kind} space of {dtype} and shape {shape} is wrong: {error!s:.200}"
        ) from None


def _leaf(message: pb.Space, dtype: Any, shape: tuple[int, ...]) -> spaces.Space[Any]:
    if message.kind == "multi_binary":
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    if message.kind == "box" and not message.low and not message.high:
        least, most = widest_bounds(dtype)
        return spaces.Box(least, most, shape, dtype)
    low, high = (
        np.full(shape, bound[0]) if bound.size == 1 else bound.reshape(shape).copy()
        for bound in (np.frombuffer(message.low, dtype), np.frombuffer(message.high, dtype))
    )
    if message.kind == "box":
        return spaces.Box(low, high, shape, dtype)
    if message.kind == "multi_discrete":
        return spaces.MultiDiscrete(high - low + 1, dtype, start=low)
    return spaces.Discrete(high.item() - low.item() + 1, start=low.item(), dtype=dtype)
