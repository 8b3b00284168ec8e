import csv
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

from autoeg_cli.study import intervals, report
from autoeg_cli.study.conduct import finished_runs
from autoeg_cli.study.grid import Run, Study, read_study
from autoeg_cli.study.intervals import change_from, mean_of
from autoeg_cli.study.measures import measures_of, pooled_changes
from autoeg_cli.study.plot import curves_png
from autoeg_cli.study.results import Curve, Result
from autoeg_cli.training.episodes import Row
from autoeg_learner.records import Evaluation

ROOT = Path(__file__).parents[3]
REPORTS = sorted(ROOT.glob("studies/*/report.md"))


def result_of(*episodes):
    """Each episode is (return, length)."""
    final = Evaluation(step=40, updates=9, episodes=1, mean_return=1, std_return=0, mean_length=1)
    curve = Curve.of([Row(0, 0, *episode) for episode in episodes])
    return Result(asked={}, settings={}, grafts=0, curve=curve, evaluations=[final], retests={})


def test_areas_cover_what_every_run_has_and_changes_are_shares_of_the_baselines_size():
    arms = {"old": [result_of((-8, 10), (-4, 30))], "new": [result_of((-4, 20), (0, 10), (4, 10), (99, 10))]}
    means = {m.name: {arm: e and e.mean for arm, e in m.arms.items()} for m in measures_of(arms, "old")}
    assert means == {
        "Final return": {"old": 1, "new": 1},
        "Policy quality": {"old": pytest.approx(-4), "new": pytest.approx(99)},
        "AUC per step": {"old": -5, "new": -1},
        "AUC per step, against old": {"old": None, "new": pytest.approx(0.8)},
        "AUC per episode": {"old": -6, "new": -2},
        "AUC per episode, against old": {"old": None, "new": pytest.approx(2 / 3)},
    }


def test_pooling_weighs_tasks_alike_and_leaves_out_an_arm_that_a_task_lacks():
    def arms(**returns):
        return {arm: [result_of((each, 10)) for each in seeds] for arm, seeds in returns.items()}

    tasks = {
        "small": arms(old=[1, 1], new=[2, 2], odd=[9, 9]),
        "large": arms(old=[-900] * 5, new=[-1080] * 5),
    }
    per_step, _ = pooled_changes(tasks, "old")
    assert per_step.arms == {"new": pytest.approx((0.4, 0.4, 0.4))}
    assert pooled_changes({"small": tasks["small"]}, "old") == pooled_changes(tasks, "odd") == []


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_hold_the_truth_about_95_times_in_100(seeds, monkeypatch):
    monkeypatch.setattr(intervals, "_RESAMPLES", 500)
    rng, held = np.random.default_rng(0), []
    for _ in range(500):
        a, b, c, d = (rng.normal(mean, abs(mean) / 5, seeds) for mean in (10, 12, -500, -550))
        truths = (mean_of(a), 10), (change_from((a, b)), 0.2), (change_from((a, b), (c, d)), 0.05)
        held.append(
            [np.nan if each.low is None else each.low <= truth <= each.high for each, truth in truths]
        )
    assert np.nanmean(held, 0) == pytest.approx(0.95, abs=0.03)
    assert np.isnan(held).mean(0).max() < 0.1  # With three seeds, a baseline's interval may include 0.


def test_a_long_run_stays_small_and_keeps_its_area():
    rng = np.random.default_rng(0)
    returns, lengths = rng.normal(np.arange(50_000) / 100, 50), rng.integers(1, 1000, 50_000)
    curve = result_of(*zip(returns, lengths, strict=True)).curve
    assert len(curve.model_dump_json()) < 5000
    assert curve.mean_returns("episode", np.array([0, 31_234]))[0] == pytest.approx(
        returns[:31_234].mean(), 1e-3
    )
    assert curve.mean_returns("step", np.array([0, lengths.sum()]))[0] == pytest.approx(
        np.average(returns, weights=lengths)
    )


def test_with_many_seeds_intervals_are_scipys_bootstrap():
    rng = np.random.default_rng(0)
    old, new = rng.normal(-10, 8, 200), rng.normal(-5, 12, 150)
    options = {"method": "percentile", "rng": rng}
    mean = scipy.stats.bootstrap([old], np.mean, **options)
    change = scipy.stats.bootstrap([old, new], lambda a, b, axis: 1 - b.mean(axis) / a.mean(axis), **options)
    assert mean_of(old)[1:] == pytest.approx(mean.confidence_interval, abs=0.06)
    assert change_from((old, new))[1:] == pytest.approx(change.confidence_interval, abs=0.015)


def test_no_interval_is_made_up():
    assert mean_of([3.0]) == (3, None, None)
    assert change_from(([2.0], [3.0, 5.0])) == (1, None, None)
    assert change_from(([-1.0, 0.0, 1.0], [3.0, 5.0])) is None
    assert change_from(([0.0, 0.0, 1.0], [3.0, 5.0])) == (pytest.approx(11), None, None)


def test_names_stay_text_and_a_run_without_episodes_is_reported():
    arm = "=a|<b>$\\x$"
    runs = [Run("T", arm, seed, {}, {}) for seed in (1, 2)]
    study = Study("t", None, runs)
    tasks = report.by_task(study, [(runs[0], result_of())])
    page = report.markdown(study, tasks)
    assert r"| =a\|\<b\>\$\\x\$ |" in page
    assert "**Unfinished:** 1 of 2 runs." in page
    assert list(csv.reader(report.summary_csv(study, tasks).splitlines()))[1:] == [
        ["T", f"'{arm}", "1", "Final return", "1", "", ""]
    ]
    assert curves_png(tasks).startswith(b"\x89PNG")


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.parent.name)
def test_each_published_table_follows_from_its_results(path):
    study = read_study(path.parent.with_suffix(".toml"))
    page = report.markdown(study, report.by_task(study, finished_runs(study, path.parent)))
    assert page == path.read_text(encoding="utf-8")
    assert "Unfinished" not in page
    if not path.parent.name.startswith("table-1"):  # replication.md lays those out as the paper does.
        rows = {row for row in page.splitlines() if row.startswith(("| Seeds", "| Steps", "| Success rate"))}
        assert rows <= set((ROOT / "docs" / "results.md").read_text(encoding="utf-8").splitlines())


@pytest.mark.parametrize("name", ["results.md", "replication.md"])
def test_each_row_of_intervals_in_the_docs_is_a_reports(name):
    def rows(path):
        lines = path.read_text(encoding="utf-8").splitlines()
        return {tuple(re.findall(r"\| (\S+ \(\S+ to \S+\)) ", line)) for line in lines} - {()}

    shown = rows(ROOT / "docs" / name)
    assert len(shown) > 20 and shown <= set().union(*map(rows, REPORTS))
