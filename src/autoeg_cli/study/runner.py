"""Train a study's unfinished runs, one on each core."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from threading import Event

from autoeg import envs
from autoeg.errors import Conflict, Error
from autoeg_cli.faults import explain
from autoeg_cli.study import worker
from autoeg_cli.study.grid import Run
from autoeg_cli.study.results import Result, first_difference
from autoeg_cli.training.plan import check_can_start

_POLL_SECONDS = 0.2


def check_can_train(runs: list[Run], finished: list[tuple[Run, Result]]) -> None:
    """Find out now, and not hours in, whether each task and arm can start, and can join the finished runs."""
    for run in {(run.task, run.arm): run for run in runs}.values():
        settings = worker.settings_of(run)
        check_can_start(settings)
        for options in run.retests.values():
            envs.make(worker.retest_task(settings, options)).close()
    for run, result in {(run.task, run.arm): (run, result) for run, result in finished}.values():
        now = worker.settings_in_effect(worker.settings_of(run))
        if change := first_difference(result.ran_with, now, [key for key in now if key in result.ran_with]):
            raise Conflict(
                f"{run.task}, {run.arm}: a default changed since it ran: {change}. "
                "Set the old value in the study's file, or choose another --out."
            )


def train_all(runs: list[Run], out: Path, jobs: int, say: Callable[[str], None], stop: Event) -> int:
    """Returns how many runs failed. One that fails does not hold up the others."""
    (out / "runs").mkdir(parents=True, exist_ok=True)
    (out / "runs" / ".gitignore").write_text("*\n")
    context = multiprocessing.get_context("spawn")
    lifeline, hold = context.Pipe(duplex=False)
    failures = ended = 0
    with (
        lifeline,
        ProcessPoolExecutor(min(jobs, len(runs)), context, worker.start, (lifeline,)) as pool,
        hold,
    ):
        pending = {pool.submit(worker.train_one, run, out): run for run in runs}
        while pending and not stop.is_set():
            for future in wait(pending, _POLL_SECONDS, FIRST_COMPLETED).done:
                run = pending.pop(future)
                ended += 1
                try:
                    outcome = _outcome(future.result())
                except BrokenProcessPool:
                    if stop.wait(_POLL_SECONDS):
                        break  # The same signal reached the workers.
                    raise Error(
                        "a worker was killed, perhaps for lack of memory. "
                        "To resume, run the same command, with fewer --jobs if so."
                    ) from None
                except Exception as error:
                    failures += 1
                    outcome = f"failed: {explain(error) or repr(error)}"
                say(f"[{ended}/{len(runs)}] {run}: {outcome}")
    return failures


def _outcome(result: Result | None) -> str:
    if result is None:
        return "stopped"
    success = result.final.success_rate
    return f"return {result.final.mean_return:,.1f}" + ("" if success is None else f", success {success:.0%}")
