"""What the routes share: the table in their path, and paging."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field

from autoeg.errors import Error
from autoeg.limits import MAX_PAGE, NAME_PATTERN
from autoeg_replay.contents import Contents
from autoeg_replay.tables import Tables

Name = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", description="The table's name.")]
Id = Annotated[int, Path(ge=1, le=2**62)]
Next = Annotated[int | None, Field(description="Pass as `after` for the next page; null on the last.")]
Item = TypeVar("Item")


class Reply(BaseModel):
    """Read straight from the service's protobuf messages."""

    model_config = ConfigDict(from_attributes=True)


class Request(BaseModel):
    """A misspelt name is refused, where ignoring it would give a wrong answer."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paging(Request):
    after: int = Field(0, ge=0, le=2**62, description="The `next` of the previous page.")
    limit: int = Field(100, ge=1, le=MAX_PAGE, description="The most entries on the page.")

    def page(
        self, fetch: Callable[[int, int], Sequence[Item]], key: Callable[[Item], int]
    ) -> tuple[list[Item], int | None]:
        """The entries that `fetch(after, limit)` gives, and where the next page starts."""
        items = list(fetch(self.after, self.limit))
        more = len(items) == self.limit and fetch(key(items[-1]), 1)
        return items, key(items[-1]) if more else None


@contextmanager
def reading(tables: Tables, name: str) -> Iterator[Contents]:
    """Holds the table still. Its writers and readers wait meanwhile, so copy what you need and leave."""
    try:
        with tables.get(name).committer.reading() as contents:
            yield contents
    except Error as error:
        raise type(error)(f'table "{name}": {error}') from None
