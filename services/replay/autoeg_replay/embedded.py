"""The public client, calling a replay service in its own process. Lockstep runs use it."""

import threading
from typing import Any

from autoeg.client.connection import Client
from autoeg.journal import open_store
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.service import ReplayService
from autoeg_replay.tables import Tables


def connect(store: str = ":memory:", timeout: float = 30.0) -> Client:
    """Closing the client closes the store."""
    tables = Tables(open_store(store, "replay"))
    try:
        tables.load()
    except BaseException:
        tables.close()
        raise
    return Client(Direct(ReplayService(tables)), timeout)


class Direct:
    """A transport that calls the service itself."""

    def __init__(self, service: ReplayService) -> None:
        self._service = service

    def call(self, method: str, request: Any, timeout: float) -> Any:
        response = self._service.call(method, request)
        return pb.SampleResponse.FromString(response) if isinstance(response, bytes) else response

    def write_stream(self) -> "_DirectWrites":
        return _DirectWrites(self._service)

    def close(self) -> None:
        self._service.tables.close()


class _DirectWrites:
    def __init__(self, service: ReplayService) -> None:
        self._service = service
        self.on_its_way = threading.Event()

    def send(self, request: pb.WriteRequest) -> pb.WriteResponse:
        self.on_its_way.set()
        response: pb.WriteResponse = self._service.call("Write", request)
        return response

    def close(self) -> None:
        """There is no connection to end."""
