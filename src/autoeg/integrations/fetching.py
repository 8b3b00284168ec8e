"""A stream of batches, from this process or from a fresh interpreter.

A forked child cannot use gRPC safely, even over a new connection: it inherits the parent's half-done calls,
and now and then crashes. So it starts an interpreter of its own, and reads the batches from a pipe.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import islice
from multiprocessing.context import set_spawning_popen
from typing import Any

import cloudpickle

from autoeg.client.table import Table
from autoeg.errors import Error


@dataclass
class Order:
    table: Table
    batch_size: int
    count: int | None
    options: dict[str, Any]


def fetch(order: Order) -> Iterator[dict[str, Any]]:
    """Each batch as a dict of its fields."""
    with order.table.batches(order.batch_size, **order.options) as stream:
        for batch in islice(stream, order.count):
            values = {field.name: getattr(batch, field.name) for field in fields(batch)}
            yield {name: value for name, value in values.items() if value is not None}


def fetch_apart(order: Order) -> Iterator[dict[str, Any]]:
    """As fetch(), making no gRPC call in this process."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(pickle.dumps(sys.path) + _pickled_for(child, order))
            child.stdin.flush()
            while (answer := pickle.load(child.stdout)) is not None:
                if isinstance(answer, Error):
                    raise answer
                yield answer
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise Error(f"the process that fetches batches ended with status {child.wait()}") from None
        finally:
            child.kill()


def _pickled_for(child: Any, order: Order) -> bytes:
    # A table brings its token only while a child is being started. cloudpickle carries a compute_reward.
    set_spawning_popen(child)
    try:
        return bytes(cloudpickle.dumps(order))
    finally:
        set_spawning_popen(None)


def serve() -> None:
    """The child's side of fetch_apart(). It ends with its parent, at its next write."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # What a user's compute_reward prints must stay out of the pipe.
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        sys.path[:] = pickle.load(sys.stdin.buffer)
        ending = None
        try:
            for batch in fetch(pickle.load(sys.stdin.buffer)):
                pickle.dump(batch, pipe, pickle.HIGHEST_PROTOCOL)
                pipe.flush()
        except Error as error:
            ending = error
        pickle.dump(ending, pipe)
