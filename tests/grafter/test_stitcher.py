import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from autoeg import Episode
from autoeg_grafter.settings import PAPER, GrafterSettings
from autoeg_grafter.states import StateReader
from autoeg_grafter.stitcher import Stitcher

PLANE = spaces.Box(-np.inf, np.inf, (2,))
both_indexes = pytest.mark.parametrize("index", ["nearest", "binned"])


def stitcher(space=PLANE, seed=0, **settings):
    return Stitcher(GrafterSettings(**settings), StateReader(space), seed)


def episode(number, places, rewards, terminated=False):
    """Whole numbers are places a bin apart."""
    if isinstance(places, list):
        places = np.array([[place + 0.5, 0.5] for place in places])
    rewards = np.array(rewards, np.float32)
    return Episode(number, number, len(rewards), rewards.sum(), terminated, 0, 0, places, None, rewards)


def spans(grafts):
    return [([(s.episode, s.start, s.stop) for s in graft.segments], graft.total_reward) for graft in grafts]


def test_the_worked_two_episode_graft():
    """As in the paper's Figure 2: one starts slowly and ends well, the other starts well and falls."""
    grafting = stitcher(**PAPER)
    slow = episode(1, np.array([[0.5, 0.5], [1.2, 0.5], [2.5, 0.5], [3.5, 0.5]]), [1, 5, 5])
    falls = episode(2, np.array([[0.5, 0.5], [1.6, 0.5], [9.5, 0.5]]), [4, 0], terminated=True)
    assert grafting.graft(slow, 0.5) == []
    (graft,) = grafting.graft(falls, 0.5)
    assert spans([graft]) == [([(2, 0, 1), (1, 1, 3)], 14)]
    # sigmoid(1.6 - 0.5) - sigmoid(1.2 - 0.5)
    assert [segment.seam_error for segment in graft.segments] == pytest.approx(
        [0, 0.750260 - 0.668188], abs=1e-6
    )
    assert (grafting.searches, grafting.hit_rate) == (4, 0.25)
    assert grafting.graft(falls, 0.08) == []


@both_indexes
def test_quality_must_match_the_episodes_own_and_the_top_theta_stay(index):
    grafting = stitcher(index=index, tails=10, theta=3)
    for number, reward in enumerate([2, 9, 3, 7, 8], 1):
        grafting.extract(episode(number, [1, 20], [reward]))
    assert [g.total_reward for g in grafting.graft(episode(6, [0, 1, 30], [1, 3]), 0.01)] == [10, 9, 8]
    assert [g.total_reward for g in grafting.graft(episode(7, [0, 1, 30], [1, 8]), 0.01)] == [10, 9]


def test_the_control_offers_whole_sources_that_give_the_grafts_share_of_steps():
    chosen = []
    for seed in range(400):
        grafting = stitcher(seed=seed, control=True, index="binned")
        grafting.extract(episode(1, [9, 1.25, 20, 21, 22], [0, 5, 5, 5]))
        (graft,) = grafting.graft(episode(2, [0, 1, 30], [1, 1]), 0.5)
        chosen += spans([graft])[0][0]
        assert graft.segments[0].seam_error > 0
    assert set(chosen) == {(1, 0, 4), (2, 0, 2)}
    # The graft would have three steps of episode 1 for one of episode 2.
    assert 4 * chosen.count((1, 0, 4)) / (2 * chosen.count((2, 0, 2))) == pytest.approx(3, rel=0.2)


@both_indexes
def test_grafts_are_gathered_over_all_positions(index):
    grafting = stitcher(index=index)
    grafting.extract(episode(1, [1, 20], [5]))
    grafting.extract(episode(2, [1, 20], [6]))
    grafting.extract(episode(3, [2, 20], [7]))
    grafts = grafting.graft(episode(4, [0, 1, 2, 30], [1, 1, 1]), 0.01)
    assert spans(grafts) == [([(4, 0, 2), (3, 0, 1)], 9), ([(4, 0, 1), (2, 0, 1)], 7)]


