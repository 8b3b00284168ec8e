"""What `autoeg import` and `autoeg export` do around the library's functions."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from autoeg import Client, InvalidInput, envs
from autoeg.datasets import Progress, Summary, export_dataset, import_dataset
from autoeg_cli.services import connect
from autoeg_cli.settings.load import load_settings
from autoeg_cli.settings.model import Settings

_CONNECT_SECONDS = 3


def run_import(flags: dict[str, Any]) -> None:
    path, time_limit, extras = _path(flags), flags.pop("time_limit", None), not flags.pop("no_extras", False)
    settings = load_settings(flags)
    if not (settings.table_name or settings.task):
        raise InvalidInput("name the table with --table, or its task with --task")
    name, spaces = settings.chosen_table(), None
    if settings.task:
        with envs.make(settings.chosen_task()) as env:
            spaces = env.observation_space, env.action_space
    table_settings = settings.table.model_dump(exclude_unset=True)
    with _connected(settings) as client, _progress_bar() as progress:
        summary = import_dataset(
            path,
            client,
            name,
            spaces=spaces,
            extras=extras,
            time_limit=time_limit,
            progress=progress,
            **table_settings,
        )
    print(f'Imported {_amount(summary, "episode")} into table "{name}".', *summary.notes, sep="\n")


def run_export(flags: dict[str, Any]) -> None:
    path = _path(flags)
    options = {name: flags.pop(name) for name in ("format", "grafts", "overwrite") if name in flags}
    settings = load_settings(flags)
    with _connected(settings) as client, _progress_bar() as progress:
        names = [settings.chosen_table()] if settings.table_name or settings.task else client.tables()
        if len(names) != 1:
            raise InvalidInput(f"name the table with --table: replay has {', '.join(names) or 'none'}")
        summary = export_dataset(client.table(names[0]), path, progress=progress, **options)
    amount = _amount(summary, "graft" if "grafts" in options else "episode")
    print(f"Exported {amount} to {path}.", *summary.notes, sep="\n")


def _path(flags: dict[str, Any]) -> Path:
    if "path" not in flags:
        raise InvalidInput("give a PATH: a .npz or .hdf5 file, or a Minari folder")
    return Path(flags.pop("path"))


def _connected(settings: Settings) -> Client:
    """Fails soon if replay is not there, but is patient with one that is."""
    with connect(settings, timeout=_CONNECT_SECONDS) as probe:
        probe.tables()
    # So that a polite kill tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return connect(settings)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    with bars.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


def _amount(summary: Summary, unit: str) -> str:
    return f"{summary.episodes:,} {unit}{'s' * (summary.episodes != 1)} ({summary.steps:,} steps)"
