"""The flags that stand for settings, declared once. Each is named after its setting."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Flags = Mapping[str, Any]


def flag(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[kind | None, typer.Option(name, metavar=metavar, help=text, show_default=False)]


_FLAGS = {
    "task": Annotated[
        str | None,
        typer.Argument(metavar="TASK", help="A Gymnasium id, such as Hopper-v5.", show_default=False),
    ],
    "folder": Annotated[Path | None, typer.Argument(metavar="DIR", help="A run folder.", show_default=False)],
    "recipe": flag(str, "--recipe", "NAME", "Named settings: default, ddpg, eg, autoeg, td3, td3-her."),
    # Text, so that 1e6 means what it does in a file.
    "steps": flag(str, "--steps", "N", "Stop when the table has taken this many steps: 50000, or 5e4."),
    "seed": flag(int, "--seed", "N", "The seed of every random choice (0)."),
    "out": flag(Path, "--out", "DIR", "The run folder. Name it again to resume."),
    "actors": flag(int, "--actors", "N", "How many actor processes to start (1)."),
    "lockstep": flag(bool, "--lockstep", None, "Run in one process, which repeats bit for bit."),
    "store": flag(str, "--store", "URL|PATH", "Where journals live: a Redis URL, or a folder for SQLite."),
    "port": flag(int, "--port", "N", "Replay's gRPC port; 0 takes a free one."),
    "http_port": flag(int, "--http-port", "N", "Replay's HTTP port; 0 takes a free one."),
    "tutor_port": flag(int, "--tutor-port", "N", "The tutor's HTTP port; 0 takes a free one."),
    "health_port": flag(int, "--health-port", "N", "Serve /healthz, /readyz and /metrics on this port."),
    "replay": flag(str, "--replay", "HOST:PORT", "Replay's gRPC address (127.0.0.1:7400)."),
    "tutor_url": flag(str, "--tutor-url", "URL", "The tutor's address (http://127.0.0.1:7402), or none."),
    "table_name": flag(str, "--table", "NAME", "The table's name, if not the task's."),
    "shard": flag(str, "--shard", "NAME", "Tells apart the grafters that report to one tutor."),
    "host": flag(str, "--host", "ADDRESS", "The address to bind. Beyond loopback, set AUTOEG_TOKEN."),
    "insecure": flag(bool, "--insecure", None, "Allow a bind beyond loopback with no token."),
    "allowed_hosts": flag(list[str], "--allowed-host", "NAME", "Another name that HTTP callers may use."),
    "tls_cert": flag(Path, "--tls-cert", "FILE", "Serve TLS with this PEM certificate chain."),
    "tls_key": flag(Path, "--tls-key", "FILE", "The certificate's PEM private key."),
    "tls_ca": flag(Path, "--tls-ca", "FILE", "Call other services over TLS, trusting this PEM file."),
    "config": flag(Path, "--config", "FILE", "A TOML file of settings."),
    "set": flag(list[str], "--set", "KEY=VALUE", "Any setting, such as learner.batch_size=128."),
}

LISTEN = ("host", "insecure", "allowed_hosts", "tls_cert", "tls_key")
PORTS = ("port", "http_port", "tutor_port")


def takes(*names: str, **own: Any) -> Callable[[Callable[[Flags], None]], Callable[..., None]]:
    """Give a command these flags, with --config and --set. It receives those that the user passed.

    `own` declares flags of this command alone, which are no settings.
    """
    annotations = own | {name: _FLAGS[name] for name in (*names, "config", "set")}

    def decorate(command: Callable[[Flags], None]) -> Callable[..., None]:
        def with_flags(**flags: Any) -> None:
            command(
                {name: value for name, value in flags.items() if value is not None and value is not False}
            )

        parameters = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in annotations.items()
        ]
        with_flags.__name__, with_flags.__doc__ = command.__name__, command.__doc__
        with_flags.__annotations__ = annotations
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        return with_flags

    return decorate
