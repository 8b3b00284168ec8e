"""An audit's table, verdict and plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from autoeg_cli.audit.trials import EPSILONS, Trial
from autoeg_cli.figures import finished_png

_HONEST = 0.1
_FEWEST_GRAFTS = 5


@dataclass(frozen=True)
class Band:
    """The grafts whose seam error is from `low` to `high`. Misses are shares of what they promised."""

    low: float
    high: float
    grafts: int
    window_miss: float
    tail_miss: float


def _misses(trials: Sequence[Trial]) -> tuple[float, float]:
    """Sizes are summed, so that a graft that pays too much does not hide one that pays too little."""
    promised = np.array([(trial.promised_window, trial.promised_tail) for trial in trials])
    real = np.array([(trial.real_window, trial.real_tail) for trial in trials])
    window, tail = np.abs(real - promised).sum(0) / np.maximum(np.abs(promised).sum(0), 1e-12)
    return window, tail


def _bands_of(trials: Sequence[Trial]) -> list[Band]:
    bands = []
    for low, high in pairwise((-1, *EPSILONS)):
        if inside := [trial for trial in trials if low < trial.seam_error <= high]:
            bands.append(Band(max(low, 0), high, len(inside), *_misses(inside)))
    return bands


def table(trials: Sequence[Trial], window: int) -> str:
    bands, steps = _bands_of(trials), f"next {window} step{'s' * (window != 1)}"
    lines = [
        f"| Seam error | Grafts | Miss over the {steps} | Miss over the whole tail |",
        "| --- " * 4 + "|",
    ]
    for band in bands:
        misses = f"{band.window_miss:.0%} | {band.tail_miss:.0%}"
        grafts = f"{band.grafts}{' (too few to judge)' * (band.grafts < _FEWEST_GRAFTS)}"
        lines.append(f"| {band.low:g} to {band.high:g} | {grafts} | {misses} |")
    if not (judged := [band for band in bands if band.grafts >= _FEWEST_GRAFTS]):
        return "\n".join([*lines, "", "These are too few grafts to judge by. Give more --episodes."])
    lines.append("")
    for span, promises, misses_of_bands in (
        (steps, [trial.promised_window for trial in trials], [band.window_miss for band in judged]),
        ("whole tail", [trial.promised_tail for trial in trials], [band.tail_miss for band in judged]),
    ):
        honest = len(list(takewhile(lambda miss: miss <= _HONEST, misses_of_bands)))
        if not honest:
            verdict = f"the promise misses by over {_HONEST:.0%} even at epsilon {judged[0].high:g}"
        elif Counter(promises).most_common(1)[0][1] > len(promises) / 2:
            verdict = "most grafts promise the same return, so these rewards cannot judge a seam"
        else:
            verdict = f"the promise holds within {_HONEST:.0%} up to epsilon {judged[honest - 1].high:g}"
        lines.append(f"Over the {span}, {verdict}.")
    return "\n".join(lines)


def plot_png(trials: Sequence[Trial], title: str, window: int) -> bytes:
    figure = Figure(figsize=(10, 4), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False)
    errors = [trial.seam_error for trial in trials]
    spans = {
        f"The next {window} step{'s' * (window != 1)}": [(t.promised_window, t.real_window) for t in trials],
        "The whole tail": [(t.promised_tail, t.real_tail) for t in trials],
    }
    for axes, (span, returns) in zip(figure.subplots(1, 2), spans.items(), strict=True):
        promised, real = np.transpose(returns)
        axes.plot(errors, (real - promised) / max(np.abs(promised).mean(), 1e-12), ".", alpha=0.5)
        axes.axhspan(-_HONEST, _HONEST, color="C2", alpha=0.12, linewidth=0)
        axes.set(title=span, xlabel="seam error", ylabel="real less promised, over the mean promise")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return finished_png(figure)
