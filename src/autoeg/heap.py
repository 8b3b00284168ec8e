"""Keeps the C heap from handing each message's memory back to the system.

By default every buffer of a megabyte or so is mapped afresh, and its page faults cost more than the sampling.
"""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from autoeg.limits import MIB

_LARGEST_REUSED = 16 * MIB
_M_ARENA_MAX = -8
_TRIM_SECONDS = 1.0


def reuse_message_memory() -> None:
    """glibc reuses blocks up to the size of the largest that was freed, as it would after any large array."""
    np.empty(_LARGEST_REUSED, np.uint8)


@contextmanager
def kept_for_a_server() -> Iterator[None]:
    """Enter it before threads start: they then share one heap, whose free pages go back now and then."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, stopped = ctypes.CDLL(None), threading.Event()
    libc.mallopt(_M_ARENA_MAX, 1)
    reuse_message_memory()

    def trim() -> None:
        while not stopped.wait(_TRIM_SECONDS):
            libc.malloc_trim(0)

    threading.Thread(target=trim, name="autoeg-heap", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
