"""Sampling from one table, and sending priorities back."""

import itertools
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from autoeg import columns
from autoeg.client.session import NOW, Session
from autoeg.client.transport import check_size
from autoeg.client.writer import PRIORITY
from autoeg.errors import Error, InvalidInput, Unavailable
from autoeg.fields import Array, Field
from autoeg.hindsight import judge_in_client
from autoeg.limits import MAX_REQUEST_BYTES, MIB
from autoeg.options import Hindsight, SampleOptions, TableSettings
from autoeg.schema import Schema
from autoeg.v1 import replay_pb2 as pb

_ID = Field("ids", (), np.dtype(np.int64), ())
_HOLD_SECONDS = 0.25
_HOLD_CALLS = 1024


@dataclass(slots=True)
class Fetched:
    columns: dict[str, Array]
    episode_lengths: Sequence[int]
    smallest_mass: float


class Source(Protocol):
    """One shard's reader, or that of several."""

    prioritized: bool

    def fetch(self, options: SampleOptions, batches: int, deadline: float) -> Fetched: ...

    def update_priorities(self, ids: Array, priorities: Array) -> None: ...

    def send_priorities(self) -> None: ...

    def count_streams(self, change: int) -> None: ...


class Reader:
    def __init__(self, session: Session, table: pb.TableRef, schema: Schema, settings: TableSettings) -> None:
        self._session, self._table, self._schema, self._is_queue = session, table, schema, settings.is_queue
        self._lock = threading.Lock()
        self._held: list[tuple[bytes, bytes]] = []
        self._timer: threading.Timer | None = None
        self._queue_readers = threading.local()
        self._streams = 0
        self.prioritized = settings.sampler == "prioritized"
        self.functions: Hindsight | None = None

    def count_streams(self, change: int) -> None:
        self._streams += change

    def flush_writers(self, deadline: float, unless_down: bool = False) -> None:
        """Lets a client sample what it has just written."""
        for writer in list(self._session.writers):
            if writer.table_id == self._table.id:
                writer.flush_unless_held(deadline, unless_down)

    def fetch(self, options: SampleOptions, batches: int, deadline: float) -> Fetched:
        self.flush_writers(deadline)
        return self.request(options, batches, deadline)

    def request(self, options: SampleOptions, batches: int, deadline: float) -> Fetched:
        request = pb.SampleRequest(
            table=self._table, options=options.to_proto(), batches=batches, client=self._session.name
        )
        mine = self._queue_readers
        if self._is_queue:
            if not hasattr(mine, "name"):
                mine.name, mine.answered = secrets.token_hex(12), 0
            # The number moves on only with an answer, so a lost answer is sent again.
            request.reader, request.sequence = mine.name, mine.answered + 1
        with self._carrying(request.priorities):
            response = self._session.wait_for("Sample", request, deadline)
        if self._is_queue:
            mine.answered += 1
        arrays = columns.decode(response.columns)
        if "available" in arrays and self.functions:
            try:
                arrays = judge_in_client(self._schema, self.functions, options, arrays)
            except InvalidInput as error:
                raise InvalidInput(f'table "{self._table.name}": {error}') from None
        return Fetched(arrays, response.episode_lengths, response.smallest_mass)

    def weigh(self, options: SampleOptions, starved: bool = False, take: int = 0) -> pb.WeighResponse:
        request = pb.WeighRequest(
            table=self._table,
            options=options.to_proto(),
            client=self._session.name,
            starved=starved,
            take=take,
        )
        with self._carrying(request.priorities):
            response: pb.WeighResponse = self._session.call("Weigh", request, NOW)
        return response

    def update_priorities(self, ids: Array, priorities: Array) -> None:
        if not self.hold(ids, priorities):
            self.send_priorities()

    def hold(self, ids: Array, priorities: Array) -> bool:
        """Whether the update can wait: a running stream takes it along, which saves a call per batch."""
        with self._lock:
            self._held.append((ids.tobytes(), priorities.tobytes()))
            if not self._streams or len(self._held) >= _HOLD_CALLS or len(self._held) * ids.nbytes >= 4 * MIB:
                return False
            if self._timer is None:
                self._timer = threading.Timer(_HOLD_SECONDS, self._send_late)
                self._timer.daemon = True
                self._timer.start()
                self._session.before_close.add(self.send_priorities)
            return True

    def send_priorities(self, deadline: float | None = None) -> None:
        request = pb.UpdatePrioritiesRequest(table=self._table)
        with self._carrying(request.priorities):
            if request.priorities.ids:
                self._session.call("UpdatePriorities", request, deadline)

    def _send_late(self) -> None:
        self._timer = None
        with suppress(Error):  # The stream's own calls report it.
            self.send_priorities()

    @contextmanager
    def _carrying(self, into: pb.Priorities) -> Iterator[None]:
        """Moves the held updates into a request, and holds them again if replay does not take it."""
        with self._lock:
            held, self._held = self._held, []
        if held:
            into.ids, into.values = (b"".join(part) for part in zip(*held, strict=True))
        try:
            yield
        except (Unavailable, InvalidInput):
            with self._lock:
                self._held[:0] = held
                # Through a long outage, only the newest are kept.
                sizes = list(itertools.accumulate(len(ids) for ids, _ in reversed(self._held)))
                del self._held[: sum(size > MAX_REQUEST_BYTES // 3 for size in sizes)]
            raise


def check_priorities(ids: Any, priorities: Any) -> tuple[Array, Array]:
    ids, priorities = (
        value.detach().cpu() if hasattr(value, "detach") else value for value in (ids, priorities)
    )
    try:
        shape, given = np.shape(ids), np.shape(priorities)
    except ValueError as error:
        raise InvalidInput(f"ids or priorities are not an array of numbers: {error}") from None
    ids = _ID.convert(ids, shape)
    if len(shape) == 2 and given in (shape[:1], (shape[0], 1)):
        ids = ids[:, 0]  # One priority per sequence goes to its first step, by which it is drawn.
    elif given not in (shape, (*shape, 1)):
        raise InvalidInput(f"there are priorities of shape {given} for ids of shape {shape}")
    check_size("the update", 12 * ids.size, MAX_REQUEST_BYTES // 2)
    return ids.ravel(), PRIORITY.convert(priorities, given).ravel()
