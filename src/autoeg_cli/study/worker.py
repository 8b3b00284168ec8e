"""A study's worker process: trains one run after another, and boils each down to its result."""

import contextlib
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from autoeg import envs
from autoeg.errors import Conflict
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.sources import from_values
from autoeg_cli.study.grid import Run
from autoeg_cli.study.results import Curve, Result, asked_of, first_difference, save_result
from autoeg_cli.training.episodes import read_rows
from autoeg_cli.training.folder import RunFolder, defining
from autoeg_cli.training.plan import settings_for_new_run
from autoeg_cli.training.run import train
from autoeg_learner.evaluation import evaluate_run
from autoeg_learner.records import read_evaluations

_stop = threading.Event()


def start(lifeline: "Connection[Any, Any]") -> None:
    """The study closes `lifeline` to stop its workers. However the study ends, they follow it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_study, args=(lifeline,), daemon=True).start()


def _follow_study(lifeline: "Connection[Any, Any]") -> None:
    with contextlib.suppress(EOFError):
        lifeline.recv_bytes()
    _stop.set()
    if study := multiprocessing.parent_process():
        study.join()
        os._exit(1)


def train_one(run: Run, out: Path) -> Result | None:
    """None if the study was stopped first."""
    folder = RunFolder(out / "runs" / run.place)
    _check_is_the_same_run(run, folder)
    summary = None if _stop.is_set() else train({**run.settings, "out": folder.path}, _stop)
    if summary is None:
        return None
    settings = folder.settings()
    episodes = settings.learner.final_eval_episodes
    result = Result(
        asked=asked_of(run),
        settings=settings_in_effect(settings),
        grafts=summary.grafts,
        curve=Curve.of(read_rows(folder.episodes)),
        evaluations=read_evaluations(folder.path),
        retests={
            name: evaluate_run(folder.path, retest_task(settings, options), episodes, run.seed)
            for name, options in run.retests.items()
        },
    )
    save_result(out, run, result)
    return result


def _check_is_the_same_run(run: Run, folder: RunFolder) -> None:
    """`train` lets a resumed run change its steps or precision. A study's result must be as it was asked."""
    if folder.saved():
        saved, asked = settings_in_effect(folder.settings()), settings_in_effect(settings_of(run))
        if change := first_difference(saved, asked, asked):
            raise Conflict(
                f"{folder.path} began with other settings: {change}. Set the old value, or delete the folder."
            )


def retest_task(settings: Settings, options: dict[str, Any]) -> envs.Task:
    return envs.Task(id=settings.required_task(), options=settings.task_options | options)


def settings_of(run: Run) -> Settings:
    return settings_for_new_run(from_values(run.settings, f"arm {run.arm!r}"))


def settings_in_effect(settings: Settings) -> dict[str, Any]:
    idle = () if settings.table.grafting else ("grafter.", "tutor.")
    values = {key: value for key, value in defining(settings).items() if not key.startswith(idle)}
    return dict(to_jsonable_python(values))
