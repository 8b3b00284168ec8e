"""The replay service over gRPC, with health checks and reflection."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from autoeg.client.transport import ERROR_KEY, KEEPALIVE, SERVICE
from autoeg.errors import Error, InvalidInput, Unauthorized, Unavailable
from autoeg.limits import MAX_REQUEST_BYTES
from autoeg.serving import Listen
from autoeg_replay.service import ReplayService

log = logging.getLogger(__name__)

# Each open stream holds a thread. Threads start only when needed, and streams never get them all.
MAX_WRITE_STREAMS = 2048
_THREADS = 2 * MAX_WRITE_STREAMS
_OPTIONS = [
    *KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
]
_WITHOUT_TOKEN = f"/{health.SERVICE_NAME}/"


def _abort(context: grpc.ServicerContext, error: Error) -> None:
    context.set_trailing_metadata(((ERROR_KEY, error.code),))
    # gRPC drops a status above 8 KiB, and escaping can triple each byte.
    context.abort(grpc.StatusCode[error.grpc_status], str(error).encode()[:2000].decode(errors="ignore"))


class _Method:
    def __init__(self, service: ReplayService, descriptor: Any) -> None:
        self._service, self._name = service, descriptor.name
        self._parse = GetMessageClass(descriptor.input_type).FromString
        self._streams = threading.Semaphore(MAX_WRITE_STREAMS)

    def unary(self, data: bytes, context: grpc.ServicerContext) -> bytes | None:
        try:
            response = self._service.call(self._name, self._parse(data))
            return response if isinstance(response, bytes) else response.SerializeToString()
        except DecodeError:
            failure: Error = InvalidInput(f"the message is no {self._name} request")
        except Error as error:
            failure = error
        except Exception as error:
            log.exception("%s failed", self._name)
            failure = Error(f"replay failed with {type(error).__name__}; its log has the details")
        _abort(context, failure)
        return None

    def stream(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes | None]:
        if not self._streams.acquire(blocking=False):
            _abort(context, Unavailable(f"replay is at its limit of {MAX_WRITE_STREAMS:,} open writers"))
        context.add_callback(self._streams.release) or self._streams.release()  # type: ignore[func-returns-value]
        return (self.unary(data, context) for data in requests)


class _TokenCheck(grpc.ServerInterceptor):
    def __init__(self, listen: Listen) -> None:
        self._listen = listen
        refusal = Unauthorized("replay wants a token: pass token=, or set AUTOEG_TOKEN")
        self._refuse: Any = grpc.stream_stream_rpc_method_handler(lambda _, context: _abort(context, refusal))

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        header = dict(handler_call_details.invocation_metadata).get("authorization")
        admitted = handler_call_details.method.startswith(_WITHOUT_TOKEN) or self._listen.admits(header)
        return continuation(handler_call_details) if admitted else self._refuse


class _Health(health_pb2_grpc.HealthServicer):
    """Asks the tables at each Check. Nothing announces a change, so it has no Watch."""

    def __init__(self, service: ReplayService) -> None:
        self._tables = service.tables

    def Check(self, request: Any, context: Any) -> Any:
        answer = health_pb2.HealthCheckResponse
        if request.service not in ("", SERVICE.full_name):
            context.abort(grpc.StatusCode.NOT_FOUND, f"this server has only {SERVICE.full_name}")
        return answer(status=answer.NOT_SERVING if self._tables.problem() else answer.SERVING)

    def Watch(self, request: Any, context: Any) -> Any:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "call Check")


@contextmanager
def serve_grpc(service: ReplayService, listen: Listen, port: int) -> Iterator[int]:
    """Yields the port that it bound."""
    pool = ThreadPoolExecutor(_THREADS, "autoeg-grpc")
    server = grpc.server(pool, interceptors=[_TokenCheck(listen)] if listen.token else [], options=_OPTIONS)
    handlers: dict[str, Any] = {}
    for descriptor in SERVICE.methods:
        method = _Method(service, descriptor)
        handlers[descriptor.name] = (
            grpc.stream_stream_rpc_method_handler(method.stream)
            if descriptor.client_streaming
            else grpc.unary_unary_rpc_method_handler(method.unary)
        )
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)])
    health_pb2_grpc.add_HealthServicer_to_server(_Health(service), server)
    reflection.enable_server_reflection(
        [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    bound = _bind(server, listen, port)
    server.start()
    try:
        yield bound
    finally:
        server.stop(grace=0.2).wait()
        pool.shutdown(wait=False)


def _bind(server: grpc.Server, listen: Listen, port: int) -> int:
    address = listen.bind_address(port)
    try:
        if listen.tls_cert and listen.tls_key:
            pair = listen.tls_key.read_bytes(), listen.tls_cert.read_bytes()
            return server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        return server.add_insecure_port(address)
    except RuntimeError:
        raise Unavailable(
            f"cannot listen on {address}: the port is busy. Choose another with --port."
        ) from None
