import gymnasium
import numpy as np
import pytest

import autoeg
from autoeg import Episode, Graft, Segment
from autoeg_cli.audit.report import table
from autoeg_cli.audit.trials import Trial, audit, try_graft
from autoeg_cli.training.folder import RunFolder
from autoeg_cli.training.run import train
from autoeg_learner.evaluation import saved_policy
from tests.support.commands import TINY, run


class Walk(gymnasium.Env):
    """Starts at its seed, moves by the action, earns its place, and falls at 10."""

    def reset(self, *, seed=None, options=None):
        self.place = seed
        return np.array([self.place]), {}

    def step(self, action):
        self.place += action
        return np.array([self.place]), self.place, self.place >= 10, False, {}


def recorded(env, seed, actions):
    env.reset(seed=seed)
    rewards = np.array([env.step(action)[1] for action in actions], float)
    return Episode(seed, seed, len(actions), rewards.sum(), False, 0, 0, None, np.array(actions), rewards)


def test_the_tail_is_played_from_the_heads_state_and_earns_nothing_after_a_fall():
    episodes = {7: recorded(Walk(), 7, [1, -5]), 1: recorded(Walk(), 1, [1, 1, 2, 1, 1])}
    trial = try_graft(Walk(), Graft((Segment(7, 0, 1), Segment(1, 1, 5, 0.25))), episodes, window=1)
    assert trial == Trial(
        0.25, promised_window=3, real_window=9, promised_tail=3 + 5 + 6 + 7, real_tail=9 + 11
    )


def test_a_seam_with_no_error_keeps_its_promise_exactly_in_mujoco():
    env = gymnasium.make("HalfCheetah-v5")
    episode = recorded(env, 3, np.random.default_rng(0).uniform(-1, 1, (300, 6)))
    recorded(env, 4, episode.actions)
    trial = try_graft(env, Graft((Segment(3, 0, 100), Segment(3, 100, 300))), {3: episode}, window=3)
    assert trial.real_tail == trial.promised_tail == episode.rewards[100:].sum()


def test_a_task_that_does_not_repeat_is_refused():
    episodes = {1: recorded(Walk(), 2, [1, 1])}
    with pytest.raises(autoeg.InvalidInput, match="other rewards for the same seed"):
        try_graft(Walk(), Graft((Segment(1, 0, 1), Segment(1, 1, 2))), episodes, window=1)


def test_the_verdict_stops_at_the_first_band_that_misses():
    trials = [
        Trial(error, 100 + sign, 100 + sign + sign * miss, 100, 50)
        for error, miss in ((0.0, 1), (0.15, 9), (0.25, 11), (0.4, 2))
        for sign in (1, -1) * 3
    ]
    lines = table([*trials, Trial(0.07, 1, 9, 1, 9)], 3).splitlines()
    assert lines[2:5] == [
        "| 0 to 0.05 | 6 | 1% | 50% |",
        "| 0.05 to 0.1 | 1 (too few to judge) | 800% | 800% |",
        "| 0.1 to 0.2 | 6 | 9% | 50% |",
    ]
    assert lines[-2:] == [
        "Over the next 3 steps, the promise holds within 10% up to epsilon 0.2.",
        "Over the whole tail, the promise misses by over 10% even at epsilon 0.05.",
    ]
    assert "too few grafts" in table(trials[:2], 3)
    assert table([Trial(0.9, -2, -2, -9, -9)] * 9, 3).count("cannot judge a seam") == 2


@pytest.mark.parametrize("task", ["HopperBulletEnv-v0", "SparseReacher-v0"])
def test_other_tasks_give_real_grafts_even_in_a_control_run(task, tmp_path):
    train(
        {
            **TINY,
            "task": task,
            "steps": 20,
            "lockstep": True,
            "grafter.control": True,
            "table.grafting": True,
            "out": tmp_path,
        }
    )
    trials = audit(RunFolder(tmp_path).settings(), saved_policy(tmp_path), episodes=8, seed=0)
    assert trials and all(trial.promised_tail for trial in trials)


def test_the_command_audits_a_run(tmp_path):
    train({**TINY, "task": "Hopper-v5", "steps": 500, "lockstep": True, "out": tmp_path})
    rows = [line.split(" | ") for line in run("audit", tmp_path).splitlines() if line[2:3].isdigit()]
    misses = [float(row[2].rstrip("%")) for row in rows]
    assert len(rows) > 2 and misses[0] < misses[-1]
    assert (tmp_path / "audit.png").read_bytes().startswith(b"\x89PNG")
    assert "is not a run folder" in run("audit", tmp_path / "none", status=1)
