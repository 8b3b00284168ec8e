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
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A task option, such as task_options.tolerance=0.07."
        ),
    ] = None,
    video: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Record the episodes: .mp4 or .webm.", show_default=False),
    ] = None,
) -> None:
    """Play a run's latest policy without noise, and print its return."""
    from autoeg import envs
    from autoeg.errors import InvalidInput
    from autoeg_cli.faults import require_train_extra
    from autoeg_cli.settings.keys import TASK_OPTION, in_home
    from autoeg_cli.settings.load import resolve
    from autoeg_cli.settings.sources import from_assignments
    from autoeg_cli.training.folder import RunFolder
    from autoeg_learner import evaluation, records

    changes = from_assignments(options or ())
    if others := [key for key in changes if not key.startswith(TASK_OPTION)]:
        raise InvalidInput(
            f"--set: {others[0]} has no effect on an evaluation, which takes only task_options"
        )
    if not task and (folder / records.POLICY).is_file() and not RunFolder(folder).saved():
        raise InvalidInput(f"{folder} holds a policy, but does not name its task: give --task")
    trained = envs.Task(id=task) if task else RunFolder(folder).settings().chosen_task()
    chosen = envs.Task(id=trained.id, options=trained.options | resolve(changes).task_options)
    policy = evaluation.saved_policy(folder)
    if video:
        video = in_home(video)
        require_train_extra("av")
        from autoeg.envs.video import filming
    with filming(chosen, video) if video else envs.make(chosen) as env:
        result = evaluation.evaluate(policy, env, evaluation.Trial(episodes, seed))
    success = "" if result.success_rate is None else f", success {result.success_rate:.0%}"
    shaped = "" if result.shaped_return is None else f", shaped return {result.shaped_return:.2f}"
    print(
        f"{chosen}, {episodes} episode{'s' * (episodes != 1)}: mean return {result.mean_return:.1f} "
        f"(standard deviation {result.std_return:.1f}), mean length {result.mean_length:.0f}{success}{shaped}"
    )
    if video:
        print(f"video: {video}")
