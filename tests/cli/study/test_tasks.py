"""The tasks that our studies name, beyond MuJoCo's."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import autoeg
from autoeg import envs
from autoeg_cli.study.grid import read_study
from autoeg_cli.training.run import train
from tests.support.commands import TINY

STUDIES = Path(__file__).parents[3] / "studies"
HOPPER = "roboschool_tasks:RoboschoolHopper-v1"


@pytest.fixture(autouse=True)
def study_tasks(monkeypatch):
    monkeypatch.syspath_prepend(STUDIES / "tasks")


def rewards_of(env, seed):
    env.reset(seed=seed)
    rng, rewards, ended = np.random.default_rng(seed), [], False
    while not ended:
        _, reward, terminated, truncated, _ = env.step(rng.uniform(-0.1, 0.1, env.action_space.shape))
        rewards.append(reward)
        ended = terminated or truncated
    return rewards


@pytest.mark.parametrize("name", ["Hopper", "Walker2D", "HalfCheetah", "Humanoid", "HumanoidFlagrun"])
def test_the_pybullet_ports_train(name, tmp_path):
    settings = {**TINY, "learner.final_eval_episodes": 1, "steps": 500, "lockstep": True, "out": tmp_path}
    assert train({**settings, "task": f"{name}BulletEnv-v0"}).updates == 25


def test_the_delayed_hopper_pays_the_same_return_in_lumps():
    plain = rewards_of(gymnasium.make("Hopper-v5"), 1)
    delayed = rewards_of(envs.make("delayed_tasks:DelayedHopper-v0"), 1)
    assert np.flatnonzero(delayed).tolist() == [*range(19, len(plain) - 1, 20), len(plain) - 1]
    assert sum(delayed) == pytest.approx(sum(plain))


@pytest.mark.parametrize("python", ["", sys.executable])
def test_roboschool_says_what_it_needs(python, monkeypatch):
    monkeypatch.setenv("ROBOSCHOOL_PYTHON", python)
    with pytest.raises(autoeg.InvalidInput, match="set ROBOSCHOOL_PYTHON"):
        envs.make(HOPPER)


@pytest.mark.parametrize("path", sorted(STUDIES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_study_file_reads(path):
    assert read_study(path).runs
