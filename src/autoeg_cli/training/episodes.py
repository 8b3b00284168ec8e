"""episodes.csv: a copy of the table's finished episodes, one row each, in order.

The journal is the record. On a resume the file is cut back to what the journal has and goes on from there,
so a kill at any moment neither repeats nor skips a row.
"""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from autoeg.errors import InvalidInput
from autoeg.files import replace_file

if TYPE_CHECKING:
    from autoeg import Table

_HEADER = "episode,step,return,length\n"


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
    def __init__(self, path: Path, episodes_in_journal: int) -> None:
        self._path = path
        self.rows = [row for row in read_rows(path) if row.episode <= episodes_in_journal]
        replace_file(path, (_HEADER + "".join(row.line() for row in self.rows)).encode())

    @property
    def newest(self) -> int:
        return self.rows[-1].episode if self.rows else 0

    def follow(self, table: "Table", wait: float = 0.0) -> bool:
        """Append a page of the episodes that have finished since. False if there were none."""
        page = table.episode_page(after=self.newest, wait=wait, data=False)
        rows = [Row(each.number, each.end_step, float(each.total_reward), each.length) for each in page]
        if rows:
            with self._path.open("a", encoding="utf-8") as file:
                file.writelines(row.line() for row in rows)
            self.rows += rows
        return bool(rows)
