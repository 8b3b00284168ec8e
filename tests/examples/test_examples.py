"""Each file under examples/, as a process, against `autoeg serve`."""

import base64
import json
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import autoeg
from tests.support.commands import AUTOEG, run, started
from tests.support.environments import python_with_only
from tests.support.pages import ROOT
from tests.support.slide import SLIDE

TOKEN = "open-sesame"
VARIABLES = {"AUTOEG_TOKEN": TOKEN, "PYTHONPATH": ROOT}
# On Slide, random actions return -6.5, standing still -5, and the best policy -0.35.
LEARNT = -3.0


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    flags = ("--port=0", "--http-port=0", "--tutor-port=0", "--store=:memory:")
    with started("serve", *flags, cwd=tmp_path_factory.mktemp("serve"), **VARIABLES) as serve:
        address, url = serve.address("replay"), serve.address("tutor")
        with autoeg.connect(address, token=TOKEN, timeout=120) as client, autoeg.Tutor(url, TOKEN) as tutor:
            yield SimpleNamespace(address=address, url=url, client=client, tutor=tutor)


def example(name, services, table, *flags, python=sys.executable):
    flags = ("--replay", services.address, "--table", table, *flags)
    return run(ROOT / "examples" / name, *flags, program=(python,), **VARIABLES)


def actor(services, table, python=sys.executable):
    flags = (SLIDE, "--replay", services.address, "--set=actor.warmup_steps=300")
    pace = ("--set=learner.batch_size=128", "--set=learner.updates_per_step=0.5")
    return started("actor", *flags, *pace, "--table", table, program=(python, *AUTOEG[1:]), **VARIABLES)


def printed(name, output):
    return json.loads(re.search(rf"^{name}: (.*)$", output, re.MULTILINE)[1])


def assert_actors_improved(table):
    episodes = list(table.episodes(data=False))
    assert np.mean([episode.total_reward for episode in episodes[:30]]) < -4.5
    assert np.mean([episode.total_reward for episode in episodes[-30:]]) > LEARNT
    assert episodes[-1].policy_version > 5


def test_sb3_learns_from_real_and_grafted_rows(services):
    services.tutor.pin("sb3", 0.25)
    output = example("sb3_sac.py", services, "sb3", "--task", SLIDE, "--tutor", services.url, "--steps=600")
    assert printed("return", output) > LEARNT
    stats = services.client.table("sb3").stats()
    assert (stats.steps, stats.episodes) == (600, 60)
    assert 0 < stats.rows_synthetic < 0.11 * stats.rows_sampled


def test_torchrl_learns_and_sends_priorities(services):
    output = example("torchrl_td3.py", services, "torchrl", "--task", SLIDE, "--steps=700")
    assert printed("return", output) > LEARNT
    table = services.client.table("torchrl")
    assert [episode.length for episode in table.episodes(data=False)] == [10] * 70
    assert len(np.unique(table.sample(256).weight)) > 20


def test_plain_torch_polls_the_tutor_and_drives_an_actor(services):
    assert len((ROOT / "examples/torch_learner.py").read_text().splitlines()) < 100
    services.tutor.pin("torch", 0.321)
    with actor(services, "torch"):
        flags = ("--task", SLIDE, "--tutor", services.url, "--updates=1000")
        assert "update 1000: epsilon 0.321" in example("torch_learner.py", services, "torch", *flags)
    table = services.client.table("torch")
    assert_actors_improved(table)
    assert table.stats().rows_synthetic > 0


def test_jax_drives_an_actor_where_torch_is_not_installed(services, tmp_path):
    python = python_with_only(tmp_path, "autoeg", "jax")
    assert "No module named 'torch'" in run("-c", "import torch", program=(python,), status=1)
    with actor(services, "jax", python):
        example("jax_learner.py", services, "jax", "--task", SLIDE, "--updates=1000", python=python)
    assert_actors_improved(services.client.table("jax"))


def test_dataloader_recovers_known_dynamics(services):
    table = services.client.table("linear", Box(-99, 99, (1,)), Box(-1, 1, (1,)), grafting=False)
    actions, observations = np.random.default_rng(0).uniform(-1, 1, (500, 1)), [np.zeros(1)]
    for action in actions:
        observations.append(0.5 * observations[-1] + 2 * action)
    table.add_episode(observations, actions, np.zeros(500))
    weights = printed("weights", example("torch_dataloader.py", services, "linear"))
    np.testing.assert_allclose(weights, [[0.5, 2]], atol=0.02)


def test_node_writes_what_python_reads_and_samples_what_python_samples(services):
    script, packages = ROOT / "examples/node/replay.js", ROOT / ".tools/node/node_modules"
    rows = json.loads(run(script, services.address, program=("node",), NODE_PATH=packages, **VARIABLES))
    table = services.client.table("from-node", Box(-np.inf, np.inf, (2,)), Discrete(3))
    (episode,) = table.episodes()
    assert episode.observations.tolist() == [[step, -step] for step in range(6)]
    assert episode.actions.tolist() == [0, 1, 2, 0, 1]
    assert (episode.rewards.tolist(), episode.terminated) == ([0.5, 1.5, 2.5, 3.5, 4.5], True)
    batch = table.sample(8, n_step=2, gamma=0.5, seed=1)
    assert rows.keys() >= {
        "observation",
        "action",
        "reward",
        "discount",
        "next_observation",
        "terminated",
        "id",
    }
    assert rows == {name: getattr(batch, name).tolist() for name in rows}


def test_grpcurl_writes_and_queries_through_reflection(services):
    output = run(ROOT / "examples/grpcurl.sh", services.address, program=("bash",), **VARIABLES)
    answers = json.loads("[" + re.sub(r"\}\n\{", "},{", output) + "]")
    _, _, tables, stats, episodes, sample = answers
    assert "from-grpcurl" in tables["names"]
    assert json.loads(stats["stats_json"])["steps"] == 2
    assert [episode["total_reward"] for episode in episodes["episodes"]] == [3]
    columns = {column["name"]: base64.b64decode(column["data"]) for column in sample["columns"]}
    fields = ("observation", "action", "reward", "next_observation")
    rows = set(zip(*(np.frombuffer(columns[name], "<f4").tolist() for name in fields), strict=True))
    assert rows == {(0, 0.5, 1, 3), (3, -0.5, 2, 4)}
