"""The FastAPI application that each service adds its routes to."""

import asyncio
from collections.abc import Callable, Mapping
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.exceptions import HTTPException

from autoeg.errors import Error, InvalidInput, Unavailable
from autoeg.serving.guard import Guard
from autoeg.serving.listen import Listen
from autoeg.serving.responses import ErrorBody, error_response


def create_app(
    service: str,
    listen: Listen,
    problem: Callable[[], str | None],
    registry: CollectorRegistry | None = None,
) -> FastAPI:
    """An app with probes, metrics, API pages and the guard. `problem` says why the service is not ready."""
    app = FastAPIOffline(
        title=f"AutoEG {service}",
        version=version("autoeg"),
        redoc_url=None,
        responses={
            "4XX": {"model": ErrorBody, "description": "The request was refused."},
            "5XX": {"model": ErrorBody, "description": "The service could not answer."},
        },
    )
    app.add_middleware(Guard, listen=listen)
    _add_error_handlers(app)
    process = CollectorRegistry()
    ProcessCollector(registry=process)
    registries = [process] if registry is None else [process, registry]

    # These run outside FastAPI's thread pool, which long polls can fill.
    @app.get("/healthz", tags=["operations"])
    async def healthz() -> dict[str, str]:
        """The process is alive."""
        return {"service": service, "status": "alive"}

    not_ready = {"model": ErrorBody, "description": "Not ready, and why."}

    @app.get("/readyz", tags=["operations"], responses={503: not_ready})
    async def readyz() -> Response:
        """The service can do its work."""
        if reason := await asyncio.to_thread(problem):
            return error_response(503, Unavailable.code, reason)
        return JSONResponse({"service": service, "status": "ready"})

    @app.get("/metrics", tags=["operations"], response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        text = await asyncio.to_thread(lambda: b"".join(map(generate_latest, registries)))
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return app


def _describe(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"the body is not JSON, at character {fault['loc'][-1]}: {fault['ctx']['error']}"
    if isinstance(fault["input"], bytes):  # What `curl -d` sends by itself.
        return "the body needs the header Content-Type: application/json"
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"


def _add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(Error)
    async def own_error(_: Request, error: Error) -> Response:
        return error_response(error.http_status, error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_request(_: Request, error: RequestValidationError) -> Response:
        faults = map(_describe, error.errors()[:5])
        return error_response(InvalidInput.http_status, InvalidInput.code, "; ".join(faults))

    @app.exception_handler(HTTPException)
    async def http_error(_: Request, error: HTTPException) -> Response:
        code = "too_large" if error.status_code == 413 else HTTPStatus(error.status_code).name.lower()
        return error_response(error.status_code, code, error.detail, error.headers)

    @app.exception_handler(Exception)
    async def fault(_: Request, error: Exception) -> Response:
        return error_response(500, "internal", f"the service failed with {type(error).__name__}; see its log")
