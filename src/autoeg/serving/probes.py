"""Probes and metrics, for a service that has no API of its own."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from prometheus_client import CollectorRegistry

from autoeg.serving.listen import Listen


def serve_probes(
    service: str,
    listen: Listen | None,
    port: int | None,
    problem: Callable[[], str | None],
    registry: CollectorRegistry | None = None,
) -> AbstractContextManager[object]:
    """With no port, it serves nothing, and the service starts without loading FastAPI."""
    if port is None:
        return nullcontext()
    from autoeg.serving.app import create_app
    from autoeg.serving.http import serve_http

    listen = listen or Listen()
    return serve_http(create_app(service, listen, problem, registry), listen, port)
