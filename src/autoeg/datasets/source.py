"""A dataset that is open for import, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from autoeg.client.upload import Chunk
from autoeg.datasets.columns import Column
from autoeg.datasets.layout import array_name
from autoeg.fields import Array
from autoeg.schema import Schema


@dataclass
class Block:
    """Consecutive steps, as the chunks and columns of a write."""

    chunks: list[Chunk]
    columns: dict[str, Array]


class Source(ABC):
    def __init__(self, rows: int) -> None:
        self.rows, self.rows_read = rows, 0
        self.notes: list[str] = []

    @abstractmethod
    def schema(self) -> Schema:
        """That of a table which would hold all of it, exactly."""

    @abstractmethod
    def blocks(self, schema: Schema) -> Iterator[Block]:
        """All its steps, checked and in the types of `schema`."""

    def _note_losses(self, schema: Schema, columns: Mapping[str, Column], also_read: Iterable[str]) -> None:
        fields = {array_name(field): field for field in schema.fields}
        if left_out := sorted(columns.keys() - fields.keys() - set(also_read)):
            self.notes.append(f"Left out: {', '.join(left_out):.400}.")
        if rounded := [name for name, field in fields.items() if columns[name].is_rounded_by(field)]:
            self.notes.append(f"Rounded to the table's narrower floats: {', '.join(rounded):.400}.")


def cut(terminated: Array, truncated: Array) -> tuple[Array, Array]:
    """The first and the last row of each chunk."""
    lasts = np.append(np.flatnonzero(terminated[:-1] | truncated[:-1]), len(terminated) - 1)
    return np.append(0, lasts[:-1] + 1), lasts
