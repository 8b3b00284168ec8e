import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from autoeg import InvalidInput, envs

SCHEDULE = {"initial_tolerance": 0.2, "tolerance": 0.05, "schedule_steps": 100}


def reacher(**options):
    return envs.make("SparseReacher-v0", **options)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("options", [{}, {"reward_type": "dense"}, SCHEDULE])
def test_it_passes_gymnasiums_checks(options):
    check_env(reacher(**options).unwrapped, skip_render_check=True)


def test_it_moves_as_reacher_does_and_reports_its_reward():
    sparse, dense, original = reacher(), reacher(reward_type="dense"), gymnasium.make("Reacher-v5")
    for env in (sparse, dense, original):
        env.reset(seed=3)
    for step, action in enumerate(np.random.default_rng(0).uniform(-1, 1, (50, 2)).astype(np.float32)):
        state, shaped, *_ = original.step(action)
        observation, reward, terminated, truncated, info = sparse.step(action)
        assert (reward, terminated, truncated) == (-1, False, step == 49)
        assert info["shaped_reward"] == shaped
        assert dense.step(action)[1] == pytest.approx(shaped)
        assert observation["desired_goal"] == pytest.approx(state[4:6])
        assert observation["achieved_goal"] - observation["desired_goal"] == pytest.approx(state[8:])


def test_only_desired_goal_tells_where_the_target_is():
    views = []
    for target in ([0.1, 0.0], [-0.1, 0.1]):
        env = reacher()
        env.reset(seed=0)
        env.unwrapped._arm.set_state(np.array([0.3, 0.5, *target]), np.zeros(4))
        views.append(env.step(np.float32([0.1, 0.2]))[0]["observation"])
    assert views[0] == pytest.approx(views[1])


@pytest.mark.parametrize(
    ("options", "gap", "energy", "reward"),
    [
        ({}, (0.03, 0.0), 0.01, 0),
        ({}, (0.03, 0.0), 0.03, -1),
        ({"action_cost": 0}, (0.03, 0.0), 2.0, 0),
        ({"action_cost": 0}, (0.04, 0.04), 0.0, -1),
        ({"norm": "max"}, (0.04, -0.04), 0.0, 0),
        ({"norm": "max"}, (0.0, -0.06), 0.0, -1),
        ({"action_cost": 0, "action_limit": 0.5}, (0.04, 0.0), 0.4, 0),
        ({"action_cost": 0, "action_limit": 0.5}, (0.0, 0.0), 0.6, -1),
        ({"reward_type": "bonus", "reward_size": 0.1}, (0.0, 0.0), 0.0, 0.1),
        ({"reward_type": "bonus"}, (0.1, 0.0), 0.0, 0),
        ({"reward_size": 5}, (0.1, 0.0), 0.0, -5),
        ({"tolerance": 0.11}, (0.1, 0.0), 0.0, 0),
        ({"reward_type": "dense"}, (0.3, 0.4), 0.25, -0.75),
    ],
)
def test_each_option_of_the_reward(options, gap, energy, reward):
    pay, info = reacher(**options).unwrapped.compute_reward, {"energy": energy}
    assert pay(np.array(gap), np.zeros(2), info) == pytest.approx(reward)
    assert pay(np.tile(gap, (3, 1)), np.zeros((3, 2)), np.array([info] * 3)) == pytest.approx([reward] * 3)


def test_success_is_distance_alone():
    env = reacher(tolerance=0.5)
    env.reset(seed=0)
    _, reward, _, _, info = env.step(np.float32([1, 0]))
    assert (reward, info["is_success"]) == (-1, True)


@pytest.mark.parametrize(
    ("options", "tolerances"),
    [
        ({"schedule": "linear"}, [0.2, 0.125, 0.05, 0.05]),
        ({"schedule": "exponential"}, [0.2, 0.1, 0.05, 0.05]),
        ({"schedule": "stepwise", "stages": 3}, [0.2, 0.15, 0.05, 0.05]),
    ],
)
def test_the_tolerance_falls_between_episodes(options, tolerances):
    env = reacher(**SCHEDULE, **options)
    for tolerance in tolerances:
        env.reset()
        assert [env.step(np.zeros(2, np.float32))[4]["tolerance"] for _ in range(50)] == pytest.approx(
            [tolerance] * 50
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerence": 0.1}, 'did you mean "tolerance"'),
        ({"tolerance": 0}, "greater than 0"),
        ({"initial_tolerance": 0.01}, "only tightens"),
        ({"schedule": "linear"}, "needs an initial_tolerance"),
        ({"norm": "l1"}, "'euclidean' or 'max'"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        reacher(**options)


def test_a_reward_that_needs_the_action_is_not_guessed():
    with pytest.raises(InvalidInput, match="copy_info_dict"):
        reacher().unwrapped.compute_reward(np.zeros((2, 2)), np.zeros((2, 2)), [{}, {}])
