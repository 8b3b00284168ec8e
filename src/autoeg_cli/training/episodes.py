"""episodes.csv: a copy of the table's finished episodes, one row each, in order.

The journal is the record. On a resume the file is cut back to what the journal has and goes on from there,
so a kill at any moment neither repeats nor skips a row.
"""

import csv
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from autoeg.errors import InvalidInput
from autoeg.files import replace_file

if TYPE_CHECKING:
    from autoeg import Table

_HEADER = "episode,step,return,length\n"
_RECENT = 10


class Row(NamedTuple):
    episode: int
    step: int
    total_reward: float
    length: int

    def line(self) -> str:
        return f"{self.episode},{self.step},{self.total_reward!r},{self.length}\n"


def read_rows(path: Path) -> list[Row]:
    """The file's whole lines. A kill may have torn the last one."""
    lines = path.read_text("utf-8-sig", errors="replace").split("\n")[:-1] if path.exists() else []
    rows = []
    for number, cells in enumerate(csv.reader(lines[1:]), start=2):
        try:
            episode, step, total_reward, length = cells
            rows.append(Row(int(episode), int(step), float(total_reward), int(length)))
        except ValueError:
            raise InvalidInput(
                f"{path}, line {number}: not a row of {_HEADER.strip()}. "
                "Restore the file, or delete it to rebuild it from the episodes that the table still holds."
            ) from None
    return rows


class EpisodeLog:
    """Holds few rows in memory, since a run may go on for weeks."""

    def __init__(self, path: Path, episodes_in_journal: int) -> None:
        self._path = path
        rows = [row for row in read_rows(path) if row.episode <= episodes_in_journal]
        replace_file(path, (_HEADER + "".join(row.line() for row in rows)).encode())
        self.count = len(rows)
        self.recent = deque(rows, maxlen=_RECENT)
        self._new: list[Row] = []

    @property
    def newest(self) -> int:
        return self.recent[-1].episode if self.recent else 0

    def take_new(self) -> list[Row]:
        """The rows that were appended since the last call."""
        new, self._new = self._new, []
        return new

    def follow(self, table: "Table", wait: float = 0.0) -> bool:
        """Append a page of the episodes that have finished since. False if there were none."""
        page = table.episode_page(after=self.newest, wait=wait, data=False)
        rows = [Row(each.number, each.end_step, float(each.total_reward), each.length) for each in page]
        if rows:
            with self._path.open("a", encoding="utf-8") as file:
                file.writelines(row.line() for row in rows)
            self.count += len(rows)
            self.recent += rows
            self._new += rows
        return bool(rows)
