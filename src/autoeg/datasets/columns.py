"""An array in a dataset, read from first row to last and checked against the field that it goes to."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from autoeg.client.upload import PART_BYTES, PART_STEPS
from autoeg.errors import InvalidInput
from autoeg.fields import Array, Field
from autoeg.schema import Schema

FLAG = Field("the flag", (), np.dtype(bool), ())
_WITHOUT_INFOS = ". To import without the infos, pass --no-extras, and name a new table"


def block_rows(schema: Schema) -> int:
    """How many steps to read at a time."""
    return max(1, min(PART_STEPS, PART_BYTES // (schema.step_bytes + schema.observation.nbytes)))


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


class Column(ABC):
    def __init__(self, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self.name, self.dtype, self.shape = name, dtype, shape
        self.row = 0

    @abstractmethod
    def _take(self, count: int) -> Array:
        """`count` rows from `self.row` on."""

    def take(self, count: int) -> Array:
        values = self._take(count)
        self.row += count
        return values

    @property
    def holds_numbers(self) -> bool:
        return self.dtype.kind in "biuf" and self.dtype.itemsize <= 8

    def check_numbers(self) -> None:
        if not self.holds_numbers:
            kind = "text or Python objects, which are never unpickled" if self.dtype.hasobject else self.dtype
            raise InvalidInput(f"{self.name} holds {kind}: save it as an array of plain numbers")
        if not self.shape:
            raise InvalidInput(f"{self.name} is a single value, not an array with a row for each step")

    def check(self, field: Field, rows: int) -> None:
        """Axes of length 1, as in rewards of shape (N, 1), make no difference."""
        self.check_numbers()
        if self.shape[0] != rows:
            raise self._fault(field, f"{self.name} has {self.shape[0]:,} rows, where {rows:,} are due")
        if _squeezed(self.shape[1:]) != _squeezed(field.shape):
            raise self._fault(
                field, f"{self.name} has shape {self.shape}, but the table takes {(rows, *field.shape)}"
            )

    def is_rounded_by(self, field: Field) -> bool:
        return field.dtype.kind == self.dtype.kind == "f" and self.dtype.itemsize > field.dtype.itemsize

    def read(self, field: Field, count: int) -> Array:
        values = self.take(count).reshape(count, *field.shape)
        try:
            return field.convert(values, (count,))
        except InvalidInput:
            for row, value in enumerate(values, self.row - count):
                try:
                    field.convert(value)
                except InvalidInput as error:
                    raise self._fault(field, f"row {row:,} of {self.name}: {error}") from None
            raise

    def _fault(self, field: Field, cause: str) -> InvalidInput:
        return InvalidInput(cause + _WITHOUT_INFOS * (field.role == "extras"))


class ArrayColumn(Column):
    def __init__(self, name: str, values: Array) -> None:
        super().__init__(name, values.dtype, values.shape)
        self._values = values

    def _take(self, count: int) -> Array:
        return self._values[self.row : self.row + count]
