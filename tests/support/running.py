"""Runs an actor's or a learner's shell on a thread, with a client of its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import autoeg


@contextmanager
def running(run, settings, server, **arguments):
    """Yields the future of `run`, and stops it on leaving."""
    stop = threading.Event()
    with autoeg.connect(server.address) as client, ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(run, settings, client=client, table="slide", seed=0, stop=stop, **arguments)
        finally:
            stop.set()


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
