"""A run's TensorBoard event files. Every scalar's x-axis is the table's step count."""

from collections.abc import Mapping
from pathlib import Path

from tensorboard.summary import Writer  # type: ignore[import-untyped]


class Events:
    """Each start of a run adds a file, and TensorBoard reads a folder's files as one run."""

    def __init__(self, folder: Path) -> None:
        self._writer = Writer(str(folder))

    def add(self, step: int, scalars: Mapping[str, float | None]) -> None:
        for tag, value in scalars.items():
            if value is not None:
                self._writer.add_scalar(tag, value, step)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
