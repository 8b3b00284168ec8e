"""Who writes to and samples from each table, learnt from their calls. So outside learners show too."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from autoeg.errors import Error, Timeout
from autoeg.stats import Stats
from autoeg_replay.service import ReplayService
from autoeg_replay.tables import Tables

Role = Literal["writer", "reader"]
_ROLES: dict[str, Role] = {"Write": "writer", "Sample": "reader"}

ACTIVE_SECONDS = 5.0
REMEMBERED_SECONDS = 600.0
# A client that waits asks again at once, so a timeout older than this was its last.
_RETRY_SECONDS = 1.5


class Caller(BaseModel):
    role: Role
    client: str
    state: Literal["waiting", "failing", "active", "idle"]
    quiet_seconds: float
    reason: str


@dataclass
class _Calls:
    running: list[float] = field(default_factory=list)
    """When each unanswered call began."""
    answered: float = field(default_factory=time.monotonic)
    failure: tuple[type[Error], str] | None = None


class WatchedService(ReplayService):
    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._calls: dict[tuple[str, Role, str], _Calls] = {}

    def call(self, method: str, request: Any) -> Any:
        if method not in _ROLES:
            return super().call(method, request)
        key = request.table.name[:128], _ROLES[method], request.client[:128]
        calls, began = self._calls.get(key) or self._calls.setdefault(key, _Calls()), time.monotonic()
        calls.running.append(began)
        try:
            response = super().call(method, request)
            calls.failure = None
            return response
        except Error as error:
            calls.failure = type(error), str(error).removeprefix(f'table "{key[0]}": ')
            raise
        finally:
            calls.answered = time.monotonic()
            calls.running.remove(began)

    def forget_quiet_callers(self, now: float) -> None:
        for key, calls in self._calls.copy().items():
            if not calls.running and now - calls.answered > REMEMBERED_SECONDS:
                self._calls.pop(key, None)

    def callers(self, stats: Stats, now: float) -> list[Caller]:
        everyone = self._calls.copy()
        found = []
        for role, held in zip(_ROLES.values(), (stats.waiting_writers, stats.waiting_readers), strict=True):
            own = {key[2]: calls for key, calls in everyone.items() if key[:2] == (stats.name, role)}
            # The limiter counts the calls that it holds. They are the ones that have run longest.
            running = sorted((began, client) for client in own for began in own[client].running.copy())
            waiting = {client for _, client in running[:held]}
            found += [_describe(role, client, own[client], client in waiting, now) for client in sorted(own)]
        return found


def _describe(role: Role, client: str, calls: _Calls, held: bool, now: float) -> Caller:
    quiet = 0.0 if calls.running else max(0.0, now - calls.answered)
    kind, reason = calls.failure or (None, "")
    state: Literal["waiting", "failing", "active", "idle"]
    if held or (kind is Timeout and quiet < _RETRY_SECONDS):
        state = "waiting"
    elif quiet > ACTIVE_SECONDS:
        state = "idle"
    else:
        state = "active" if kind in (None, Timeout) else "failing"
    return Caller(role=role, client=client, state=state, quiet_seconds=quiet, reason=reason)
