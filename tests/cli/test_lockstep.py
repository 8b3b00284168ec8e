import json
import shlex
import shutil
import signal

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from autoeg import Conflict, InvalidInput
from autoeg_cli.training.episodes import read_rows
from autoeg_cli.training.folder import RunFolder
from autoeg_cli.training.run import train
from tests.support.commands import TINY, TINY_FLAGS, episodes_of, run, started

RUN = {**TINY, "task": "Pendulum-v1", "lockstep": True, "steps": 2400}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train({**RUN, "out": folder})
    return folder


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def test_the_run_folder(original):
    summary = json.loads((original / "summary.json").read_text())
    assert (summary["steps"], summary["episodes"], summary["updates"]) == (2400, 12, 500)
    assert summary["grafts"] > 0 and summary["epsilon"] > 0 and summary["eval_return"] < 0
    assert [(row.step, row.length) for row in read_rows(original / "episodes.csv")] == [
        (200 * n, 200) for n in range(1, 13)
    ]
    assert (original / "learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_tensorboard_reads_a_run_and_its_extension_as_one(finished):
    summary = train({**RUN, "out": finished, "steps": 2600})
    events = EventAccumulator(str(finished / "tensorboard"), size_guidance={"tensors": 0}).Reload()

    def curve(tag):
        return [(each.step, make_ndarray(each.tensor_proto).item()) for each in events.Tensors(tag)]

    rows = read_rows(finished / "episodes.csv")
    assert curve("episode/return") == [(row.step, pytest.approx(row.total_reward)) for row in rows]
    assert [step for step, _ in curve("evaluation/return")] == [2400, 2600]
    assert curve("evaluation/return")[-1][1] == pytest.approx(summary.eval_return)
    assert curve("grafting/epsilon")[-1] == (2600, pytest.approx(summary.epsilon))
    assert curve("grafting/grafts")[-1] == (2600, summary.grafts)


def test_another_process_on_another_store_repeats_it_bit_for_bit(original, tmp_path, redis_url):
    run(
        "train",
        "Pendulum-v1",
        "--lockstep",
        "--steps=2400",
        "--out",
        tmp_path,
        "--store",
        redis_url,
        *TINY_FLAGS,
    )
    for name in ("episodes.csv", "evaluations.csv", "policy.safetensors", "config.toml"):
        assert (tmp_path / name).read_bytes() == (original / name).read_bytes(), name


def test_a_budget_that_ends_inside_a_burst_gets_all_its_updates(tmp_path):
    assert train({**RUN, "out": tmp_path, "steps": 417, "learner.updates_per_step": 1}).updates == 17


def test_another_seed_gives_another_run(original, tmp_path):
    train({**RUN, "out": tmp_path, "seed": 1, "steps": 200})
    assert read_rows(tmp_path / "episodes.csv")[0] != read_rows(original / "episodes.csv")[0]


@pytest.mark.parametrize(
    ("recipe", "grafts"), [("ddpg", False), ("eg", True), ("autoeg", True), ("td3", False)]
)
def test_each_recipe_trains(tmp_path, recipe, grafts):
    summary = train({**RUN, "out": tmp_path, "recipe": recipe, "steps": 1200, "store": ":memory:"})
    assert (summary.epsilon is not None) == grafts
    assert 200 <= summary.updates <= 200 + summary.grafts
    assert grafts or summary.grafts == 0


def test_eval_and_status_read_the_folder(original):
    summary = RunFolder(original).summary()
    assert f"2 episodes: mean return {summary.eval_return:.1f} " in run("eval", original, "--episodes=2")
    assert "seed 0: finished\nsteps: 2,400 of 2,400" in run("status", original)


def test_a_finished_runs_journal_can_be_served_and_exported(finished, tmp_path):
    with started("replay", "--store", finished / "journal", "--port=0", "--http-port=0") as replay:
        said = run("export", tmp_path / "steps.npz", "--replay", replay.address("replay"))
    assert said.startswith("Exported 12 episodes (2,400 steps)")


def test_a_finished_run_is_left_as_it_is(finished):
    before = contents(finished)
    assert train({**RUN, "out": finished}).steps == 2400
    assert contents(finished) == before


@pytest.mark.parametrize("cut", [0, 7, 100, 10_000])
def test_more_steps_extend_a_run_and_mend_a_torn_episode_file(finished, cut):
    path = finished / "episodes.csv"
    before = read_rows(path)
    path.write_bytes(path.read_bytes()[: -cut or None])
    summary = train({"task": "Pendulum-v1", "out": finished, "steps": 2600})
    assert (summary.steps, summary.updates) == (2600, 550)
    assert read_rows(path)[:-1] == before
    assert read_rows(path)[-1].step == 2600


def test_the_command_that_ctrl_c_prints_resumes_the_run(tmp_path):
    out = tmp_path / "my run"
    flags = "--lockstep", "--recipe=td3", "--seed=3", "--steps=1e9", "--out", out, *TINY_FLAGS
    with started("train", "Pendulum-v1", *flags) as command:
        command.until(lambda: episodes_of(out))
        command.process.send_signal(signal.SIGINT)
        advice = command.wait(130).rpartition("To resume, run: autoeg ")[2]
    steps = 200 * (len(episodes_of(out)) + 2)
    said = run(*shlex.split(advice), "--steps", steps)
    assert "Resuming Pendulum-v1 (recipe td3, seed 3) at step" in said
    assert RunFolder(out).summary().steps == steps


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0, not 1"),
        ({"task": "MountainCarContinuous-v0"}, "task is 'Pendulum-v1'"),
        ({"recipe": "td3"}, "recipe is 'default', not 'td3'"),
        ({"learner.gamma": 0.5}, "learner.gamma is 0.995, not 0.5"),
        ({"store": ":memory:"}, "not in this store"),
    ],
)
def test_a_different_run_is_never_overwritten(finished, change, message):
    before = contents(finished)
    with pytest.raises(Conflict, match=message):
        train({**RUN, "out": finished, "steps": 3000, **change})
    assert contents(finished) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "config.toml").write_text("mine")
    with pytest.raises(Conflict, match="not a run's"):
        train({**RUN, "out": tmp_path})
    assert contents(tmp_path) == {tmp_path / "config.toml": b"mine"}


def test_a_folder_in_use_is_refused(finished):
    with RunFolder(finished).claim(), pytest.raises(Conflict, match="another run is using"):
        train({**RUN, "out": finished})


def test_a_folder_from_a_later_release_is_refused(finished):
    (finished / "run.json").write_text('{"format": 2}')
    with pytest.raises(InvalidInput, match="needs a newer AutoEG"):
        train({**RUN, "out": finished})


def test_runs_started_in_the_same_second_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({RunFolder.fresh("Pendulum-v1").path for _ in range(3)}) == 3


def test_a_control_without_grafting_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="control needs table"):
        train({"task": "Pendulum-v1", "recipe": "ddpg", "grafter.control": True, "out": tmp_path})
