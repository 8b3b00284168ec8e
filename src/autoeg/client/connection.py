"""Connecting, and opening tables."""

import atexit
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

from autoeg.client.session import Session
from autoeg.client.shards.calls import MAX_SHARDS, ask_each
from autoeg.client.shards.table import ShardedTable
from autoeg.client.table import Table
from autoeg.client.transport import GrpcTransport, Transport
from autoeg.errors import InvalidInput
from autoeg.limits import check_name
from autoeg.options import TableSettings
from autoeg.schema import Schema, Space
from autoeg.v1 import replay_pb2 as pb


def connect(
    address: str | Sequence[str] = "localhost:7400",
    *,
    timeout: float = 30.0,
    token: str | None = None,
    tls_ca: str | Path | None = None,
) -> "Client":
    """A client of the replay service. Its calls reconnect by themselves for up to `timeout` seconds.

    Several addresses, in a list or joined by commas, are shards: always give them in the same order.
    `token` defaults to AUTOEG_TOKEN. `tls_ca`, a PEM file of trusted certificates, turns TLS on.
    """
    parts = address.split(",") if isinstance(address, str) else address
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise InvalidInput(f'the address is {address!r:.200}: write "HOST:PORT", with replay\'s gRPC port')
    addresses = tuple(part.strip() for part in parts)
    if not 0 < len(addresses) <= MAX_SHARDS or len(set(addresses)) < len(addresses):
        raise InvalidInput(f"the address is {address!r:.200}: give 1 to {MAX_SHARDS} different addresses")
    transports = [GrpcTransport(one, token, tls_ca) for one in addresses]
    return Client(
        transports, timeout, partial(connect, addresses, timeout=timeout, token=token, tls_ca=tls_ca)
    )


class Client:
    """Safe to share between threads, but not across a fork."""

    def __init__(
        self,
        transport: Transport | list[Any],
        timeout: float = 30.0,
        reconnect: "partial[Client] | None" = None,
    ) -> None:
        transports = transport if isinstance(transport, list) else [transport]
        self._sessions = [Session(one, timeout, reconnect) for one in transports]
        self._process = os.getpid()
        # A program that forgets to close still delivers its last steps.
        atexit.register(self.close)

    @property
    def shard_count(self) -> int:
        return len(self._sessions)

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
        elif (
            observation_space is not None
            or action_space is not None
            or extras is not None
            or reward_dtype != "float32"
        ):
            raise InvalidInput(f'table "{name}": give both observation_space and action_space, or no spaces')
        given = TableSettings.parse(f'table "{name}"', settings)
        if len(self._sessions) > 1:
            return ShardedTable.open(self._sessions, request, given)
        request.settings_json = json.dumps(given.given())
        return Table(self._sessions[0], self._sessions[0].call("OpenTable", request).spec, given.hindsight)

    def tables(self) -> list[str]:
        answers = ask_each(self._sessions, "ListTables", pb.ListTablesRequest())
        return sorted({name for answer in answers if answer for name in answer.names})

    def close(self) -> None:
        """Delivers what its writers still hold, then disconnects."""
        if self._sessions[0].closed.is_set() or os.getpid() != self._process:
            return
        atexit.unregister(self.close)
        with ExitStack() as stack:
            for session in self._sessions:
                stack.callback(session.transport.close)
                stack.callback(session.closed.set)
                for close in [*session.before_close, *(writer.close for writer in list(session.writers))]:
                    stack.callback(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
