"""All-or-nothing writing, for imports. Replay holds the parts unseen until the last one publishes them."""

import secrets
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple, Self

from autoeg.client.session import RETRY_PAUSE, WAIT_SLICE, Session, deadline_after
from autoeg.errors import InvalidInput, Unavailable
from autoeg.fields import Array
from autoeg.limits import MIB
from autoeg.schema import Schema
from autoeg.v1 import replay_pb2 as pb

PART_BYTES = 2 * MIB
PART_STEPS = 32_768


class Chunk(NamedTuple):
    """Consecutive steps of one episode, which goes on in the next chunk unless one of the flags is set."""

    offset: int
    length: int
    terminated: bool
    truncated: bool
    unfinished: bool = False


class Upload:
    """Leaving its block without publish() calls the import off."""

    def __init__(self, session: Session, table: pb.TableRef, schema: Schema) -> None:
        self._session, self._table, self._writer = session, table, secrets.token_hex(12)
        self._fields = {field.name: field for field in schema.step_fields} | {
            f"{prefix}_{field.name}": field
            for field in schema.observation.fields
            for prefix in ("first", "next")
        }
        # The second of each is for calling off a part that is in flight.
        self._streams = session.transport.write_stream(), session.transport.write_stream()
        self._threads = ThreadPoolExecutor(2, "autoeg-import")
        self._in_flight: Future[None] | None = None
        self._called_off = threading.Event()
        self._sequence = 0
        self._begin_part()

    def _begin_part(self) -> None:
        self._part = self._next_request()
        self._data: dict[str, list[bytes]] = {name: [] for name in self._fields}
        self._steps = self._bytes = 0

    def _next_request(self) -> pb.WriteRequest:
        self._sequence += 1
        return pb.WriteRequest(table=self._table, writer=self._writer, sequence=self._sequence, held=True)

    def add(self, chunks: Iterable[Chunk], columns: Mapping[str, Array]) -> None:
        """`columns` are those of a write, in the table's types, and take about PART_BYTES at most."""
        if self._bytes >= PART_BYTES or self._steps >= PART_STEPS:
            self._send_part()
        add = self._part.chunks.add
        for offset, length, terminated, truncated, unfinished in chunks:
            # Version 0 tells the tutor that no policy of this table played the episode.
            add(
                offset=offset,
                length=length,
                terminated=terminated,
                truncated=truncated,
                unfinished=unfinished,
                policy_version=0,
            )
        for name, field in self._fields.items():
            data = field.encode_rows(columns[name])
            self._data[name].append(data)
            self._bytes += len(data)
        self._steps += len(columns["reward"])

    def publish(self) -> None:
        """Stores all that was added. Ctrl-C calls that off; if it comes too late, this returns as usual."""
        if not self._steps:
            raise InvalidInput("there are no steps to import")
        self._part.publish = True
        publishing = self._send_part()
        try:
            publishing.result()
        except KeyboardInterrupt:
            self._call_off()
            if publishing.exception():
                raise
        except Unavailable as error:
            raise Unavailable(
                f"{error}. The import is stored whole or not at all: look at the table before you try again."
            ) from None

    def _send_part(self) -> Future[None]:
        request = self._part
        for name, data in self._data.items():
            request.columns.add(name=name, data=b"".join(data))
        self._begin_part()
        if self._in_flight:
            self._in_flight.result()
        self._in_flight = self._threads.submit(self._deliver, request)
        return self._in_flight

    def _deliver(self, request: pb.WriteRequest) -> None:
        deadline = None
        while True:
            try:
                self._streams[0].send(request)
                return
            except Unavailable:
                deadline = deadline or deadline_after(self._session.timeout)
                if time.monotonic() >= deadline or self._called_off.wait(RETRY_PAUSE):
                    raise

    def _call_off(self) -> Future[pb.WriteResponse]:
        self._called_off.set()
        request = self._next_request()
        request.close = True
        return self._threads.submit(self._streams[1].send, request)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._in_flight and not self._called_off.is_set():
                # Long enough for a live server. Replay also drops an import that just goes silent.
                wait([self._in_flight], 2 * WAIT_SLICE)
                wait([self._call_off()], 2 * WAIT_SLICE)
        finally:
            self._called_off.set()
            for stream in self._streams:
                stream.close()
            self._threads.shutdown(wait=False)
