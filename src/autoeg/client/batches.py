"""A prefetching stream of batches."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from numbers import Integral
from typing import Generic, Self, TypeVar

from autoeg.batch import Batch
from autoeg.client.reader import Source
from autoeg.client.session import WAIT_SLICE, deadline_after, time_left
from autoeg.errors import Error, InvalidInput, Timeout, Unavailable
from autoeg.limits import MIB
from autoeg.options import SampleOptions
from autoeg.schema import Schema

MESSAGE_BYTES = 4 * MIB
# A slow learner gets few batches ahead, and so fresh ones; a fast one gets full messages.
MESSAGE_SECONDS = 0.03
_IN_FLIGHT = 2

T = TypeVar("T")


class _LiveOption(Generic[T]):
    """A sampling option that may change while a stream runs. A bad value fails where it is set."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, stream: "BatchStream", owner: type) -> T:
        value: T = getattr(stream._options, self._name)
        return value

    def __set__(self, stream: "BatchStream", value: T) -> None:
        stream._options = stream._options.parse("batches", stream._options.given() | {self._name: value})


class BatchStream:
    """Yields batches for ever. After a Timeout, next() can be called again."""

    beta = _LiveOption[float]()
    epsilon = _LiveOption[float | None]()
    prefer_new = _LiveOption[float]()
    tolerance = _LiveOption[float | None]()

    def __setattr__(self, name: str, value: object) -> None:
        if name[0] != "_" and not isinstance(vars(BatchStream).get(name), _LiveOption):
            raise InvalidInput(
                f"{name} cannot be set on a stream: only beta, epsilon, prefer_new and tolerance can"
            )
        super().__setattr__(name, value)

    def __init__(
        self, reader: Source, schema: Schema, options: SampleOptions, prefetch: int, timeout: float | None
    ) -> None:
        deadline_after(timeout)
        if not (isinstance(prefetch, int | Integral) and prefetch >= 0):
            raise InvalidInput(f"prefetch is {prefetch!r}: give a number of batches, or 0 for none")
        self._reader, self._schema, self._options, self._timeout = reader, schema, options, timeout
        row_bytes = schema.row_bytes(options.stack)
        self._in_flight = min(_IN_FLIGHT, prefetch)
        self._most = max(1, min(prefetch // (_IN_FLIGHT + 1), MESSAGE_BYTES // (options.rows * row_bytes)))
        self._pool = ThreadPoolExecutor(_IN_FLIGHT, "autoeg-prefetch")
        self._fetches: deque[Future[Batch]] = deque()
        self._messages = 0
        self._message: Batch | None = None
        self._at = self._size = 0
        self._began = time.monotonic()
        self._closed = False
        reader.count_streams(1)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        if self._at >= self._size:
            self._advance()
        assert self._message is not None
        start, self._at = self._at, self._at + self._options.batch_size
        batch = self._message[start : self._at]
        if self._reader.prioritized:
            batch.weight **= self._options.beta
        return batch

    def _advance(self) -> None:
        if self._closed:
            raise Error("the stream is closed")
        deadline = deadline_after(self._timeout)
        count = self._batches_to_ask()
        if self._in_flight:
            message = self._await_prefetched(count, deadline)
        else:
            try:
                message = self._fetch(self._next_options(), 1, deadline)
            except (Timeout, Unavailable):
                self._rewind()
                raise
        self._message, self._at, self._size = message, 0, len(message)

    def _batches_to_ask(self) -> int:
        now = time.monotonic()
        rate = self._size / self._options.batch_size / max(now - self._began, 1e-6)
        self._began = now
        seeded = self._options.seed is not None
        return self._most if seeded else max(1, min(self._most, round(rate * MESSAGE_SECONDS)))

    def _await_prefetched(self, count: int, deadline: float) -> Batch:
        cause: Error = Timeout("replay has not answered")
        while True:
            self._top_up(count)
            fetch = self._fetches[0]
            # A little past the deadline, so that replay's own account of the wait can arrive.
            if wait([fetch], time_left(deadline, 60) + 2 * WAIT_SLICE).done:
                self._fetches.popleft()
                try:
                    message = fetch.result()
                except (Timeout, Unavailable) as error:
                    cause = error
                    if self._options.seed is not None:
                        self._rewind()
                else:
                    self._top_up(count)
                    return message
            if time.monotonic() >= deadline:
                raise cause

    def _rewind(self) -> None:
        """Asks again from the message that failed, so that a wait does not change what a seed gives."""
        self._messages -= 1 + len(self._fetches)
        self._fetches.clear()

    def _top_up(self, count: int) -> None:
        while len(self._fetches) < self._in_flight:
            patience = min(WAIT_SLICE, self._timeout if self._timeout is not None else WAIT_SLICE)
            self._fetches.append(
                self._pool.submit(self._fetch, self._next_options(), count, deadline_after(patience))
            )

    def _next_options(self) -> SampleOptions:
        options = self._options
        if options.seed is not None:
            seed = (options.seed + self._messages * 0x9E3779B97F4A7C15) % 2**64
            options = options.model_copy(update={"seed": seed})
        self._messages += 1
        return options

    def _fetch(self, options: SampleOptions, count: int, deadline: float) -> Batch:
        return Batch.from_columns(self._schema, self._reader.fetch(options, count, deadline).columns)

    def close(self) -> None:
        if not self._closed:
            self._closed, self._size = True, 0
            self._reader.count_streams(-1)
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._reader.send_priorities()

    def __del__(self) -> None:
        # Leaving a `for` loop drops the stream without closing it.
        if not getattr(self, "_closed", True):
            self._reader.count_streams(-1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
