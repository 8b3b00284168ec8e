"""One array-valued leaf of a space: what it accepts, and how a value becomes bytes."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autoeg import images
from autoeg.errors import InvalidInput

Array = NDArray[Any]
Encoder = Callable[[Any], bytes]
SMALLEST_IMAGE = 1024
_NUMPY_VALUES = (np.generic, np.ndarray)


@dataclass(frozen=True, eq=False)
class Field:
    role: str
    keys: tuple[str | int, ...]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    # Inclusive, for the discrete kinds. A Box's bounds are advice that real tasks overstep.
    bounds: tuple[Array, Array] | None = None

    @cached_property
    def suffix(self) -> str:
        return "".join(f"/{key}" for key in self.keys)

    @cached_property
    def name(self) -> str:
        return self.role + self.suffix

    @cached_property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def is_image(self) -> bool:
        return self.dtype == np.uint8 and len(self.shape) >= 2 and self.nbytes >= SMALLEST_IMAGE

    def check(self, values: Array) -> None:
        if self.dtype.kind == "f" and not np.isfinite(values).all():
            raise InvalidInput(f"{self.name} holds NaN, infinity or a number too large for {self.dtype}")
        if self.bounds is not None:
            low, high = self.bounds
            outside = (values < low) | (values > high)
            if outside.any():
                raise InvalidInput(f"{self.name} holds {values[outside].flat[0]}, outside {low} to {high}")

    def convert(self, value: Any, rows: tuple[int, ...] = ()) -> Array:
        """`value` in this field's type. Floats may be rounded; nothing else may change."""
        try:
            given = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InvalidInput(f"{self.name} is not an array of numbers: {error}") from None
        if given.dtype.kind not in "biuf":
            raise InvalidInput(f"{self.name} is not an array of numbers: {value!r:.60}")
        if given.shape != rows + self.shape:
            raise InvalidInput(self._wrong_shape(given.shape, rows))
        with np.errstate(all="ignore"):
            stored = given.astype(self.dtype, copy=False)
        if self.dtype.kind != "f" and stored is not given and (stored != given).any():
            raise InvalidInput(
                f"{self.name} holds {given[stored != given].flat[0]}, which is no {self.dtype}"
            )
        self.check(stored)
        return stored

    def _wrong_shape(self, shape: tuple[int, ...], rows: tuple[int, ...]) -> str:
        if len(rows) == 1 and shape and shape[1:] == self.shape:
            rule = "an episode has an action for each reward, and one more observation"
            return f"{self.name} has {shape[0]} rows, not {rows[0]}: {rule}"
        problem = f"{self.name} has shape {shape}, but the table stores {rows + self.shape}"
        if self.role in ("observation", "action"):
            return f"{problem}. Use a new table name for a different environment."
        return problem

    def encode_rows(self, values: Array) -> bytes:
        if self.is_image:
            return b"".join(images.frame(image.tobytes()) for image in values)
        return values.tobytes()

    def last_row(self, data: bytes) -> bytes:
        return images.split(data)[-1] if self.is_image else data[-self.nbytes :]

    def encoder(self) -> Encoder:
        """Checks and copies one value. A writer calls this on every step, hence the closures."""
        if self.is_image:
            return lambda value: images.frame(self.convert(value).tobytes())
        if self.dtype == np.float16:
            return lambda value: self.convert(value).tobytes()
        if self.dtype.kind == "f":
            return self._float_encoder()
        return self._array_encoder() if self.shape else self._whole_number_encoder()

    def _float_encoder(self) -> Encoder:
        dtype, shape, convert, ndarray = self.dtype, self.shape, self.convert, np.ndarray
        top_bytes = slice(dtype.itemsize - 1, None, dtype.itemsize)

        def encode(value: Any) -> bytes:
            if type(value) is ndarray and value.dtype == dtype and value.shape == shape:
                raw = value.tobytes()
                # NaN and infinity have every exponent bit set, so these bytes rule them out cheaply.
                tops = raw[top_bytes]
                if 0x7F not in tops and 0xFF not in tops:
                    return raw
            return convert(value).tobytes()

        return encode

    def _array_encoder(self) -> Encoder:
        dtype, shape, convert, unbounded = self.dtype, self.shape, self.convert, self.bounds is None

        def encode(value: Any) -> bytes:
            if unbounded and type(value) is np.ndarray and value.dtype == dtype and value.shape == shape:
                return value.tobytes()
            return convert(value).tobytes()

        return encode

    def _whole_number_encoder(self) -> Encoder:
        dtype, convert, pack = self.dtype, self.convert, struct.Struct(self.dtype.char).pack
        low, high = map(int, self.bounds or widest_bounds(dtype))

        def encode(value: Any) -> bytes:
            number = value.item() if isinstance(value, _NUMPY_VALUES) and not value.ndim else value
            if isinstance(number, int) and low <= number <= high:
                return pack(number)
            return convert(value).tobytes()

        return encode


def widest_bounds(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
