import typer

from autoeg_cli.flags import LISTEN, PORTS, Flags, takes


@takes("task", "recipe", "steps", "seed", "out", "actors", "store", "lockstep", *PORTS, *LISTEN, "tls_ca")
def train(flags: Flags) -> None:
    """Train an agent with all the services, in a run folder."""
    from autoeg.serving import stop_on_signals
    from autoeg_cli.settings.load import gather
    from autoeg_cli.training.display import open_display
    from autoeg_cli.training.run import train_run

    stop = stop_on_signals()
    with open_display() as display:
        summary = train_run(gather(flags), display, stop)
    if summary is None:
        raise typer.Exit(130)
