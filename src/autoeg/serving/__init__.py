"""The shell that every service shares: where it listens, who may call it, its probes and its shutdown."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autoeg.serving.listen import Listen
from autoeg.serving.signals import stop_on_signals

if TYPE_CHECKING:
    from autoeg.serving.app import create_app
    from autoeg.serving.http import HttpServer, serve_http

__all__ = ["HttpServer", "Listen", "create_app", "serve_http", "stop_on_signals"]

# Settings import Listen, and should not wait for FastAPI and uvicorn.
_LAZY = {"create_app": "app", "serve_http": "http", "HttpServer": "http"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
