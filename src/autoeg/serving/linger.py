"""Stay alive after the work is done, under an orchestrator that restarts whatever exits."""

import logging
from threading import Event

from autoeg.serving.app import create_app
from autoeg.serving.http import serve_http
from autoeg.serving.listen import Listen

log = logging.getLogger(__name__)


def linger(service: str, listen: Listen, port: int | None, stop: Event) -> None:
    """Answer probes until `stop` is set. The service's own metrics are gone, which tells alerts so."""
    log.info("finished, and idle until stopped")
    if port is None:
        stop.wait()
        return
    with serve_http(create_app(service, listen, lambda: None), listen, port):
        stop.wait()
