import pytest

from autoeg_cli.settings.for_task import resolve_for_task
from autoeg_cli.settings.sources import from_values
from autoeg_cli.training.run import train
from tests.support.goal_tasks import OWN_GOAL
from tests.support.slide import GOAL_SLIDE


def settings_of(task, **values):
    return resolve_for_task(from_values({"task": task, **values}, "test"))


@pytest.mark.parametrize(
    ("task", "values", "relabels"),
    [
        ("SparseReacher-v0", {}, True),
        (OWN_GOAL, {}, True),
        ("SparseReacher-v0", {"hindsight": {"enabled": False}}, False),
        ("SparseReacher-v0", {"recipe": "td3"}, False),
        ("SparseReacher-v0", {"recipe": "td3-her"}, True),
        (GOAL_SLIDE, {}, False),
        ("Pendulum-v1", {}, False),
    ],
)
def test_hindsight_is_on_where_it_can_work_unless_the_user_chooses(task, values, relabels):
    assert settings_of(task, **values).hindsight.enabled == relabels


def test_switching_hindsight_off_leaves_the_same_learner():
    on, off = (settings_of("SparseReacher-v0", hindsight={"enabled": flag}) for flag in (True, False))
    assert (on.learner, on.actor, on.table) == (off.learner, off.actor, off.table)


@pytest.mark.parametrize(
    ("task", "options", "bounds"),
    [
        ("SparseReacher-v0", {}, (-10, 0)),
        ("SparseReacher-v0", {"reward_type": "bonus", "reward_size": 3}, (0, 30)),
        ("SparseReacher-v0", {"reward_type": "dense"}, (None, None)),
        (OWN_GOAL, {}, (None, None)),
    ],
)
def test_targets_are_clamped_only_to_returns_that_a_known_rule_allows(task, options, bounds):
    learner = settings_of(task, task_options=options, learner={"gamma": 0.9}).learner
    assert (learner.target_min, learner.target_max) == bounds


@pytest.mark.parametrize(
    ("task", "gamma", "relief", "noise"),
    [
        ("FetchPush-v4", 0.95, 0.8, 0.2),
        ("FetchReach-v4", 0.95, 0, 0.2),
        ("SparseReacher-v0", 0.95, 0, 0.1),
        ("PointMaze_UMaze-v3", 0.9917, 0, 0.2),
        (OWN_GOAL, 0.95, 0, 0.2),
    ],
)
def test_the_defaults_follow_the_task(task, gamma, relief, noise):
    settings = settings_of(task)
    assert (settings.learner.gamma, settings.learner.motion_relief) == (gamma, relief)
    assert settings.actor.noise_scale == noise


def test_the_users_settings_win_over_those_that_follow_the_task():
    learner = settings_of(
        "FetchPush-v4", learner={"motion_relief": 0, "target_min": -3, "critics": 4}
    ).learner
    assert (learner.motion_relief, learner.target_min, learner.critics) == (0, -3, 4)


def test_a_users_own_goal_task_is_learned_through_its_compute_reward(tmp_path):
    small = {"hidden_sizes": [32, 32], "batch_size": 64, "final_eval_episodes": 50, "updates_per_step": 1}
    run = {"task": OWN_GOAL, "steps": 1300, "lockstep": True, "out": tmp_path, "actor.warmup_steps": 300}
    assert train({**run, "learner": small}).success_rate >= 0.9  # Standing still reaches 10%.
