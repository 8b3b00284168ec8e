import json
import shutil
import signal
from threading import Event

import pytest

import autoeg
from autoeg_cli.study.conduct import conduct
from tests.support.commands import episodes_of, run, started, survivors
from tests.support.goal_tasks import OWN_GOAL

STUDY = f"""
tasks = ["{OWN_GOAL}"]
seeds = [1, 2]
baseline = "plain"

[settings]
steps = 600
actor.warmup_steps = 100
learner = {{ hidden_sizes = [16], batch_size = 16, updates_per_step = 0.25, final_eval_episodes = 4 }}

[arms.hindsight]

[arms.plain]
hindsight.enabled = false

[retests.anywhere]
radius = 9.0
"""


def study_in(folder, text=STUDY, jobs=1):
    (folder / "study.toml").write_text(text)
    said = []
    conduct(folder / "study.toml", folder / "study", jobs, said.append, Event())
    return "\n".join(said)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study that was stopped once its first run had finished, and then resumed."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(STUDY)
    with started("study", folder / "study.toml", "--jobs=1", PYTHONPATH=".") as command:
        first = command.until(lambda: next(folder.glob("study/results/*/*/*.json"), None))
        workers, written = command.descendants(), first.stat().st_mtime_ns
        command.process.send_signal(signal.SIGTERM)
        assert "To resume" in command.wait(130)
    assert not survivors(workers)
    study_in(folder, jobs=2)
    assert first.stat().st_mtime_ns == written
    return folder


@pytest.fixture
def committed(finished, tmp_path):
    """What a fresh checkout would hold."""
    shutil.copytree(finished / "study" / "results", tmp_path / "study" / "results")
    return tmp_path


def test_the_report_holds_what_the_runs_did(finished):
    page = (finished / "study" / "report.md").read_text()
    assert "| Seeds | 2 of 2 | 2 of 2 |" in page
    assert "| Updates | 125 | 125 |" in page
    assert "| Success rate, anywhere | 100% (100% to 100%) | 100% (100% to 100%) |" in page
    runs = [episodes_of(folder) for folder in finished.glob("study/runs/*/plain/seed-*")]
    area = sum(float(row["return"]) for rows in runs for row in rows) / sum(map(len, runs))
    lines = (finished / "study" / "summary.csv").read_text().splitlines()
    assert float(next(x for x in lines if "plain,2,AUC per episode," in x).split(",")[4]) == pytest.approx(
        area, 1e-4
    )


def test_the_results_alone_rebuild_the_report(finished, committed):
    assert "Training" not in study_in(committed)
    for name in ("report.md", "summary.csv", "curves.png"):
        assert (committed / "study" / name).read_bytes() == (finished / "study" / name).read_bytes()


def test_a_tilde_in_out_is_the_home_folder(committed):
    (committed / "study.toml").write_text(STUDY)
    run("study", "study.toml", "--report-only", "--out=~/study", cwd=committed, HOME=committed)
    assert (committed / "study" / "report.md").exists() and not (committed / "~").exists()


def test_a_title_that_the_terminal_cannot_show_reaches_the_report(committed):
    (committed / "study.toml").write_text(f'title = "Zoë"\n{STUDY}', encoding="utf-8")
    assert "# Zo?" in run("study", committed / "study.toml", "--report-only", PYTHONIOENCODING="ascii")
    assert (committed / "study" / "report.md").read_text(encoding="utf-8").startswith("# Zoë")


def test_results_of_other_settings_are_never_mixed_in(committed):
    with pytest.raises(autoeg.Conflict, match="steps was 600, and is now 700"):
        study_in(committed, STUDY.replace("600", "700"))
    for path in committed.glob("study/results/*/plain/*.json"):
        result = json.loads(path.read_text())
        result["settings"]["learner.tau"] = 0.777
        path.write_text(json.dumps(result))
    for larger in (STUDY.replace("[1, 2]", "[1, 2, 3]"), f"{STUDY}\n[arms.added]\n"):
        with pytest.raises(autoeg.Conflict, match=r"a default changed .* learner.tau was 0.777"):
            study_in(committed, larger)


def test_a_longer_run_does_not_pass_for_a_shorter_one(finished, tmp_path):
    shutil.copytree(finished / "study" / "runs", tmp_path / "study" / "runs")
    (tmp_path / "study.toml").write_text(STUDY.replace("600", "500"))
    said = []
    with pytest.raises(autoeg.Error, match="4 of the runs failed"):
        conduct(tmp_path / "study.toml", tmp_path / "study", 1, said.append, Event())
    assert "steps was 600, and is now 500" in said[-1]
    assert not (tmp_path / "study" / "results").exists()


def test_a_file_may_spell_out_the_defaults_that_its_results_ran_with(committed):
    for path in committed.glob("study/results/*/*/*.json"):
        result = json.loads(path.read_text())
        result["settings"]["learner.tau"] = 0.777
        del result["settings"]["learner.prefer_new"]  # As before that setting existed.
        path.write_text(json.dumps(result))
    pinned = STUDY.replace("learner = {", "learner = {tau = 0.777, prefer_new = 0, ")
    study_in(committed, pinned.replace("[1, 2]", "[1, 2, 3]"))
    added = [json.loads(path.read_text()) for path in committed.glob("study/results/*/*/seed-3.json")]
    assert {result["settings"]["learner.tau"] for result in added} == {0.777}


@pytest.mark.parametrize(("content", "cause"), [('{"format": 2}', "newer AutoEG"), ("{", "damaged")])
def test_an_unreadable_result_is_named(committed, content, cause):
    next(committed.glob("study/results/*/*/*.json")).write_text(content)
    with pytest.raises(autoeg.InvalidInput, match=cause):
        study_in(committed)


@pytest.mark.parametrize(("old", "new"), [("OwnGoal-v0", "OwnGoal-v9"), ("radius", "radios")])
def test_a_wrong_task_or_retest_is_found_before_any_training(tmp_path, old, new):
    with pytest.raises(autoeg.InvalidInput, match=new):
        study_in(tmp_path, STUDY.replace(old, new))
    assert not (tmp_path / "study").exists()


def test_a_run_that_fails_holds_up_no_other(committed):
    for arm in ("hindsight", "plain"):
        next(committed.glob(f"study/results/*/{arm}/seed-2.json")).unlink()
    task = next((committed / "study" / "results").iterdir()).name
    taken = committed / "study" / "runs" / task / "hindsight" / "seed-2"
    taken.mkdir(parents=True)
    (taken / "notes.txt").touch()
    with pytest.raises(autoeg.Error, match="1 of the runs failed"):
        study_in(committed)
    assert "| Seeds | 1 of 2 | 2 of 2 |" in (committed / "study" / "report.md").read_text()
