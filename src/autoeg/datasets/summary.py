"""What an import or an export tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass

Progress = Callable[[str, int, int], None]
"""Called with the name of the stage, how much of it is done, and its size."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The default: shows nothing."""


@dataclass(frozen=True)
class Summary:
    steps: int
    episodes: int
    notes: tuple[str, ...] = ()
    """All that was left out, rounded or filled in, in words."""
