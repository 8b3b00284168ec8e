"""Gymnasium's spaces as JSON. They pass through the wire form, so REST meets the same checks as gRPC."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from autoeg.errors import InvalidInput
from autoeg.fields import widest_bounds
from autoeg.limits import MAX_FIELDS, MAX_KEY_LENGTH, MAX_NESTING, MAX_STEP_BYTES
from autoeg.spaces import DTYPES, MAX_AXES
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.rest.parameters import Request

if TYPE_CHECKING:
    Dtype = str
    IntegerDtype = str
else:
    Dtype = Literal[*DTYPES]
    IntegerDtype = Literal[*(name for name, dtype in DTYPES.items() if dtype.kind in "iu")]
Size = Annotated[int, Field(ge=1, le=2**63 - 1)]
Shape = Annotated[list[Annotated[int, Field(ge=1, le=MAX_STEP_BYTES)]], Field(max_length=MAX_AXES)]
# The length makes pydantic check that the text is Unicode, which JSON does not promise.
Key = Annotated[str, Field(max_length=MAX_KEY_LENGTH)]
Number = int | float | None
Bound = Annotated[
    Number | list[Number],
    Field(description="One value for all elements, or one for each in row-major order. Null is unbounded."),
]


class _Space(Request):
    model_config = ConfigDict(strict=True)


class Box(_Space):
    kind: Literal["box"]
    shape: Shape
    dtype: Dtype = "float32"
    low: Bound = None
    high: Bound = None


class Discrete(_Space):
    kind: Literal["discrete"]
    n: Size
    start: int = 0
    dtype: IntegerDtype = "int64"


class MultiDiscrete(_Space):
    kind: Literal["multi_discrete"]
    nvec: list[Size] = Field(min_length=1, description="The choices of each element, in row-major order.")
    start: int | list[int] = 0
    shape: Shape | None = Field(None, description="One axis unless given.")
    dtype: IntegerDtype = "int64"


class MultiBinary(_Space):
    kind: Literal["multi_binary"]
    shape: Shape


class Dict(_Space):
    kind: Literal["dict"]
    spaces: dict[Key, "Space"] = Field(max_length=MAX_FIELDS)


class Tuple(_Space):
    kind: Literal["tuple"]
    spaces: list["Space"] = Field(max_length=MAX_FIELDS)


Space = Annotated[Box | Discrete | MultiDiscrete | MultiBinary | Dict | Tuple, Field(discriminator="kind")]


def to_proto(space: Space, key: str = "", depth: int = 0) -> pb.Space:
    if depth > MAX_NESTING:
        raise InvalidInput(f"spaces are nested past the limit of {MAX_NESTING} levels")
    if isinstance(space, Dict | Tuple):
        keyed = space.spaces.items() if isinstance(space, Dict) else (("", s) for s in space.spaces)
        return pb.Space(kind=space.kind, key=key, children=[to_proto(s, k, depth + 1) for k, s in keyed])
    if isinstance(space, MultiBinary):
        return pb.Space(kind=space.kind, key=key, dtype="int8", shape=space.shape)
    shape, lows, highs = _extent(space)
    dtype = DTYPES[space.dtype]
    least, most = widest_bounds(dtype)
    low, high = _pack(lows, least, dtype), _pack(highs, most, dtype)
    return pb.Space(kind=space.kind, key=key, dtype=space.dtype, shape=shape, low=low, high=high)


def _extent(space: Box | Discrete | MultiDiscrete) -> tuple[list[int], list[Any], list[Any]]:
    """The shape, and the inclusive bounds."""
    if isinstance(space, Discrete):
        return [], [space.start], [space.start + space.n - 1]
    if isinstance(space, Box):
        low, high = (bound if isinstance(bound, list) else [bound] for bound in (space.low, space.high))
        return space.shape, low, high
    starts = space.start if isinstance(space.start, list) else [space.start] * len(space.nvec)
    if len(starts) != len(space.nvec):
        raise InvalidInput(f"start has {len(starts)} values, but nvec has {len(space.nvec)}")
    ends = [start + n - 1 for start, n in zip(starts, space.nvec, strict=True)]
    return [len(starts)] if space.shape is None else space.shape, starts, ends


def _pack(bounds: list[Number], unbounded: float, dtype: np.dtype[Any]) -> bytes:
    least, most = widest_bounds(dtype)
    if dtype.kind == "f":
        least, most = float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    for bound in bounds:
        if bound is not None and not (least <= bound <= most and (dtype.kind == "f" or bound == int(bound))):
            raise InvalidInput(f"a space reaches {bound!r:.40}, which is no {dtype}")
    if not bounds:
        raise InvalidInput("a bound is an empty list: give one value, or one for each element")
    return np.array([unbounded if bound is None else bound for bound in bounds], dtype).tobytes()


def from_proto(space: pb.Space) -> Space:
    if space.kind == "dict":
        return Dict(kind="dict", spaces={child.key: from_proto(child) for child in space.children})
    if space.kind == "tuple":
        return Tuple(kind="tuple", spaces=[from_proto(child) for child in space.children])
    shape, dtype = list(space.shape), space.dtype
    if space.kind == "multi_binary":
        return MultiBinary(kind="multi_binary", shape=shape)
    low, high = (np.frombuffer(bound, dtype).tolist() for bound in (space.low, space.high))
    if space.kind == "box":
        return Box(kind="box", shape=shape, dtype=dtype, low=_bound(low), high=_bound(high))
    if space.kind == "discrete":
        return Discrete(kind="discrete", n=high[0] - low[0] + 1, start=low[0], dtype=dtype)
    starts, ends = (bound * (math.prod(shape) // len(bound)) for bound in (low, high))
    nvec = [end - start + 1 for start, end in zip(starts, ends, strict=True)]
    return MultiDiscrete(kind="multi_discrete", nvec=nvec, start=starts, shape=shape, dtype=dtype)


def _bound(values: list[float]) -> Number | list[Number]:
    # Adding 0 makes a bool a number.
    numbers = [value + 0 if math.isfinite(value) else None for value in values]
    return numbers[0] if len(numbers) == 1 else numbers
