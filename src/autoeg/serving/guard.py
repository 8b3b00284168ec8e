"""What every HTTP request must pass before a route sees it: Host, Origin, token and size."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from autoeg.errors import Unauthorized
from autoeg.serving.listen import Listen
from autoeg.serving.responses import error_response

MAX_BODY_BYTES = 4 * 2**20
_TOO_LARGE = f"the request body is over the limit of {MAX_BODY_BYTES // 2**20} MiB"
# A kubelet or a load balancer sends no token, and any Host.
_PROBES = ("/healthz", "/readyz")


class Guard:
    def __init__(self, app: ASGIApp, listen: Listen) -> None:
        self._app = app
        self._listen = listen

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _PROBES:
            await self._app(scope, receive, send)
        elif refusal := self._refusal(Headers(scope=scope)):
            await refusal(scope, receive, send)
        else:
            await self._app(scope, _limited(receive), send)

    def _refusal(self, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        name = _hostname(f"//{host}")
        if not (name and self._listen.answers_to(name)):
            return error_response(
                403,
                "foreign_host",
                f"Host {host!r} is not this service's. If it is yours, pass --allowed-host.",
            )
        origin = headers.get("origin")
        if origin is not None and not self._is_own(origin, host):
            return error_response(403, "foreign_origin", f"pages from {origin!r} may not call this service")
        if not self._listen.admits(headers.get("authorization")):
            return error_response(
                401,
                Unauthorized.code,
                "this service needs its token: as a bearer token, or as the password with any user name",
                {"WWW-Authenticate": 'Basic realm="AutoEG"'},
            )
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return error_response(413, "too_large", _TOO_LARGE)
        return None

    def _is_own(self, origin: str, host: str) -> bool:
        name = _hostname(origin)
        # Behind a proxy, the page's public name is not the Host that arrives here.
        return bool(name) and (
            origin.partition("://")[2].lower() == host.lower() or self._listen.allows(name)
        )


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _limited(receive: Receive) -> Receive:
    """A chunked body states no length, so count it as it arrives."""
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return receive_within_limit
