"""Writing to shards: each episode goes whole to one, in turn."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self

from autoeg.client.writer import Writer


class ShardedWriter:
    """Has Writer's calls. New episodes avoid a shard that is down or stuck; steps bound for it wait.

    `turns` gives the shards that are up, starting with the one whose turn it is.
    """

    def __init__(self, openers: Sequence[Callable[[], Writer]], turns: Callable[[], Iterator[int]]) -> None:
        self._openers, self._turns = openers, turns
        # Each costs a thread and a stream, so it is opened when its turn first comes.
        self._writers: dict[int, Writer] = {}
        self._lanes: dict[int, Writer] = {}
        self._closed = False
        # Opened at once, to check the options. It also refuses steps that come before their reset().
        self._first = self._writers[0] = openers[0]()

    @property
    def acknowledged(self) -> int:
        return sum(writer.acknowledged for writer in self._writers.values())

    @property
    def durable(self) -> bool:
        heard = [writer.durable for writer in self._writers.values() if writer.acknowledged]
        return bool(heard) and all(heard)

    @property
    def stuck(self) -> bool:
        return any(writer.stuck for writer in self._writers.values())

    @property
    def failed(self) -> bool:
        return any(writer.failed for writer in self._writers.values())

    def _next(self) -> Writer:
        writer = self._first
        for shard in () if self._closed else self._turns():
            if shard not in self._writers:
                self._writers[shard] = self._openers[shard]()
            writer = self._writers[shard]
            if not writer.stuck:
                break
        return writer

    def reset(self, observation: Any, policy_version: int | None = None, *, lane: int = 0) -> None:
        writer = self._next()
        writer.reset(observation, policy_version, lane=lane)
        self._lanes[lane] = writer

    def step(self, *step: Any, lane: int = 0, **more: Any) -> None:
        self._lanes.get(lane, self._first).step(*step, lane=lane, **more)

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
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
