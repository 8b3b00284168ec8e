"""The learning curve of a run folder."""

import numpy as np
from matplotlib.figure import Figure

from autoeg.files import replace_file
from autoeg_cli.figures import finished_png
from autoeg_cli.training.episodes import read_rows
from autoeg_cli.training.folder import RunFolder
from autoeg_learner.records import read_evaluations

_MOST_DOTS = 5000


def plot_learning_curve(folder: RunFolder, title: str) -> None:
    rows, evaluations = read_rows(folder.episodes), read_evaluations(folder.path)
    figure = Figure(figsize=(8, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    if rows:
        steps = np.array([row.step for row in rows])
        returns = np.array([row.total_reward for row in rows])
        stride = len(rows) // _MOST_DOTS + 1
        axes.plot(
            steps[::stride], returns[::stride], ".", color="C0", alpha=0.25, markersize=4, label="episodes"
        )
        window = min(len(rows), max(10, len(rows) // 100))
        means = np.convolve(returns, np.full(window, 1 / window), mode="valid")
        axes.plot(steps[window - 1 :], means, color="C0", label=f"mean of the last {window}")
    if evaluations:
        points = [each.step for each in evaluations], [each.mean_return for each in evaluations]
        axes.plot(*points, "o-", color="C1", label="evaluation, without noise")
    if rows or evaluations:
        axes.legend(frameon=False, loc="upper left")
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="step", ylabel="return")
    replace_file(folder.plot, finished_png(figure))
