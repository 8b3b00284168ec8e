"""The storage that TorchRL's base class asks for. The steps are in the table, which has no positions."""

from typing import Any, NoReturn

from torchrl.data import Storage

from autoeg.client.table import Table
from autoeg.errors import Conflict, InvalidInput

FORMAT = 1


class TableStorage(Storage):  # type: ignore[misc]
    """Answers for the size and the checkpoint, and refuses the rest rather than act on nothing."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.settings.capacity)
        self._table = table

    def __len__(self) -> int:
        return self._table.stats().steps

    def state_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "table": self._table.name, "table_id": self._table.stats().table_id}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict != self.state_dict():
            raise Conflict(f"the checkpoint's steps are in {state_dict!r:.200}, not in {self.state_dict()}")

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InvalidInput(
            f'table "{self._table.name}" is not indexed, emptied or dumped through a buffer. Use sample(), '
            "extend() and state_dict(); or table.episodes(), table.delete() and `autoeg export`."
        )

    get = set = contains = dumps = loads = _empty = _refuse
