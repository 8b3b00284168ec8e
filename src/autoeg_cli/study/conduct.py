"""A study from its file to its report."""

from collections.abc import Callable
from pathlib import Path
from threading import Event

from autoeg.errors import Error, NotFound
from autoeg.files import replace_file
from autoeg_cli.faults import require_train_extra
from autoeg_cli.study import report
from autoeg_cli.study.grid import Run, Study, read_study
from autoeg_cli.study.results import Result, load_result


def conduct(file: Path, out: Path, jobs: int, say: Callable[[str], None], stop: Event) -> None:
    """Train what is missing on `jobs` cores, or nothing with 0, and report on all that has finished."""
    require_train_extra("matplotlib")
    study = read_study(file)
    finished = finished_runs(study, out)
    places = {run.place for run, _ in finished}
    missing = [run for run in study.runs if run.place not in places]
    failures = 0
    if missing and jobs:
        from autoeg_cli.study.runner import check_can_train, train_all

        check_can_train(missing, finished)
        say(f"Training {len(missing)} of {len(study.runs)} runs in {out}, {min(jobs, len(missing))} at once")
        failures = train_all(missing, out, jobs, say, stop)
        finished = finished_runs(study, out)
    if finished:
        say(_write_report(study, finished, out))
    elif not jobs:
        raise NotFound(f"{out} holds no results of {file} yet")
    if failures:
        raise Error(f"{failures} of the runs failed, as shown above. The same command tries them again.")


def finished_runs(study: Study, out: Path) -> list[tuple[Run, Result]]:
    return [(run, result) for run in study.runs if (result := load_result(out, run))]


def _write_report(study: Study, finished: list[tuple[Run, Result]], out: Path) -> str:
    from autoeg_cli.study.plot import curves_png

    tasks = report.by_task(study, finished)
    page = report.markdown(study, tasks)
    replace_file(out / "report.md", page.encode())
    replace_file(out / "summary.csv", report.summary_csv(study, tasks).encode())
    replace_file(out / report.CURVES, curves_png(tasks))
    return f"\n{page.rpartition('![')[0]}Wrote report.md, summary.csv and {report.CURVES} in {out}"
