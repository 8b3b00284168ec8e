"""`autoeg import` and `autoeg export`, against real services."""

import re
import shlex
import signal
import sys

import gymnasium
import minari
import numpy as np
import pytest

import autoeg
from tests.support.commands import run, started
from tests.support.datasets import contents, save, transitions
from tests.support.pages import ROOT, run_examples
from tests.support.walks import SPACES, add_walks

PAGE = "docs/datasets.md"


def test_the_manual_stitches_an_offline_dataset_with_no_learner(tmp_path, monkeypatch):
    arrays = transitions((20,) * 30)
    arrays["rewards"] = np.random.default_rng(0).normal(size=600).astype(np.float32)
    save(tmp_path / "walks.hdf5", arrays)
    monkeypatch.chdir(tmp_path)
    lines = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / PAGE).read_text("utf-8"), re.DOTALL)).splitlines()
    with started("serve", "--port=0", "--http-port=0", "--tutor-port=0") as serve:
        address = serve.address("replay")
        serve.until(lambda: re.search("^tutor: ", serve.output, re.MULTILINE))
        said = [run(*shlex.split(line)[1:], AUTOEG_REPLAY=address) for line in lines]
        run_examples(PAGE, {"localhost:7400": address})
        with autoeg.connect(address) as client:
            stats = client.table("offline").stats()
        serve.process.terminate()
        serve.wait()

    assert said[0] == 'Imported 30 episodes (600 steps) into table "walks".\n'
    assert said[3] == f"Exported {stats.grafts} grafts ({stats.graft_steps:,} steps) to stitched.npz.\n"
    assert minari.MinariDataset("walks-v0/data").total_steps == 600
    assert minari.MinariDataset("mine-stitched-v0/data").total_episodes > 10
    with np.load("stitched.npz") as stitched:
        graft, episode, step, seam_error, gain = (
            stitched[f"infos/provenance/{name}"]
            for name in ("graft", "episode", "step", "seam_error", "gain")
        )
        for name in ("observations", "next_observations", "actions", "rewards"):
            np.testing.assert_array_equal(stitched[name], arrays[name][20 * (episode - 1) + step])
        for one in (graft == each for each in set(graft)):
            began_with = arrays["rewards"].reshape(30, 20)[episode[one][0] - 1].sum()
            assert stitched["rewards"][one].sum() - began_with == pytest.approx(gain[one][0], abs=1e-4)
            assert len(set(episode[one])) == 2
    assert gain.min() >= 0
    assert 0 < seam_error.max() <= stats.epsilon


def test_a_task_gives_the_table_that_its_actors_open(server, tmp_path):
    arrays = transitions(width=3) | {"infos/qpos": np.ones(9)}
    arrays["dones"] = arrays.pop("terminals") | arrays.pop("timeouts")
    command = "import", save(tmp_path / "a.npz", arrays), "--task=Pendulum-v1", "--replay", server.address
    assert re.fullmatch(r"autoeg: .*a\.npz: dones does not tell.*\n", run(*command, status=1))
    assert "Left out: infos/qpos." in run(*command, "--time-limit=0", "--set=table.capacity=50")
    with autoeg.connect(server.address) as client, gymnasium.make("Pendulum-v1") as env:
        stats = client.table("Pendulum-v1", env.observation_space, env.action_space).stats()
    assert (stats.steps, stats.capacity) == (9, 50)


def test_a_tasks_options_shape_the_table(server, tmp_path):
    arrays = transitions((5,), width=12)
    arrays["actions"] = np.zeros((5, 3), np.float32)
    option = "--set=task_options.exclude_current_positions_from_observation=false"
    said = run(
        "import", save(tmp_path / "a.npz", arrays), "--task=Hopper-v5", option, "--replay", server.address
    )
    assert said.startswith('Imported 1 episode (5 steps) into table "Hopper-v5".')


# The command, but it signals itself once replay holds several parts.
SIGNALLED = """
import os, sys
from autoeg.client import upload
from autoeg_cli.main import main

number, send = int(sys.argv.pop()), upload.Upload._send_part

def send_part(self):
    sent = send(self)
    if self._sequence == 4:
        sent.result()
        os.kill(os.getpid(), number)
    return sent

upload.Upload._send_part = send_part
main()
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_an_import_that_is_ended_midway_changes_nothing(server, tmp_path, number, status):
    path = save(tmp_path / "a.npz", transitions((1000,) * 200))
    with autoeg.connect(server.address) as client:
        table = client.table("t", **SPACES)
        add_walks(table, 2)
        before = contents(table), table.stats()
        arguments = "import", path, "--table=t", "--replay", server.address, int(number)
        assert "Traceback" not in run(*arguments, program=(sys.executable, "-c", SIGNALLED), status=status)
        assert (contents(table), table.stats()) == before


def test_a_terminal_gets_a_progress_bar(server, tmp_path):
    with autoeg.connect(server.address) as client:
        add_walks(client.table("only", **SPACES), 2)
    said = run("export", tmp_path / "a.npz", "--replay", server.address, TTY_COMPATIBLE=1, TERM="xterm")
    assert re.search(r"Writing.*100%.*Exported 2 episodes \(24 steps\)", said, re.DOTALL)
    assert list(tmp_path.iterdir()) == [tmp_path / "a.npz"]


NO_ROOM = """
import resource
from autoeg_cli.main import main

resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
main()
"""


@pytest.mark.parametrize("name", ["a.npz", "a.hdf5", "a-v0"])
def test_an_export_that_runs_out_of_room_leaves_nothing(server, tmp_path, name):
    with autoeg.connect(server.address) as client:
        add_walks(client.table("only", **SPACES), 200, length=100)
    arguments = "export", tmp_path / name, "--replay", server.address
    said = run(*arguments, program=(sys.executable, "-B", "-c", NO_ROOM), status=1)
    assert re.fullmatch(r"autoeg: .* cannot be written: .*[Ff]ile too large\n", said)
    assert not list(tmp_path.iterdir())
