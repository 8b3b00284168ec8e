import pickle

import numpy as np
import pytest
from gymnasium import spaces

import autoeg
from autoeg import Hindsight, InvalidInput
from tests.support.line import OBSERVATION, POINT, TOLERANCE, compute_reward, rows, seen, visit
from tests.support.pages import run_examples


def line(client, **settings):
    return client.table("line", OBSERVATION, POINT, hindsight=Hindsight(**settings))


@pytest.mark.parametrize(
    ("rule", "reward"),
    [
        ({"tolerance": 0.45}, -1),
        ({"tolerance": 0.55}, 0),
        ({"tolerance": 0.45, "norm": "max"}, 0),
        ({"tolerance": 0.55, "action_cost": 1}, -1),
        ({"tolerance": 0.8, "action_cost": 1}, 0),
        ({"tolerance": 0.55, "action_limit": 0.2}, -1),
        ({"tolerance": 0.55, "action_limit": 0.3}, 0),
        ({"tolerance": 0.55, "success_reward": 0.1}, 0.1),
    ],
)
def test_a_step_at_distance_one_half_with_an_action_of_one_half(client, rule, reward):
    plane = spaces.Box(-9, 9, (2,))
    space = spaces.Dict({"achieved_goal": plane, "desired_goal": plane})
    table = client.table("plane", space, POINT, hindsight=Hindsight(strategy="final", **rule))
    observations = {"achieved_goal": [[5, 5], [0.3, 0.4], [0, 0]], "desired_goal": [[9, 9]] * 3}
    table.add_episode(observations, [[0.5], [0]], [-1, -1])
    batch = table.sample(100, seed=0)
    assert np.unique(batch.reward[batch.relabelled & (batch.id == 0)]) == pytest.approx([reward])


def test_a_moved_tolerance_judges_stored_steps_anew(client):
    table = line(client, tolerance=0.1, loosest_tolerance=0.5, k=0)
    table.add_episode(seen([5, 0.3], 0), [[0]], [0])
    table.add_episode(seen([5, 0.3], 0), [[0]], [-1])
    assert set(table.sample(50).reward) == {-1}
    with table.batches(50, tolerance=0.4, prefetch=0) as batches:
        assert set(next(batches).reward) == {0}
        batches.tolerance = 0.2
        assert set(next(batches).reward) == {-1}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"tolerance": 0.1}, "a step 0.3 from its goal got 0"),
        ({"tolerance": 2}, "a step 1 from its goal got -1"),
        ({"tolerance": TOLERANCE, "success_reward": 1, "failure_reward": 0}, "disagrees"),
        ({"tolerance": TOLERANCE, "terminates": True}, "went on from its goal"),
        ({"compute_reward": lambda *step: compute_reward(*step) + 1}, "compute_reward disagrees"),
        ({}, "has no rule"),
    ],
)
def test_a_wrong_rule_is_refused_and_the_steps_are_kept(client, wrong, message):
    table = line(client, **wrong)
    visit(table, [5, 1, 0.3, 7], goal=0)
    with pytest.raises(InvalidInput, match=f'table "line".*{message}'):
        table.sample(100)
    table.configure(hindsight=Hindsight(tolerance=TOLERANCE))
    assert set(table.sample(100).id) == {0, 1, 2}


def test_a_step_that_disagrees_is_found_though_it_is_late_and_rare(client):
    table = line(client, tolerance=TOLERANCE)
    visit(table, np.arange(5000) + 1000)
    table.sample(1)
    table.add_episode(seen([0, 1], 100), [[0]], [-0.5])
    with pytest.raises(InvalidInput, match=r"got -0\.5"):
        table.sample(1)


@pytest.mark.parametrize("judge", [{"tolerance": TOLERANCE}, {"compute_reward": compute_reward}])
def test_a_termination_at_the_goal_must_be_declared(client, judge):
    table = line(client, **judge)
    visit(table, [0, 1], goal=1, terminated=True)
    with pytest.raises(InvalidInput, match="terminates=False"):
        table.sample(8)


def test_a_function_may_take_one_step_at_a_time_and_read_extras(client):
    def reward(achieved, desired, info):
        return (0.0 if abs(achieved[0] - desired[0]) < 0.1 else -1.0) - info["fuel"]

    extras = {"fuel": spaces.Box(0, 9, ())}
    table = client.table(
        "line", OBSERVATION, POINT, extras=extras, hindsight=Hindsight(compute_reward=reward)
    )
    table.add_episode(seen([0, 1, 2], 100), [[0], [0]], [-3, -5], extras={"fuel": [2, 4]})
    batch = table.sample(200, n_step=2, gamma=1)
    assert rows(batch, "reward") == {(0, 1, -7), (0, 2, -7), (1, 2, -4)}
    assert np.array_equal(batch.extras["fuel"], 2 + 2 * batch.id)


def test_functions_stay_in_the_client_and_travel_with_a_pickled_table(server):
    with autoeg.connect(server.address, token="a-secret-that-stays") as client:
        table = line(client, compute_reward=compute_reward)
        visit(table, [0, 1])
        assert table.settings.hindsight == Hindsight()
        with pytest.raises(InvalidInput, match="has no rule"):
            client.table("line").sample(8)
        pickled = pickle.dumps(table)
        assert b"a-secret-that-stays" not in pickled
        copy = pickle.loads(pickled)
        assert rows(copy.sample(50), "reward") == {(0, 1, 0)}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda client: Hindsight(strategy="past"), "strategy is 'past'"),
        (lambda client: Hindsight(tolerence=1), 'did you mean "tolerance"'),
        (lambda client: Hindsight(tolerance=1, compute_reward=compute_reward), "not both"),
        (lambda client: line(client, compute_reward="os:getcwd"), "callable"),
        (lambda client: client.table("t", POINT, POINT, hindsight=Hindsight()), "achieved_goal"),
        (lambda client: client.table("t", OBSERVATION, POINT, sampler="fifo", hindsight={}), "fifo"),
        (lambda client: client.table("t", OBSERVATION, POINT).sample(1, tolerance=1), "declared rule"),
    ],
)
def test_what_cannot_work_is_refused_by_name(client, make, message):
    with pytest.raises(InvalidInput, match=message):
        make(client)


def test_the_page_runs(server):
    found = run_examples("docs/hindsight.md", {"localhost:7400": server.address})
    batch, task = found["batch"], found["env"].unwrapped
    after = batch.next_observation
    assert batch.relabelled.any()
    assert np.array_equal(
        batch.reward, task.compute_reward(after["achieved_goal"], after["desired_goal"], {})
    )
