"""What earlier releases stored still opens. stored.py made each folder."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from autoeg_cli.training.folder import RunFolder
from autoeg_cli.training.run import train
from tests.formats.stored import RUN, STEPS, actions_of, describe_store, describe_tutor
from tests.support.commands import episodes_of
from tests.support.redis_server import RedisServer


@pytest.fixture(params=["v1"])
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "copy")


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_tables_in_sqlite(folder, expected):
    assert describe_store(folder / "tables") == expected["tables"]


def test_tables_in_redis(folder, expected):
    with RedisServer(folder, "--appendonly", "no") as redis:
        assert describe_store(redis.url) == expected["tables"]


def test_a_runs_journals_and_policy(folder, expected):
    assert describe_store(folder / "run/journal") == expected["run"]
    assert describe_tutor(folder / "run/journal") == expected["tutor"]
    assert actions_of(folder / "run") == pytest.approx(expected["actions"], abs=1e-4)


def test_a_run_keeps_its_learner_where_settings_were_added_since(folder):
    learner = RunFolder(folder / "run").settings().learner
    assert (learner.averaged_policy, learner.prefer_new, learner.gamma) == (False, 0, 0.99)


def test_a_run_trains_on_from_its_checkpoint(folder, expected):
    run = folder / "run"
    before, episodes = json.loads((run / "summary.json").read_text()), episodes_of(run)
    (run / "policy.safetensors").unlink()
    # One step earns no update, so the policy can only be the checkpoint's.
    assert train({**RUN, "steps": STEPS + 1, "out": run}).updates == before["updates"]
    assert actions_of(run) == pytest.approx(expected["actions"], abs=1e-4)

    after = train({**RUN, "steps": STEPS + 201, "out": run})
    saved = safetensors.numpy.load_file(run / "checkpoint.safetensors")
    assert saved["critics.adam.steps"] == after.updates > before["updates"]
    assert episodes_of(run)[:-1] == episodes
