"""A buffer's live side: its client, table, writer and tutor. Nothing here is pickled."""

import threading
import weakref
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from autoeg.client.connection import Client, connect
from autoeg.client.table import Table
from autoeg.errors import Conflict, InvalidInput
from autoeg.integrations.sb3.supply import Deal, Supply
from autoeg.integrations.transitions import TransitionWriter
from autoeg.options import TableSettings
from autoeg.schema import Space
from autoeg.tutor import Tutor

# Each message takes the interpreter's lock from the learner several times, which DQN's quick steps feel.
_FLUSH_SECONDS = 0.5


@dataclass
class Target:
    """Where a buffer's steps go, and how they are sampled. A saved buffer holds these fields."""

    address: str
    table: str
    capacity: int
    settings: dict[str, Any]
    options: dict[str, Any]
    tutor: str | None
    tls_ca: str | None
    timeout: float
    table_id: str | None = None
    """Set once the table was opened, so that a saved buffer never resumes on an empty namesake."""


class Link:
    def __init__(
        self,
        target: Target,
        spaces: tuple[Space, Space],
        token: str | None,
        settings: dict[str, Any],
        deal: Deal,
    ) -> None:
        with ExitStack() as stack:
            client = connect(target.address, timeout=target.timeout, token=token, tls_ca=target.tls_ca)
            stack.enter_context(client)
            self.table = _open(client, target, spaces, settings)
            tutor = stack.enter_context(Tutor(target.tutor, token, target.tls_ca)) if target.tutor else None
            self.transitions = TransitionWriter(self.table, _FLUSH_SECONDS)
            self.close = stack.pop_all().close

        def options() -> dict[str, Any]:
            return target.options | ({"epsilon": tutor.epsilon(target.table)} if tutor else {})

        self.supply = Supply(self.table, self.transitions.writer, options, deal, target.timeout)
        self.extras = list(self.table.schema.extras.space.keys())  # type: ignore[attr-defined]
        # SB3 never closes a buffer. A thread does it, because the collector may run on the writer's own.
        weakref.finalize(self, threading.Thread(target=self.close, daemon=False).start).atexit = False


def _open(client: Client, target: Target, spaces: tuple[Space, Space], settings: dict[str, Any]) -> Table:
    what = f'table "{target.table}"'
    if target.table_id is None and target.table not in client.tables():
        defaults: dict[str, Any] = {"capacity": target.capacity}
    else:
        stored = client.table(target.table)
        if target.table_id not in (None, stored.stats().table_id):
            raise Conflict(
                f"{what} was made again since this buffer used it, so the buffer's steps are gone. "
                "To learn from the new table, leave out load_replay_buffer()."
            )
        refuse_priorities(what, stored.settings)
        defaults = {"extras": stored.schema.extras.space, "reward_dtype": stored.schema.reward.dtype.name}
    table = client.table(target.table, *spaces, **defaults | settings)
    target.table_id = table.stats().table_id
    return table


def refuse_priorities(what: str, settings: TableSettings) -> None:
    if settings.sampler == "prioritized":
        raise InvalidInput(f"{what} is prioritized, but SB3 neither sends priorities nor applies weights")
