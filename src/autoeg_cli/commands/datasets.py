from pathlib import Path
from typing import Annotated

import typer

from autoeg_cli.flags import Flags, flag, takes

_PATH = Annotated[
    Path,
    typer.Argument(metavar="PATH", help="A .npz or .hdf5 file, or a Minari folder.", show_default=False),
]


@takes(
    "table_name",
    "replay",
    "tls_ca",
    path=_PATH,
    task=flag(str, "--task", "ID", "Give the table this task's spaces and name, so that actors can join in."),
    time_limit=flag(int, "--time-limit", "N", "The most steps per episode (0: none), if the file is silent."),
    no_extras=flag(bool, "--no-extras", None, "Leave the dataset's infos out of a new table."),
)
def import_(flags: Flags) -> None:
    """Add a dataset's episodes to a table, all or none."""
    from autoeg_cli.datasets import run_import

    run_import(dict(flags))


@takes(
    "table_name",
    "replay",
    "tls_ca",
    path=_PATH,
    format=flag(str, "--format", "NAME", "npz, hdf5 or minari, if the name's ending does not say."),
    grafts=flag(bool, "--grafts", None, "Write the synthetic trajectories, with their provenance."),
    overwrite=flag(bool, "--overwrite", None, "Replace an earlier export."),
)
def export(flags: Flags) -> None:
    """Write a table's episodes, or its grafts, as a dataset."""
    from autoeg_cli.datasets import run_export

    run_export(dict(flags))
