"""What a client's tables, writers and streams share: a name, a transport, and patience."""

import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from autoeg.client.transport import Transport
from autoeg.errors import InvalidInput, Timeout, Unavailable

if TYPE_CHECKING:
    from autoeg.client.connection import Client
    from autoeg.client.writer import Writer

# Long waits are made of short ones, so that Ctrl-C, close() and a vanished caller all take effect soon.
WAIT_SLICE = 1.0
RETRY_PAUSE = 0.1
# As a deadline: one try, with no wait.
NOW = 0.0
_GRACE = 10.0


def deadline_after(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, int | float | np.number) and timeout >= 0):
        raise InvalidInput(f"timeout is {timeout!r}: give seconds, 0 or more, or None")
    return time.monotonic() + float(timeout)


def time_left(deadline: float, most: float) -> float:
    return max(0.0, min(deadline - time.monotonic(), most))


class Session:
    def __init__(self, transport: Transport, timeout: float, reconnect: "partial[Client] | None") -> None:
        deadline_after(timeout)
        self.transport, self.timeout = transport, timeout
        self.reconnect = reconnect
        self.name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(4)}"
        self.writers: set[Writer] = set()
        # By table id, for Table.add_episode: each costs a thread and a stream.
        self.idle_writers: dict[str, list[Writer]] = {}
        self.before_close: set[Callable[[], None]] = set()
        self.closed = threading.Event()

    def call(self, method: str, request: Any, deadline: float | None = None) -> Any:
        """Calls until replay answers, so a request whose answer was lost arrives twice."""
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
