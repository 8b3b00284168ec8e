"""One attempt at a call, over gRPC. Retrying is the caller's job."""

import os
import queue
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, cast

import grpc
from google.protobuf.message_factory import GetMessageClass

from autoeg import errors, heap
from autoeg.limits import MAX_REQUEST_BYTES
from autoeg.serving.tokens import authorization
from autoeg.v1 import replay_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["ReplayService"]
ERROR_KEY = "autoeg-error"
KEEPALIVE = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_OPTIONS = [
    *KEEPALIVE,
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),
    # A restarted container comes back at another address.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class WriteStream(Protocol):
    on_its_way: threading.Event
    """Set whenever a request has left this process."""

    def send(self, request: pb.WriteRequest) -> pb.WriteResponse: ...

    def close(self) -> None: ...


class Transport(Protocol):
    def call(self, method: str, request: Any, timeout: float) -> Any: ...

    def write_stream(self) -> WriteStream: ...

    def close(self) -> None: ...


class GrpcTransport:
    def __init__(self, address: str, token: str | None, tls_ca: str | Path | None) -> None:
        # Without a port, gRPC would call 443.
        if not re.fullmatch(r"[^/]+:[0-9]+", address):
            raise errors.InvalidInput(f"the address is {address!r}: write HOST:PORT, with replay's gRPC port")
        heap.reuse_message_memory()
        self.address = address
        header = authorization(token)
        self.metadata = (("authorization", header),) if header else None
        self._process = os.getpid()
        if tls_ca is None:
            self._channel = grpc.insecure_channel(address, _OPTIONS)
        else:
            try:
                credentials = grpc.ssl_channel_credentials(Path(tls_ca).read_bytes())
            except OSError as error:
                raise errors.InvalidInput(f"cannot read tls_ca {tls_ca}: {error.strerror}") from None
            self._channel = grpc.secure_channel(address, credentials, _OPTIONS)
        self._methods: dict[str, Any] = {
            method.name: (
                self._channel.stream_stream if method.client_streaming else self._channel.unary_unary
            )(
                f"/{SERVICE.full_name}/{method.name}",
                _serialize,
                GetMessageClass(method.output_type).FromString,
            )
            for method in SERVICE.methods
        }
        # On the wire, a unary call is a stream of one message.
        self._methods["WriteOnce"] = self._channel.unary_unary(
            f"/{SERVICE.full_name}/Write", _serialize, pb.WriteResponse.FromString
        )

    def method(self, name: str) -> Any:
        if os.getpid() != self._process:
            raise errors.Error(
                "this client was made before a fork, which gRPC does not survive: spawn the child"
            )
        return self._methods[name]

    def call(self, method: str, request: Any, timeout: float | None) -> Any:
        try:
            return self.method(method)(request, timeout=timeout, metadata=self.metadata)
        except grpc.RpcError as error:
            raise self.translate(error) from None
        except ValueError as error:
            raise errors.Error(f"the client is closed: {error}") from None

    def write_stream(self) -> WriteStream:
        return _GrpcWriteStream(self)

    def close(self) -> None:
        self._channel.close()

    def translate(self, error: Any) -> errors.Error:
        details = error.details()
        if code := dict(error.trailing_metadata() or ()).get(ERROR_KEY):
            return errors.from_code(code, details)
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return errors.Error(f"{self.address} is not an AutoEG replay service")
        if "Connection refused" in details:
            details = "connection refused. Is `autoeg serve` running, with this as its gRPC port?"
        return errors.Unavailable(f"cannot reach replay at {self.address}: {details}")


def _serialize(request: Any) -> bytes:
    return request.SerializeToString()  # type: ignore[no-any-return]


def check_size(what: str, size: int, limit: int = MAX_REQUEST_BYTES) -> None:
    if size > limit:
        raise errors.InvalidInput(f"{what} takes {size:,} bytes, past the limit of {limit:,}")


def _threads_can_start() -> bool:
    """Python 3.12 starts none once a program ends. A new stream needs two, and gRPC hangs if it is denied."""
    try:
        threading.Thread(daemon=True).start()
    except RuntimeError:
        return False
    return True


class _GrpcWriteStream:
    """Reopens itself after an error. It has no deadline: keepalive notices a dead server."""

    def __init__(self, transport: GrpcTransport) -> None:
        self._transport = transport
        self._open: tuple[queue.SimpleQueue[pb.WriteRequest | None], Any] | None = None
        self.on_its_way = threading.Event()

    def _outgoing(self, requests: "queue.SimpleQueue[pb.WriteRequest | None]") -> Iterator[pb.WriteRequest]:
        while (request := requests.get()) is not None:
            yield request
            # gRPC asks for the next request once it has sent this one.
            self.on_its_way.set()

    def send(self, request: pb.WriteRequest) -> pb.WriteResponse:
        if self._open is None and not _threads_can_start():
            return cast(pb.WriteResponse, self._transport.call("WriteOnce", request, None))
        write = self._transport.method("Write")
        try:
            stream = self._open
            if stream is None:
                requests: queue.SimpleQueue[pb.WriteRequest | None] = queue.SimpleQueue()
                stream = self._open = (
                    requests,
                    write(self._outgoing(requests), metadata=self._transport.metadata),
                )
            stream[0].put(request)
            response: pb.WriteResponse = next(stream[1])
        except grpc.RpcError as error:
            self.close()
            raise self._transport.translate(error) from None
        except StopIteration:
            self.close()
            raise errors.Unavailable(f"replay at {self._transport.address} ended the stream") from None
        except ValueError as error:
            raise errors.Error(f"the client is closed: {error}") from None
        return response

    def close(self) -> None:
        stream, self._open = self._open, None
        if stream is not None:
            stream[0].put(None)
            stream[1].cancel()
