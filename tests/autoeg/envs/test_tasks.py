import subprocess
import sys

import pytest

import autoeg
from autoeg import envs


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("Hoper-v5", 'Did you mean "Hopper-v5"'),
        ("hopper", 'Did you mean "Hopper-v5"'),
        ("Walker2D-v5", 'Did you mean "Walker2d-v5"'),
        ("Pendulum-v0", 'Did you mean "Pendulum-v1"'),
        ("FetchRech-v4", 'Did you mean "FetchReach-v4"'),
        ("Walker2dBulletEnv-v0", 'Did you mean "Walker2DBulletEnv-v0"'),
        ("", "Try Hopper-v5"),
        ("?!", "Try Hopper-v5"),
        ("Hopper-v2", "Hopper-v5"),
        ("CartPole-v1", r"Discrete\(2\), but DDPG and TD3 need continuous actions"),
        ("tests.support.slide:Unbounded-v0", "unbounded"),
        ("no_such_module:Task-v0", 'cannot import "no_such_module"'),
    ],
)
def test_a_task_that_cannot_be_trained_gets_one_line(task, cause):
    with pytest.raises(autoeg.InvalidInput, match=cause) as refusal:
        envs.make(task)
    assert "\n" not in str(refusal.value)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_robotics_tasks_register_quietly_and_only_when_asked_for():
    result = python(
        "import sys; from autoeg import envs; envs.make('Hopper-v5');"
        "print('gymnasium_robotics' in sys.modules, 'torch' in sys.modules);"
        "print(envs.is_goal_space(envs.make('FetchReach-v4').observation_space))"
    )
    assert (result.stdout, result.stderr) == ("False False\nTrue\n", "")


@pytest.mark.parametrize(
    ("task", "extra"), [("Hopper-v5", "train"), ("FetchReach-v4", "train"), ("HopperBulletEnv-v0", "bullet")]
)
def test_a_missing_extra_is_named(task, extra):
    result = python(
        "import sys; sys.modules.update(mujoco=None, gymnasium_robotics=None, pybullet_envs_gymnasium=None);"
        f"from autoeg import envs; envs.make('{task}')"
    )
    assert f'pip install "autoeg[{extra}]"' in result.stderr.splitlines()[-1]
