"""Calling every shard when some may be down, and ids that carry their shard."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, Generic, TypeVar

from autoeg.client.session import NOW, RETRY_PAUSE, Session, deadline_after
from autoeg.errors import Unavailable

# Shard k's step ids, episode ids and numbers, and graft ids are its own plus k * STRIDE.
STRIDE = 2**53
MAX_SHARDS = 1024
# A shard that takes longer to answer counts as down until it does.
PATIENCE_SECONDS = 2.0

Answer = TypeVar("Answer")


class Rounds(Generic[Answer]):
    """Asks all shards at once, again and again. A silent shard delays only the first round that it misses."""

    def __init__(self, shards: int) -> None:
        self._pool = ThreadPoolExecutor(shards, "autoeg-shard")
        self._late: dict[int, Future[Answer]] = {}
        self.cause = Unavailable("no shard has answered")

    def is_late(self, shard: int) -> bool:
        late = self._late.get(shard)
        return late is not None and not late.done()

    def ask(self, calls: dict[int, Callable[[], Answer]]) -> dict[int, Answer]:
        """The answers of the shards that are up."""
        asked = {shard: self._pool.submit(call) for shard, call in calls.items() if not self.is_late(shard)}
        wait(asked.values(), PATIENCE_SECONDS)
        answers = {}
        for shard, future in asked.items():
            if not future.done():
                self._late[shard] = future
            elif isinstance(error := future.exception(), Unavailable):
                self.cause = error
            else:
                answers[shard] = future.result()
        return answers

    def ask_until_answered(self, calls: dict[int, Callable[[], Answer]], timeout: float) -> dict[int, Answer]:
        deadline = deadline_after(timeout)
        while not (answers := self.ask(calls)):
            if time.monotonic() >= deadline:
                raise Unavailable(f"every shard is down: {self.cause}")
            time.sleep(RETRY_PAUSE)
        return answers


def ask_each(sessions: Sequence[Session], method: str, request: Any) -> list[Any]:
    """Each shard's answer, or None from one that is down. At least one answers."""
    if len(sessions) == 1:
        return [sessions[0].call(method, request)]
    calls: dict[int, Callable[[], Any]] = {
        shard: partial(session.call, method, request, NOW) for shard, session in enumerate(sessions)
    }
    answers = Rounds[Any](len(sessions)).ask_until_answered(calls, sessions[0].timeout)
    return [answers.get(shard) for shard in range(len(sessions))]
