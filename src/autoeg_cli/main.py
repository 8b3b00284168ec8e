"""The `autoeg` command. A new command is a module in `commands` and a line here."""

import gc
import os
import sys
from typing import Annotated

import typer

from autoeg_cli.commands import (
    actor,
    audit,
    datasets,
    evaluate,
    grafter,
    learner,
    replay,
    serve,
    status,
    study,
    train,
    tutor,
)
from autoeg_cli.faults import explain

app = typer.Typer(
    help="A fast, crash-safe experience-replay service for off-policy reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(train.train)
app.command("eval")(evaluate.evaluate)
app.command()(audit.audit)
app.command()(study.study)
app.command()(status.status)
app.command("import")(datasets.import_)
app.command()(datasets.export)
app.command()(serve.serve)
app.command()(replay.replay)
app.command()(actor.actor)
app.command()(grafter.grafter)
app.command()(tutor.tutor)
app.command()(learner.learner)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"autoeg {version('autoeg')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Services share the cores, and their matrices are too small to gain from threads. Children inherit this.
    for variable in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # gRPC's core would log, in its own words, the faults that we already explain.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        app(prog_name="autoeg")
    except Exception as error:
        line = explain(error)
        if line is None:
            raise
        sys.exit(f"autoeg: {line}")
    finally:
        gc.freeze()  # Or the exit spends most of a second collecting torch's modules.
