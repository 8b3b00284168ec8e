from pathlib import Path
from typing import Annotated

import typer


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    episodes: Annotated[int, typer.Option(min=1, metavar="N", help="How many episodes to play.")] = 10,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of their first states.")] = 0,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="The task to play, if not the run's.", show_default=False)
    ] = None,
) -> None:
    """Play a run's latest policy without noise, and print its return."""
    from autoeg_cli.training.folder import RunFolder
    from autoeg_learner.evaluation import evaluate_run

    task = task or RunFolder(folder).settings().required_task()
    result = evaluate_run(folder, task, episodes=episodes, seed=seed)
    success = "" if result.success_rate is None else f", success {result.success_rate:.0%}"
    print(
        f"{task}, {episodes} episodes: mean return {result.mean_return:.1f} "
        f"(standard deviation {result.std_return:.1f}), mean length {result.mean_length:.0f}{success}"
    )
