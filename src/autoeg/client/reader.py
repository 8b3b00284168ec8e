"""Sampling from one table, and sending priorities back."""

import itertools
import threading
from contextlib import suppress
from typing import Any

import numpy as np

from autoeg import columns
from autoeg.client.session import Session
from autoeg.client.transport import check_size
from autoeg.client.writer import PRIORITY
from autoeg.errors import Error, InvalidInput, Unavailable
from autoeg.fields import Array, Field
from autoeg.limits import MAX_REQUEST_BYTES, MIB
from autoeg.options import SampleOptions, TableSettings
from autoeg.v1 import replay_pb2 as pb

_ID = Field("ids", (), np.dtype(np.int64), ())
_HOLD_SECONDS = 0.25
_HOLD_CALLS = 1024


class Reader:
    def __init__(self, session: Session, table: pb.TableRef, settings: TableSettings) -> None:
        self._session, self._table, self._settings = session, table, settings
        self._lock = threading.Lock()
        self._held: list[tuple[bytes, bytes]] = []
        self._timer: threading.Timer | None = None
        self._queue_readers = threading.local()
        self._reader_numbers = itertools.count()
        self.streams = 0
        self.prioritized = settings.sampler == "prioritized"

    def fetch(
        self, options: SampleOptions, batches: int, deadline: float
    ) -> tuple[dict[str, Array], pb.SampleResponse]:
        self._session.flush_writers(self._table.id, deadline)
        request = pb.SampleRequest(
            table=self._table, options=options.to_proto(), batches=batches, client=self._session.name
        )
        mine = self._queue_readers
        if self._settings.is_queue:
            if not hasattr(mine, "name"):
                mine.name, mine.answered = (
                    f"{self._session.name}-{id(self):x}-{next(self._reader_numbers)}",
                    0,
                )
            # The number moves on only with an answer, so a lost answer is sent again.
            request.reader, request.sequence = mine.name, mine.answered + 1
        held = self._take_held(request.priorities)
        try:
            response = self._session.wait_for("Sample", request, deadline)
        except (Unavailable, InvalidInput):
            self._put_back(held)
            raise
        if self._settings.is_queue:
            mine.answered += 1
        return columns.decode(response.columns), response

    def update_priorities(self, ids: Any, priorities: Any) -> None:
        try:
            if not self.prioritized:
                raise InvalidInput(f'priorities need sampler="prioritized", not "{self._settings.sampler}"')
            update = _checked(ids, priorities)
        except InvalidInput as error:
            raise InvalidInput(f'table "{self._table.name}": {error}') from None
        with self._lock:
            self._held.append(update)
            # A running stream carries them with its next request, which saves a call per batch.
            if self.streams and len(self._held) < _HOLD_CALLS and len(self._held) * len(update[0]) < 4 * MIB:
                if self._timer is None:
                    self._timer = threading.Timer(_HOLD_SECONDS, self._send_late)
                    self._timer.daemon = True
                    self._timer.start()
                    self._session.before_close.add(self.send_priorities)
                return
        self.send_priorities()

    def send_priorities(self) -> None:
        request = pb.UpdatePrioritiesRequest(table=self._table)
        held = self._take_held(request.priorities)
        if held:
            self._session.call("UpdatePriorities", request)

    def _send_late(self) -> None:
        self._timer = None
        with suppress(Error):  # The stream's own calls report it.
            self.send_priorities()

    def _take_held(self, into: pb.Priorities) -> list[tuple[bytes, bytes]]:
        with self._lock:
            held, self._held = self._held, []
        if held:
            into.ids, into.values = (b"".join(part) for part in zip(*held, strict=True))
        return held

    def _put_back(self, held: list[tuple[bytes, bytes]]) -> None:
        with self._lock:
            self._held[:0] = held


def _checked(ids: Any, priorities: Any) -> tuple[bytes, bytes]:
    ids, priorities = (
        value.detach().cpu() if hasattr(value, "detach") else value for value in (ids, priorities)
    )
    shape, given = np.shape(ids), np.shape(priorities)
    ids = _ID.convert(ids, shape)
    if len(shape) == 2 and given in (shape[:1], (shape[0], 1)):
        ids = ids[:, 0]  # One priority per sequence goes to its first step, by which it is drawn.
    elif given not in (shape, (*shape, 1)):
        raise InvalidInput(f"there are priorities of shape {given} for ids of shape {shape}")
    check_size("the update", 12 * ids.size, MAX_REQUEST_BYTES // 2)
    return ids.tobytes(), PRIORITY.convert(priorities, given).tobytes()
