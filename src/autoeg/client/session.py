"""What a client's tables, writers and streams share: a name, a transport, and patience."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from autoeg.client.transport import Transport
from autoeg.errors import Timeout, Unavailable

if TYPE_CHECKING:
    from autoeg.client.writer import Writer

# Long waits are made of short ones, so that Ctrl-C, close() and a vanished caller all take effect soon.
WAIT_SLICE = 1.0
RETRY_PAUSE = 0.1
_GRACE = 10.0


def deadline_after(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def time_left(deadline: float, most: float) -> float:
    return max(0.0, min(deadline - time.monotonic(), most))


class Session:
    def __init__(self, transport: Transport, timeout: float) -> None:
        self.transport, self.timeout = transport, timeout
        self.name = secrets.token_hex(8)
        self.writers: set[Writer] = set()
        self.before_close: set[Callable[[], None]] = set()
        self.closed = threading.Event()

    def call(self, method: str, request: Any, deadline: float | None = None) -> Any:
        """Calls until replay answers. Every call is safe to repeat."""
        deadline = deadline_after(self.timeout) if deadline is None else deadline
        while True:
            try:
                return self.transport.call(method, request, time_left(deadline, 600) + _GRACE)
            except Unavailable:
                if time.monotonic() >= deadline or self.closed.wait(RETRY_PAUSE):
                    raise

    def wait_for(self, method: str, request: Any, deadline: float) -> Any:
        """Calls until replay has what `request` asks for."""
        while True:
            request.wait_seconds = time_left(deadline, WAIT_SLICE)
            try:
                return self.call(method, request, deadline)
            except Timeout:
                if time.monotonic() >= deadline:
                    raise

    def poll(self, method: str, request: Any, wait: float) -> Any:
        """Calls until the answer is not empty, or `wait` seconds have passed."""
        deadline = deadline_after(wait)
        while True:
            request.wait_seconds = time_left(deadline, WAIT_SLICE)
            response = self.call(method, request)
            if response.ListFields() or time.monotonic() >= deadline:
                return response

    def flush_writers(self, table_id: str, deadline: float) -> None:
        """Lets a client sample what it has just written."""
        for writer in list(self.writers):
            if writer.table_id == table_id:
                writer.flush_unless_held(deadline)
