"""The replay service as one running thing: its store, gRPC, REST and the dashboard."""

from contextlib import ExitStack
from typing import Self

from fastapi import FastAPI
from prometheus_client import CollectorRegistry

from autoeg import heap
from autoeg.journal import open_store
from autoeg.serving import Listen
from autoeg.serving.app import create_app
from autoeg.serving.http import serve_http
from autoeg.tutor import Tutor
from autoeg_replay import rest
from autoeg_replay.dashboard import routes as dashboard
from autoeg_replay.dashboard.callers import WatchedService
from autoeg_replay.dashboard.history import Recorder
from autoeg_replay.grpc_server import serve_grpc
from autoeg_replay.metrics import ReplayMetrics
from autoeg_replay.tables import Tables
from autoeg_replay.warm_up import warm_up


class ReplayServer:
    """Serves while its block runs. Port 0 picks a free port. The dashboard shows the state of `tutor`."""

    def __init__(
        self,
        store: str,
        listen: Listen | None = None,
        port: int = 7400,
        http_port: int = 7401,
        *,
        tutor: Tutor | None = None,
    ) -> None:
        self._tutor = tutor
        self._store, self._listen = store, listen or Listen()
        self._port, self._http_port = port, http_port

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(heap.kept_for_a_server())
            tables = Tables(open_store(self._store, "replay"))
            stack.callback(tables.close)
            self.service = service = WatchedService(tables)
            recorder = Recorder(service)
            # Ports first: probes answer during a long load, and a busy port takes no table from its owner.
            self.url = stack.enter_context(
                serve_http(self._app(service, recorder), self._listen, self._http_port)
            ).url
            self.address = self._listen.local_address(
                stack.enter_context(serve_grpc(service, self._listen, self._port))
            )
            warm_up()
            tables.load()
            stack.enter_context(recorder.running())
            stack.callback(tables.close)  # Again, so that waiting calls are woken before the ports close.
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _app(self, service: WatchedService, recorder: Recorder) -> FastAPI:
        registry = CollectorRegistry()
        registry.register(ReplayMetrics(service.tables))
        app = create_app("replay", self._listen, service.tables.problem, registry)
        app.include_router(rest.routes(service))
        app.include_router(dashboard.routes(service, recorder, self._tutor))
        return app
