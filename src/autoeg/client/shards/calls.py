"""Calling every shard when some may be down, and ids that carry their shard."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from functools import partial
from typing import Any, TypeVar

from autoeg.client.session import NOW, RETRY_PAUSE, Session, deadline_after
from autoeg.errors import Unavailable

# Shard k's step ids, episode ids and numbers, and graft ids are its own plus k * STRIDE.
STRIDE = 2**53
MAX_SHARDS = 1024
# A shard that answers this much later than the first counts as down, until it answers again.
PATIENCE_SECONDS = 2.0
_THREADS_PER_SHARD = 16

Answer = TypeVar("Answer")


class Rounds:
    """Asks shards at once, again and again. A silent shard delays only the first round that it misses."""

    def __init__(self, shards: int) -> None:
        self._pool = ThreadPoolExecutor(_THREADS_PER_SHARD * shards, "autoeg-shard")
        # For each silent shard, a call that nobody waits for.
        self._probes: dict[int, Future[Any]] = {}
        self.cause = Unavailable("no shard has answered")

    def is_silent(self, shard: int) -> bool:
        probe = self._probes.get(shard)
        return probe is not None and not (probe.done() and _answered(probe))

    def ask(self, calls: Mapping[int, Callable[[], Answer]], patient: bool = False) -> dict[int, Answer]:
        """The answers of the shards that are up. `patient` is for calls whose work differs by shard."""
        asked = {}
        for shard, call in calls.items():
            if not self.is_silent(shard):
                asked[shard] = self._pool.submit(call)
            elif self._probes[shard].done():
                self._probes[shard] = self._pool.submit(call)
        if not patient:
            any(map(_answered, as_completed(asked.values())))
        wait(asked.values(), None if patient else PATIENCE_SECONDS)
        answers = {}
        for shard, future in asked.items():
            if not future.done():
                self._probes[shard] = future
            elif isinstance(error := future.exception(), Unavailable):
                self.cause = error
            else:
                answers[shard] = future.result()
        return answers

    def insist(self, ask: Callable[[], Mapping[int, Answer]], timeout: float) -> Mapping[int, Answer]:
        """Repeats a round until some shard answers."""
        deadline = deadline_after(timeout)
        while not (answers := ask()):
            if time.monotonic() >= deadline:
                raise Unavailable(f"every shard is down: {self.cause}")
            time.sleep(RETRY_PAUSE)
        return answers


def _answered(call: Future[Any]) -> bool:
    return not isinstance(call.exception(), Unavailable)


def ask_each(sessions: Sequence[Session], method: str, request: Any) -> list[Any]:
    """Each shard's answer, or None from one that is down. At least one answers."""
    if len(sessions) == 1:
        return [sessions[0].call(method, request)]
    rounds = Rounds(len(sessions))
    calls = {shard: partial(session.call, method, request, NOW) for shard, session in enumerate(sessions)}
    answers = rounds.insist(partial(rounds.ask, calls), sessions[0].timeout)
    return [answers.get(shard) for shard in range(len(sessions))]
