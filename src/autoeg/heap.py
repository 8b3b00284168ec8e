"""Keeps the C heap from handing each message's memory back to the system.

By default every buffer of a megabyte or so is mapped afresh, and its page faults cost more than the sampling.
"""

import ctypes
import platform

import numpy as np

from autoeg.limits import MIB

_LARGEST_REUSED = 16 * MIB
_M_ARENA_MAX = -8


def reuse_message_memory() -> None:
    """glibc reuses blocks up to the size of the largest that was freed, as it would after any large array."""
    np.empty(_LARGEST_REUSED, np.uint8)


def share_one_heap() -> None:
    """For a server, before it starts threads: each would otherwise keep freed messages of its own."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    reuse_message_memory()
