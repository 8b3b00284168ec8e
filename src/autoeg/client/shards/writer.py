"""Writing to shards: each episode goes whole to one, in turn."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from autoeg.client.writer import Writer


class ShardedWriter:
    """Has Writer's calls. New episodes avoid a shard that is stuck; steps already bound for it wait."""

    def __init__(self, openers: Sequence[Callable[[], Writer]]) -> None:
        self._openers = openers
        # Each costs a thread and a stream, so it is opened when its turn first comes.
        self._writers: dict[int, Writer] = {}
        self._lanes: dict[int, Writer] = {}
        self._turn = secrets.randbelow(len(openers))

    @property
    def acknowledged(self) -> int:
        return sum(writer.acknowledged for writer in self._writers.values())

    @property
    def durable(self) -> bool:
        heard = [writer.durable for writer in self._writers.values() if writer.acknowledged]
        return bool(heard) and all(heard)

    def _next(self) -> Writer:
        for _ in self._openers:
            self._turn = (self._turn + 1) % len(self._openers)
            if self._turn not in self._writers:
                self._writers[self._turn] = self._openers[self._turn]()
            if not self._writers[self._turn].stuck:
                break
        return self._writers[self._turn]

    def reset(self, observation: Any, policy_version: int | None = None, *, lane: int = 0) -> None:
        current = self._lanes.get(lane)
        # An unfinished episode is closed by the next one on its own shard.
        writer = current if current and current.is_open(lane) else self._next()
        writer.reset(observation, policy_version, lane=lane)
        self._lanes[lane] = writer

    def step(self, *step: Any, lane: int = 0, **more: Any) -> None:
        (self._lanes.get(lane) or self._next()).step(*step, lane=lane, **more)

    def add_episode(self, *episode: Any, **more: Any) -> None:
        self._next().add_episode(*episode, **more)

    def make_room(self) -> None:
        for writer in set(self._lanes.values()):
            writer.make_room()

    def flush(self) -> None:
        for writer in self._writers.values():
            writer.flush()

    def close(self) -> None:
        with ExitStack() as stack:
            for writer in self._writers.values():
                stack.callback(writer.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
