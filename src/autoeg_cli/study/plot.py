"""A study's learning curves: a row for each task, and a line with its 95% band for each arm."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from autoeg_cli.figures import finished_png
from autoeg_cli.study.intervals import mean_of
from autoeg_cli.study.measures import Arms, Per, common_length

_BINS = 40
_PER: tuple[Per, ...] = ("step", "episode")


def curves_png(tasks: Mapping[str, Arms]) -> bytes:
    names = list(dict.fromkeys(arm for arms in tasks.values() for arm in arms))
    colours = {arm: f"C{index}" for index, arm in enumerate(names)}
    figure = Figure(figsize=(12, 0.5 + 3.3 * len(tasks)), dpi=90, layout="constrained")
    for row, (task, arms) in zip(figure.subplots(len(tasks), 3, squeeze=False), tasks.items(), strict=True):
        _draw_evaluations(row[0], arms, colours)
        for axes, per in zip(row[1:], _PER, strict=True):
            _draw_training(axes, arms, per, colours)
        for axes in row:
            axes.set_title(task.rpartition(":")[2], parse_math=False, fontsize="medium")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    lines = [Line2D([], [], color=colour) for colour in colours.values()]
    legend = figure.legend(
        lines, [f" {arm}" for arm in names], loc="outside lower center", ncols=5, frameon=False
    )
    for label in legend.get_texts():
        label.set_parse_math(False)
    return finished_png(figure)


def _draw_training(axes: Axes, arms: Arms, per: Per, colours: Mapping[str, str]) -> None:
    axes.set(xlabel=per, ylabel="return in training")
    if length := common_length(arms, per):
        edges = np.linspace(0, length, min(_BINS, common_length(arms, "episode")) + 1)
        for arm, results in arms.items():
            curves = [result.curve.mean_returns(per, edges) for result in results]
            _draw_band(axes, (edges[1:] + edges[:-1]) / 2, curves, colours[arm])


def _draw_evaluations(axes: Axes, arms: Arms, colours: Mapping[str, str]) -> None:
    judged = all(result.final.success_rate is not None for results in arms.values() for result in results)
    axes.set(xlabel="step", ylabel="success rate" if judged else "return in evaluation")
    if judged:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for arm, results in arms.items():
        steps = [each.step for each in results[0].evaluations]
        curves = [
            np.interp(
                steps,
                [each.step for each in result.evaluations],
                [(each.success_rate or 0) if judged else each.mean_return for each in result.evaluations],
            )
            for result in results
        ]
        _draw_band(axes, steps, curves, colours[arm], marker=".")


def _draw_band(axes: Axes, at: Any, curves: list[Any], colour: str, marker: str = "") -> None:
    mean, low, high = mean_of(curves)
    axes.plot(at, mean, color=colour, marker=marker)
    if low is not None and len(at) == 1:
        axes.vlines(at, low, high, color=colour, alpha=0.3, linewidth=3)
    elif low is not None:
        axes.fill_between(at, low, high, color=colour, alpha=0.2, linewidth=0)
