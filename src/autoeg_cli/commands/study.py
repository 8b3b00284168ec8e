from pathlib import Path
from typing import Annotated

import typer


def study(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A TOML file of tasks, arms and seeds.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The study's folder (FILE without .toml).", show_default=False),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs at a time (one a core).", show_default=False)
    ] = None,
    report_only: Annotated[
        bool, typer.Option("--report-only", help="Train nothing: report on the runs that have finished.")
    ] = False,
) -> None:
    """Train a grid of tasks, arms and seeds, and write its tables and plots."""
    import functools
    import os
    import sys

    from autoeg.serving import stop_on_signals
    from autoeg_cli.settings.keys import in_home
    from autoeg_cli.study.conduct import conduct

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    out = in_home(out) if out else file.with_name(file.stem if file.suffix else f"{file.name}-study")
    # An arm's name that the terminal cannot show must not end the study.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    stop = stop_on_signals()
    conduct(file, out, 0 if report_only else jobs or cores, functools.partial(print, flush=True), stop)
    if stop.is_set():
        print("Stopped. To resume, run the same command.")
        raise typer.Exit(130)
