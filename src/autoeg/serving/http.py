"""Run an app on a background thread, so that the service keeps the main one."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from autoeg.errors import InvalidInput, Unavailable
from autoeg.serving.listen import Listen


@dataclass(frozen=True)
class HttpServer:
    port: int
    url: str


@contextmanager
def serve_http(app: ASGIApp, listen: Listen, port: int) -> Iterator[HttpServer]:
    """Serve `app` inside the block. Port 0 takes a free one."""
    server = uvicorn.Server(_configure(app, listen))
    with _bind(listen, port) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise Unavailable(f"the HTTP server on {listen.bind_address(port)} failed to start")
                time.sleep(0.005)
            yield HttpServer(port, f"{'https' if listen.tls_cert else 'http'}://{listen.local_address(port)}")
        finally:
            server.should_exit = True
            thread.join()


def _configure(app: ASGIApp, listen: Listen) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ssl_certfile=listen.tls_cert,
        ssl_keyfile=listen.tls_key,
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=1,  # long polls must not hold up a SIGTERM
    )
    try:
        config.load()
    except OSError as error:
        raise InvalidInput(
            f"{listen.tls_cert} and {listen.tls_key} are not a PEM certificate and its key: {error}"
        ) from None
    return config


def _bind(listen: Listen, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        listener = socket.create_server((listen.host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise Unavailable(
            f"cannot listen on {listen.bind_address(port)}: {reason.lower()}. Choose another port or host."
        ) from None
    # Connections inherit this. asyncio leaves it off on such a socket, which costs 40 ms a reply.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
