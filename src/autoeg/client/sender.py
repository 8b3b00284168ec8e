"""A writer's background half: sends its outbox in numbered messages, until each is acknowledged."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from autoeg.client.outbox import Outbox
from autoeg.client.session import RETRY_PAUSE, WAIT_SLICE, Session, time_left
from autoeg.errors import Error, JournalFull, Timeout, Unavailable
from autoeg.v1 import replay_pb2 as pb

FLUSH_SECONDS = 0.05
_GIVE_WAY_SECONDS = 0.01


class Sender:
    def __init__(
        self,
        session: Session,
        table: pb.TableRef,
        outbox: Outbox,
        message_steps: int,
        window: int,
        paced: bool,
    ) -> None:
        self._outbox, self._message_steps, self._table = outbox, message_steps, table
        self._header = pb.WriteRequest(
            table=table, writer=secrets.token_hex(12), client=session.name, unpaced=not paced
        )
        self._stream = session.transport.write_stream()
        self._progress = threading.Condition()
        self._stopped = threading.Event()
        self._set_window(window)
        self.wake = threading.Event()
        self.flush_seconds = FLUSH_SECONDS
        self.hurry_at = math.inf
        """From this time on, the rate limiter lets its messages through."""
        self.acknowledged = 0
        self.durable = False
        self.obstacle: Error | None = None
        """Why the message in flight has not been stored yet."""
        self.failure: Error | None = None
        """Why it never will be."""
        self._thread = threading.Thread(target=self._run, name="autoeg-writer", daemon=True)
        self._thread.start()

    def _set_window(self, window: int) -> None:
        # Room for the message in flight and the next.
        self.window = min(window or 2 * self._message_steps, 2 * self._message_steps)

    def wait_until(self, reached: Callable[[], bool], deadline: float) -> None:
        self.wake.set()
        with self._progress:
            while not reached():
                if self.failure:
                    raise type(self.failure)(*self.failure.args)
                if time.monotonic() >= deadline:
                    cause = self.obstacle or Timeout(f'table "{self._table.name}": replay has not answered')
                    raise type(cause)(f"{cause}. The writer keeps its steps, and goes on trying.")
                self._progress.wait(time_left(deadline, WAIT_SLICE))

    def give_way(self) -> None:
        """Lets a full message leave. A busy caller makes each thread on its way wait 5 ms for the GIL."""
        self._stream.on_its_way.wait(_GIVE_WAY_SECONDS)
        self._stream.on_its_way.clear()

    def stop(self) -> None:
        self._stopped.set()
        self.wake.set()
        # Long enough to say goodbye to a live server, and no longer.
        self._thread.join(0 if self.obstacle else 2 * WAIT_SLICE)
        self._stream.close()

    def _run(self) -> None:
        failure = Error("the writer is closed")
        try:
            while not self._stopped.is_set():
                self.wake.wait(self.flush_seconds)
                self.wake.clear()
                self._send_waiting()
            if self._header.sequence:
                with suppress(Error):  # Replay also forgets a writer that just goes silent.
                    self._stream.send(self._request(close=True))
        except Error as error:
            failure = error
        except Exception as error:
            failure = Error(f"the writer failed: {error!r}")
        finally:
            self._stream.close()
            with self._progress:
                self.failure = failure
                self._progress.notify_all()

    def _request(self, close: bool = False) -> pb.WriteRequest:
        request = pb.WriteRequest()
        request.CopyFrom(self._header)
        request.sequence += 1
        request.close = close
        return request

    def _send_waiting(self) -> None:
        while self._outbox.episodes:
            request = self._request()
            steps = self._outbox.pack(request, self._message_steps)
            if steps:
                self._header.sequence += 1
                response = self._deliver(request)
                with self._progress:
                    self._set_window(response.window)
                    self.durable, self.obstacle = response.durable, None
                    self.acknowledged += steps
                    self._progress.notify_all()
            if 2 * steps < self._message_steps:
                return  # Let more gather: a message costs a disk sync, however small it is.

    def _deliver(self, request: pb.WriteRequest) -> pb.WriteResponse:
        while True:
            # The first try hardly waits, so that a caller soon learns that it is held back.
            request.wait_seconds = WAIT_SLICE if self.obstacle else FLUSH_SECONDS
            request.hurry = time.monotonic() >= self.hurry_at
            try:
                return self._stream.send(request)
            except (Timeout, Unavailable, JournalFull) as error:
                with self._progress:
                    self.obstacle = error
                    self._progress.notify_all()
                if self._stopped.wait(0 if isinstance(error, Timeout) else RETRY_PAUSE):
                    raise
