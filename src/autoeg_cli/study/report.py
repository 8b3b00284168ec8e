"""A study's tables: report.md to read, and summary.csv to compute with."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from statistics import fmean

from autoeg_cli.study.grid import Run, Study
from autoeg_cli.study.intervals import Estimate
from autoeg_cli.study.measures import Arms, Measure, common_length, measures_of, pooled_changes
from autoeg_cli.study.results import Result

CURVES = "curves.png"
ALL_TASKS = "All tasks"
_METHOD = (
    "Means over seeds, with 95% bootstrap intervals. Success rates and final returns are the last policy's, "
    "without noise. AUC is the mean return of the training episodes, and policy quality that of their last "
    "tenth."
)


def by_task(study: Study, finished: Iterable[tuple[Run, Result]]) -> dict[str, Arms]:
    """In the file's order, without the arms and tasks that have no result yet."""
    cells: dict[tuple[str, str], list[Result]] = {(run.task, run.arm): [] for run in study.runs}
    for run, result in finished:
        cells[run.task, run.arm].append(result)
    tasks: dict[str, dict[str, list[Result]]] = {}
    for (task, arm), results in cells.items():
        if results:
            tasks.setdefault(task, {})[arm] = results
    return dict(tasks)


def markdown(study: Study, tasks: Mapping[str, Arms]) -> str:
    planned = Counter((run.task, run.arm) for run in study.runs)
    finished = sum(len(results) for arms in tasks.values() for results in arms.values())
    lines = [f"# {_as_text(study.title)}", "", _METHOD, ""]
    if finished < len(study.runs):
        lines += [f"**Unfinished:** {finished} of {len(study.runs)} runs.", ""]
    if pooled := pooled_changes(tasks, study.baseline):
        lines += _section(ALL_TASKS, pooled[0].arms, map(_row, pooled))
    for task, arms in tasks.items():
        rows = [
            ["Seeds", *(f"{len(results)} of {planned[task, arm]}" for arm, results in arms.items())],
            ["Steps", *(f"{fmean(each.final.step for each in results):,.0f}" for results in arms.values())],
            [
                "Updates",
                *(f"{fmean(each.final.updates for each in results):,.0f}" for results in arms.values()),
            ],
            *map(_row, measures_of(arms, study.baseline)),
        ]
        lines += _section(task, arms, rows)
        steps, episodes = common_length(arms, "step"), common_length(arms, "episode")
        lines += [f"AUC covers the first {steps:,} steps, or the first {episodes:,} episodes.", ""]
    return "\n".join([*lines, f"![Learning curves]({CURVES})", ""])


def _section(title: str, arms: Collection[str], rows: Iterable[list[str]]) -> list[str]:
    table = [["", *arms], ["---"] * (len(arms) + 1), *rows]
    return [f"## {_as_text(title)}", "", *(f"| {' | '.join(map(_as_text, row))} |" for row in table), ""]


def _row(measure: Measure) -> list[str]:
    return [measure.name, *(_cell(measure, estimate) for estimate in measure.arms.values())]


def summary_csv(study: Study, tasks: Mapping[str, Arms]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["task", "arm", "seeds", "measure", "mean", "low", "high"])
    sections = [(task, [arms], measures_of(arms, study.baseline)) for task, arms in tasks.items()]
    sections.append((ALL_TASKS, list(tasks.values()), pooled_changes(tasks, study.baseline)))
    for task, sources, measures in sections:
        for measure in measures:
            for arm, estimate in measure.arms.items():
                if estimate:
                    seeds = min(len(arms[arm]) for arms in sources)
                    numbers = ["" if value is None else f"{value:.6g}" for value in estimate]
                    writer.writerow([_no_formula(task), _no_formula(arm), seeds, measure.name, *numbers])
    return text.getvalue()


def _cell(measure: Measure, estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    places = sum(abs(estimate.mean) < size for size in (100, 10, 0.1))
    style = {"share": "z.1%", "change": "+z.0%", "number": f"z,.{places}f"}[measure.style]
    text = format(estimate.mean, style)
    if estimate.low is not None:
        signed = style.replace("z", "")  # A bound of -0% still says that the interval includes 0.
        text += f" ({estimate.low:{signed}} to {estimate.high:{signed}})"
    return text.replace(".0%", "%")


def _as_text(name: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", " ".join(name.split()))


def _no_formula(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