@both_indexes
@pytest.mark.parametrize(("terminated", "grafts"), [(True, 0), (False, 1)])
def test_nothing_follows_a_terminal_state(index, terminated, grafts):
    grafting = stitcher(index=index)
    grafting.extract(episode(1, [1, 20], [5]))
    assert len(grafting.graft(episode(2, [0, 1], [1], terminated), 0.01)) == grafts


@both_indexes
def test_an_episode_is_not_grafted_to_itself(index):
    assert stitcher(index=index).graft(episode(1, [0, 1, 0, 1, 0], [1, 1, 1, 1]), 10) == []


def test_the_goal_is_compared_too():
    space = spaces.Dict(observation=PLANE, achieved_goal=PLANE, desired_goal=PLANE)
    grafting, path = stitcher(space), np.array([[0.0, 0], [1, 1], [2, 2]])

    def towards(number, goal, reward):
        observations = {"observation": path, "achieved_goal": path, "desired_goal": np.full((3, 2), goal)}
        return episode(number, observations, [0, reward], terminated=True)

    grafting.extract(towards(1, 5.0, reward=100))
    grafting.extract(towards(2, -5.0, reward=1))
    assert spans(grafting.graft(towards(3, -5.0, reward=0), 0.3)) == [([(3, 0, 1), (2, 1, 2)], 1)]


@both_indexes
@pytest.mark.parametrize(
    ("settings", "best"),
    [
        ({}, ([(9, 0, 1), (1, 0, 2)], 10)),
        ({"max_segments": 3}, ([(9, 0, 1), (1, 0, 1), (2, 0, 2)], 14)),
        ({"max_segments": 3, "seam_cost": 0.4}, ([(9, 0, 1), (1, 0, 2)], 10)),
        ({"max_segments": 16}, ([(9, 0, 1), (1, 0, 1), (2, 0, 2)], 14)),
        ({"max_segments": 16, "seam_cost": 0}, ([(9, 0, 1), (1, 0, 1), (2, 0, 1), (3, 0, 2)], 15)),
    ],
)
def test_a_further_seam_must_pay_its_cost(index, settings, best):
    grafting = stitcher(index=index, **settings)
    grafting.extract(episode(1, [1, 2, 20], [8, 1]))
    grafting.extract(episode(2, [2, 3, 20], [4, 1]))
    # This one passes the first's start, but a graft uses no episode twice.
    grafting.extract(episode(3, [3, 1, 20], [2, 0]))
    assert spans(grafting.graft(episode(9, [0, 1, 30], [1, 0]), 0.01))[0] == best


def test_draws_follow_from_the_seed_and_the_episode_alone():
    rng = np.random.default_rng(0)
    episodes = [episode(n, rng.normal(size=(61, 2)), rng.normal(size=60)) for n in range(1, 30)]
    steady, restarted, reseeded = stitcher(), stitcher(), stitcher(seed=1)
    expected = [steady.graft(each, 0.3) for each in episodes][20:]
    for each in episodes[:20]:
        restarted.extract(each)
    assert all(expected) and [restarted.graft(each, 0.3) for each in episodes[20:]] == expected
    assert [reseeded.graft(each, 0.3) for each in episodes][20:] != expected


def test_near_grafts_are_found_on_humanoid_where_the_papers_bins_are_empty():
    env, rng = gymnasium.make("Humanoid-v5"), np.random.default_rng(0)
    near, binned, grafts = stitcher(env.observation_space), stitcher(env.observation_space, **PAPER), []
    for number in range(1, 81):
        observations, rewards, terminated = [env.reset(seed=number)[0]], [], False
        while not terminated:
            observation, reward, terminated, _, _ = env.step(rng.normal(0, 0.08, 17))
            observations.append(observation)
            rewards.append(reward)
        played = episode(number, np.array(observations), rewards, terminated)
        grafts += near.graft(played, 0.3)
        assert binned.graft(played, 1.0) == []
    assert np.ptp(observations, axis=0).min() == 0
    assert len(grafts) >= 20
    assert all(0 < graft.segments[1].seam_error < 0.3 for graft in grafts)
