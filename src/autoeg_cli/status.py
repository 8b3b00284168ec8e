"""What `autoeg status` prints."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from autoeg_cli.services import connect, print_addresses
from autoeg_cli.settings.model import Settings
from autoeg_cli.training.folder import RunFolder
from autoeg_learner.records import read_evaluations, read_progress


def print_run(path: Path) -> None:
    folder = RunFolder(path)
    settings, summary, running = folder.settings(), folder.summary(), folder.in_use()
    state = "running" if running else "finished" if summary else "stopped"
    progress = read_progress(path)
    print(f"{settings.task}, recipe {settings.recipe}, seed {settings.seed}: {state}")
    print(f"steps: {progress.step if progress else 0:,} of {settings.steps:,}")
    for evaluation in read_evaluations(path)[-1:]:
        print(f"evaluation return: {evaluation.mean_return:.1f} at step {evaluation.step:,}")
    if running:
        print_addresses(folder.identity().addresses)


def print_tables(settings: Settings) -> None:
    with connect(settings, timeout=3) as client:
        tables = {name: client.table(name).stats() for name in client.tables()}
    if not tables:
        print(f"Replay at {settings.replay} is up, and has no tables yet.")
        return
    headings = ("steps", "episodes", "grafts", "epsilon", "rows sampled", "policy", "MB")
    listing = Table("table", *(Column(heading, justify="right") for heading in headings), box=box.SIMPLE_HEAD)
    for name, stats in tables.items():
        listing.add_row(
            name,
            *(f"{count:,}" for count in (stats.steps, stats.episodes, stats.grafts)),
            "-" if stats.epsilon is None else f"{stats.epsilon:.3f}",
            f"{stats.rows_sampled:,}",
            str(stats.policy_version),
            f"{stats.bytes / 1e6:,.1f}",
        )
    Console(markup=False, width=160).print(listing)
