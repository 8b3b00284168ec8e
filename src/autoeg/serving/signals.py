"""Turn SIGTERM and SIGINT into a request to stop."""

import signal
import threading


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and SIGINT set. Call it from the main thread."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler interrupts the main thread, which may hold the event's lock, so another thread sets it.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
