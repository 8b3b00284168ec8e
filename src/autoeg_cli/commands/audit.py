from pathlib import Path
from typing import Annotated

import typer


def audit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    episodes: Annotated[
        int, typer.Option(min=2, max=10_000, metavar="N", help="How many episodes to play and graft.")
    ] = 40,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The seed of their first states and noise.")
    ] = 0,
) -> None:
    """Play grafts in the simulator, to see which epsilon keeps their promised returns."""
    from autoeg.errors import NotFound
    from autoeg_cli.faults import require_train_extra

    require_train_extra("matplotlib")
    from autoeg.files import replace_file
    from autoeg_cli.audit import report, trials
    from autoeg_cli.training.folder import RunFolder
    from autoeg_learner.evaluation import saved_policy

    run = RunFolder(folder)
    settings = run.settings()
    tried = trials.audit(settings, saved_policy(folder), episodes, seed)
    if not tried:
        raise NotFound(f"{episodes} episodes gave no graft at any epsilon. Give more --episodes.")
    window = settings.learner.n_step
    replace_file(run.audit_plot, report.plot_png(tried, f"Grafts on {settings.task}", window))
    print(report.table(tried, window), f"Plot: {run.audit_plot}", sep="\n")
