"""One training run, from the user's settings to its summary."""

import shlex
from collections.abc import Mapping
from threading import Event
from typing import Any

from autoeg_cli.settings.sources import Source, from_values
from autoeg_cli.training.display import Display
from autoeg_cli.training.folder import RunFolder, Summary
from autoeg_cli.training.plan import (
    check_can_start,
    own_location,
    settings_for,
    settings_for_new_run,
    with_task_of_folder,
)


def train(values: Mapping[str, Any], stop: Event | None = None) -> Summary | None:
    """`autoeg train` as a silent function of settings, nested or dotted. It reads no AUTOEG_* variable."""
    return train_run(from_values(values, "train"), Display(), stop or Event())


def train_run(given: Source, display: Display, stop: Event) -> Summary | None:
    """Start, resume or extend a run. None if `stop` ended it early."""
    given = with_task_of_folder(given)
    settings = settings_for_new_run(given)
    check_can_start(settings)
    folder = RunFolder(settings.out) if settings.out else RunFolder.fresh(settings.required_task())
    with folder.claim() as lock:
        settings = settings_for(folder, given)
        summary = folder.summary()
        if summary and summary.steps >= (settings.steps or 0):
            display.say(f"{folder.path} has already finished. To train on, give more --steps.")
            display.say(_outcome(summary))
            return summary

        location = own_location(settings, folder)
        if settings.lockstep:
            from autoeg_cli.training.lockstep import train_in_lockstep

            summary = train_in_lockstep(settings, location, folder, display, stop)
        else:
            from autoeg_cli.training.stack import train_as_processes

            summary = train_as_processes(settings, location, folder, lock, display, stop)

        from autoeg_cli.training.plot import plot_learning_curve

        plot_learning_curve(folder, f"{settings.task}, recipe {settings.recipe}, seed {settings.seed}")
        if summary:
            folder.save_summary(summary)
            display.say(f"{_outcome(summary)} Learning curve: {folder.plot}")
        else:
            display.say(f"Stopped. {_how_to_resume(folder, given)}")
        return summary


def _how_to_resume(folder: RunFolder, given: Source) -> str:
    command = f"autoeg train --out {shlex.quote(str(folder.path))}"
    if not folder.saved():
        return "The run had not begun."
    return f"To resume, {'add the same --store to' if 'store' in given else 'run'}: {command}"


def _outcome(summary: Summary) -> str:
    parts = [f"evaluation return {summary.eval_return:,.1f}"]
    if summary.shaped_return is not None:
        parts.append(f"shaped return {summary.shaped_return:,.1f}")
    if summary.success_rate is not None:
        parts.append(f"success {summary.success_rate:.0%}")
    if summary.epsilon is not None:
        parts.append(f"{summary.grafts:,} grafts")
    return f"Finished {summary.steps:,} steps: {', '.join(parts)}."
