import numpy as np
import pytest
from gymnasium import spaces
from scipy.special import softmax
from scipy.stats import wasserstein_distance

from autoeg_grafter.binned import BinnedLibrary, cumulative_softmax, wasserstein
from autoeg_grafter.nearest import NearestLibrary
from autoeg_grafter.states import StateReader


def distance(first, second):
    return wasserstein(*cumulative_softmax(np.array([first, second], float)))


def add(library, episode, states, rewards=None):
    states = np.array(states, float)
    rewards = np.ones(len(states)) if rewards is None else np.array(rewards, float)
    library.add(episode, np.arange(len(states)), len(states), rewards, states)


def search(library, states, epsilon, tails=10, least=-np.inf, barred=-1):
    rows = len(states)
    return library.search(
        np.array(states, float), np.full(rows, least), np.full((rows, 1), barred), epsilon, tails
    )


def episodes_near(library, state, epsilon, **options):
    slots = search(library, [state], epsilon, **options).slot[0]
    return sorted(library.tails.episode[slots[slots >= 0]])


def test_the_papers_distance_by_hand():
    # (1/4, 1/4, 1/2) against (1/2, 1/4, 1/4): a quarter of the mass moves two places.
    assert distance(np.log([1, 1, 2]), np.log([2, 1, 1])) == pytest.approx(0.5)
    assert distance([1, 2, 3], [101, 102, 103]) == pytest.approx(0)
    assert distance([1e4, 0, 0], [0, 0, 1e4]) == 2


def test_the_papers_distance_against_scipy():
    rng = np.random.default_rng(0)
    for size in 2, 17, 348:
        first, second = rng.normal(0, 3, (2, size))
        expected = wasserstein_distance(range(size), range(size), softmax(first), softmax(second))
        assert distance(first, second) == pytest.approx(expected)


def test_only_the_states_own_bin_is_searched():
    library = BinnedLibrary(2, 100, bin_width=1.0, bin_size=1000)
    for episode, state in enumerate([[0.99, 0.5], [1.01, 0.5], [-0.01, 0.5], [-0.0, 0.5]]):
        add(library, episode, [state])
    assert episodes_near(library, [0.98, 0.5], epsilon=1) == [0, 3]
    assert search(library, [[0.98, 0.5], [5, 5]], epsilon=1).hit.tolist() == [True, False]


def test_a_full_bin_drops_its_oldest():
    library = BinnedLibrary(2, 100, bin_width=1.0, bin_size=3)
    add(library, 0, [[7.5, 7.5]])
    for episode in range(1, 6):
        add(library, episode, [[0.5, 0.5]])
    assert episodes_near(library, [0.5, 0.5], epsilon=1) == [3, 4, 5]
    assert episodes_near(library, [7.5, 7.5], epsilon=1) == [0]


def test_the_error_must_be_strictly_under_epsilon():
    library = BinnedLibrary(2, 10, bin_width=1.0, bin_size=10)
    add(library, 0, [[0.1, 0.9]])
    error = search(library, [[0.9, 0.1]], 1).error[0, 0]
    assert error == pytest.approx(np.tanh(0.4))
    assert episodes_near(library, [0.9, 0.1], error) == []
    assert episodes_near(library, [0.1, 0.9], 0.0) == []


@pytest.mark.parametrize("library", [BinnedLibrary(1, 4, 1.0, 10), NearestLibrary(1, 4)], ids=type)
def test_the_library_is_bounded_and_forgets_evicted_episodes(library):
    for episode in range(9):
        add(library, episode, [[episode + 0.5]] * 3)
    assert len(library) == 4
    assert [episodes_near(library, [at + 0.5], 0.01) for at in (6, 7, 8)] == [[], [7], [8] * 3]
    library.oldest_episode = 8
    assert (len(library), episodes_near(library, [7.5], 0.01)) == (3, [])
    assert episodes_near(library, [8.5], 0.01, barred=8) == []


def test_standardised_distance_by_hand():
    library = NearestLibrary(3, 10)
    # Standard deviations 1, 100 and 0: the gaps are 0.6 and 0.8 of them, in the two that vary.
    add(library, 0, [[-1, -100, 7], [1, 100, 7]])
    assert search(library, [[0.4, 20, 7]], 1).error[0, 0] == pytest.approx(np.sqrt((0.36 + 0.64) / 2))
    assert episodes_near(library, [1, 100, 7.01], 1) == []


@pytest.mark.parametrize("coordinates", [1, 5, 17, 348])
def test_the_nearest_search_equals_brute_force(coordinates):
    rng = np.random.default_rng(coordinates)
    mixing = rng.normal(size=(4, coordinates)) * 10.0 ** rng.integers(-3, 4, coordinates)
    mixing[:, 1::4] = 0

    def states(count):
        return (
            1e4
            + rng.normal(size=(count, 4)) @ mixing
            + 0.1 * rng.normal(size=(count, coordinates)) * mixing[0]
        )

    library = NearestLibrary(coordinates, 700)
    for episode in range(150):
        add(library, episode, states(7), rng.normal(size=7))
    wanted, tails = states(60), library.tails
    matches = search(library, wanted, 0.4, tails=3, least=-0.5, barred=140)

    errors = np.linalg.norm((wanted[:, None] - tails.state) * library.scale.weights, axis=2)
    near = (errors < 0.4) & (tails.episode != 140)
    rewards = np.where(near & (tails.total_reward >= -0.5), tails.total_reward, -np.inf)
    np.testing.assert_array_equal(matches.total_reward, -np.sort(-rewards)[:, :3])
    np.testing.assert_array_equal(matches.hit, near.any(axis=1))
    found = matches.slot >= 0
    assert found.sum() > 60
    np.testing.assert_allclose(matches.error[found], np.take_along_axis(errors, matches.slot, 1)[found])
    # Whatever the units, the width and the constant coordinates, unrelated states are sqrt(2) apart.
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(np.sqrt(2), rel=0.1)


@pytest.mark.parametrize(("directions", "least", "most"), [(3, 1, 1), (9, 1.3, 1.9), (100, 2, 2)])
def test_relief_lets_the_usual_epsilon_admit_one_pair_in_a_thousand(directions, least, most):
    rng, library = np.random.default_rng(0), NearestLibrary(directions, 1000, max_relief=2)
    for episode in range(100):
        add(library, episode, rng.normal(size=(10, directions)))
    assert least <= library.relief <= most
    admitted = np.mean(search(library, rng.normal(size=(500, directions)), 0.3, tails=100).slot >= 0) / 10
    expected = {3: (0.005, 0.02), 9: (0.0007, 0.0014), 100: (0, 0)}[directions]
    assert expected[0] <= admitted <= expected[1]


def floats(*shape):
    return spaces.Box(-1, 1, shape)


@pytest.mark.parametrize(
    ("space", "obstacle"),
    [
        (floats(348), None),
        (floats(), None),
        (floats(4, 17), None),
        (spaces.Tuple([floats(2), spaces.Dict(goal=floats(3))]), None),
        (spaces.Discrete(4), "observation is discrete"),
        (spaces.Box(0, 255, (128,), np.uint8), "observation is discrete"),
        (floats(28, 28), "observation is an image"),
        (spaces.Dict(a=floats(2), b=spaces.Box(0, 255, (8, 8, 3), np.uint8)), "observation/b is an image"),
        (floats(5000), "an observation has 5,000 floats, past the limit of 4,096"),
    ],
)
def test_which_observations_can_be_compared(space, obstacle):
    assert StateReader(space).obstacle() == obstacle
