"""Connecting, and opening tables."""

import atexit
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from autoeg.client.session import Session
from autoeg.client.table import Table
from autoeg.client.transport import GrpcTransport, Transport
from autoeg.errors import InvalidInput
from autoeg.limits import check_name
from autoeg.options import TableSettings
from autoeg.schema import Schema, Space
from autoeg.v1 import replay_pb2 as pb


def connect(
    address: str = "localhost:7400",
    *,
    timeout: float = 30.0,
    token: str | None = None,
    tls_ca: str | Path | None = None,
) -> "Client":
    """A client of the replay service. Its calls reconnect by themselves for up to `timeout` seconds.

    `token` defaults to AUTOEG_TOKEN. `tls_ca`, a PEM file of trusted certificates, turns TLS on.
    """
    return Client(GrpcTransport(address, token or os.environ.get("AUTOEG_TOKEN"), tls_ca), timeout)


class Client:
    """Safe to share between threads, but not across a fork."""

    def __init__(self, transport: Transport, timeout: float = 30.0) -> None:
        self._session = Session(transport, timeout)
        self._process = os.getpid()
        # A program that forgets to close still delivers its last steps.
        atexit.register(self.close)

    def table(
        self,
        name: str,
        observation_space: Space | None = None,
        action_space: Space | None = None,
        *,
        extras: Mapping[str, Space] | None = None,
        reward_dtype: str = "float32",
        **settings: Any,
    ) -> Table:
        """With spaces, creates the table or opens it; without, opens it. `settings` are TableSettings."""
        request = pb.OpenTableRequest(table=pb.TableRef(name=check_name("the table name", name)))
        if observation_space is not None and action_space is not None:
            request.schema.CopyFrom(Schema(observation_space, action_space, extras, reward_dtype).proto)
        elif observation_space is not None or action_space is not None or extras is not None:
            raise InvalidInput(f'table "{name}": give both observation_space and action_space, or no spaces')
        request.settings_json = json.dumps(TableSettings.parse(f'table "{name}"', settings).given())
        return Table(self._session, self._session.call("OpenTable", request).spec)

    def tables(self) -> list[str]:
        return list(self._session.call("ListTables", pb.ListTablesRequest()).names)

    def close(self) -> None:
        """Delivers what its writers still hold, then disconnects."""
        session = self._session
        if session.closed.is_set() or os.getpid() != self._process:
            return
        atexit.unregister(self.close)
        with ExitStack() as stack:
            stack.callback(session.transport.close)
            stack.callback(session.closed.set)
            for close in [*session.before_close, *(writer.close for writer in list(session.writers))]:
                stack.callback(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
