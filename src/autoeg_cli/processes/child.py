"""The child's side: `python -m autoeg_cli.processes.child SERVICE`.

The parent sends the settings as one line of JSON on standard input, so no secret shows in a process list,
and then holds that pipe open. However the parent ends, the pipe closes and the child follows. The child
answers on standard output, with lines of JSON: its addresses, and the fault that ended it.
"""

import gc
import json
import os
import queue
import signal
import sys
import threading
from importlib import import_module


def _follow_parent(orders: "queue.SimpleQueue[bytes]") -> None:
    with open(0, "rb", buffering=0, closefd=False) as pipe:
        orders.put(pipe.readline())
        pipe.read()
    # Every service survives a crash, and nobody is left to order a gentler stop.
    os._exit(1)


def main(service: str) -> int:
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_follow_parent, args=(orders,), daemon=True).start()
    # Whatever a task prints goes to the log, not to the parent.
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    from autoeg_cli.faults import explain
    from autoeg_cli.services import run_service
    from autoeg_cli.settings.model import Settings

    def report(**message: object) -> None:
        print(json.dumps(message), file=reports)

    try:
        # The slow imports overlap the start of the servers, whose addresses come with the settings.
        import_module(f"autoeg_{service}.{'server' if service in ('replay', 'tutor') else 'service'}")
        gc.freeze()  # Walking torch's modules would cost each full collection, and the exit, half a second.
        settings = Settings.model_validate(json.loads(orders.get()))
        finished = run_service(service, settings, lambda addresses: report(addresses=addresses))
    except Exception as error:
        line = explain(error)
        report(fault=line or " ".join(f"{type(error).__name__}: {error}".split()))
        if line is None:
            raise
        return 1
    return 0 if finished else 128 + signal.SIGTERM


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
