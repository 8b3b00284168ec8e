"""Each test runs with a declared rule, which replay applies, and with functions, which the client applies."""

import numpy as np
import pytest

import autoeg
from autoeg import Graft, Grafting, Segment
from autoeg_replay import embedded
from tests.support.line import (
    OBSERVATION,
    POINT,
    TOLERANCE,
    compute_reward,
    compute_terminated,
    rows,
    seen,
    visit,
)


@pytest.fixture(params=["rule", "function"])
def hindsight(request):
    def make(terminates=False, **settings):
        if request.param == "rule":
            return autoeg.Hindsight(tolerance=TOLERANCE, terminates=terminates, **settings)
        ends = {"compute_terminated": compute_terminated} if terminates else {"terminates": False}
        return autoeg.Hindsight(compute_reward=compute_reward, **ends, **settings)

    return make


@pytest.fixture(params=["fresh", "wrapped", "restarted"])
def filled(request, tmp_path):
    """Opens a table that holds just the `steps` steps that `fill` writes, however it came to."""
    clients = []

    def make(hindsight, steps, fill, **settings):
        clients.append(embedded.connect(str(tmp_path)))
        table = clients[-1].table("line", OBSERVATION, POINT, capacity=steps, hindsight=hindsight, **settings)
        for _ in range(0 if request.param == "fresh" else 2 * steps + 1):
            visit(table, [-50, -60])
        fill(table)
        if request.param == "restarted":
            clients[-1].close()
            clients.append(embedded.connect(str(tmp_path)))
            table = clients[-1].table("line", hindsight=hindsight)
        return table

    yield make
    clients[-1].close()


def test_a_new_goal_ends_a_task_that_ends_at_its_goal(filled, hindsight):
    table = filled(hindsight(terminates=True), 3, lambda table: visit(table, [0, 1, 2, 3]))
    found = rows(table.sample(600, gamma=0.5), "reward", "terminated", "discount")
    assert {row for row in found if row[0] == 1} == {(1, 2, 0, True, 0), (1, 3, -1, False, 0.5)}


def test_termination_is_judged_row_by_row(filled, hindsight):
    settings = hindsight(terminates=True, strategy="final")
    table = filled(settings, 3, lambda table: visit(table, [-1, 0, 4.99, 5]))
    found = {(round(at, 2), ended) for at, _, ended in rows(table.sample(300), "terminated")}
    assert found == {(-1, False), (0, True), (4.99, True)}


def test_goals_never_come_from_another_writer(filled, hindsight):
    def interleave(table):
        with table.writer() as a, table.writer() as b:
            a.reset(seen(0, 100))
            b.reset(seen(10, 100))
            for step in (1, 2):
                for writer, start in ((a, 0), (b, 10)):
                    writer.step([0], -1, seen(start + step, 100), truncated=step == 2)
                    writer.flush()

    found = rows(filled(hindsight(), 4, interleave).sample(600))
    assert found == {(0, 1), (0, 2), (1, 2), (10, 11), (10, 12), (11, 12)}


def test_an_episode_of_one_step(filled, hindsight):
    table = filled(hindsight(), 1, lambda table: visit(table, [0, 1]))
    assert rows(table.sample(50), "reward") == {(0, 1, 0)}


@pytest.mark.parametrize(
    ("strategy", "goals"),
    [("future", {2, 3}), ("final", {3}), ("episode", {1, 2, 3}), ("random", {1, 2, 3, 11})],
)
def test_strategies_draw_evenly_from_their_goals(client, hindsight, strategy, goals):
    table = client.table("line", OBSERVATION, POINT, hindsight=hindsight(strategy=strategy, k=3))
    visit(table, [0, 1, 2, 3])
    visit(table, [10, 11])
    batch = table.sample(8000, seed=0)
    assert batch.relabelled.mean() == pytest.approx(0.75, abs=0.02)
    kept = batch[~batch.relabelled]
    assert (kept.observation["desired_goal"] == 100).all() and (kept.reward == -1).all()
    drawn = batch.observation["desired_goal"][batch.relabelled & (batch.id == 1)]
    values, counts = np.unique(drawn, return_counts=True)
    assert set(values) == goals
    assert counts / counts.sum() == pytest.approx(1 / len(goals), abs=0.05)


def test_store_both_gives_each_step_one_new_goal_half_the_time(client, hindsight):
    table = client.table("line", OBSERVATION, POINT, hindsight=hindsight(store_both=True))
    visit(table, range(201))
    batch = table.sample(8000, seed=0)
    found = rows(batch)
    assert batch.relabelled.mean() == pytest.approx(0.5, abs=0.03)
    assert sorted(at for at, _ in found) == list(range(200))
    assert np.mean([(goal - at - 0.5) / (200 - at) for at, goal in found]) == pytest.approx(0.5, abs=0.07)


def test_reaching_the_old_goal_no_longer_ends_a_row_but_a_fall_does(client, hindsight):
    table = client.table("line", OBSERVATION, POINT, hindsight=hindsight(True, strategy="episode"))
    visit(table, [0, 1, 2], goal=2, terminated=True)
    visit(table, [10, 11, 12], terminated=True)
    found = rows(table.sample(800), "reward", "terminated", "truncated")
    assert {(1, 1, -1, False, True), (1, 2, 0, True, False), (11, 11, -1, True, False)} <= found


@pytest.mark.parametrize(
    ("terminates", "expected"),
    [
        (False, {1: (-0.75, 0.125, 3), 2: (-1.25, 0.125, 3), 3: (-1.5, 0.125, 3), 4: (-1.75, 0.125, 3)}),
        (True, {1: (0, 0, 1), 2: (-1, 0, 2), 3: (-1.5, 0, 3), 4: (-1.75, 0.125, 3)}),
    ],
)
def test_n_step_returns_use_one_goal_and_stop_where_it_ends_them(client, hindsight, terminates, expected):
    table = client.table("line", OBSERVATION, POINT, hindsight=hindsight(terminates))
    visit(table, [0, 1, 2, 3, 4])
    batch = table.sample(1000, n_step=3, gamma=0.5, step_rewards=True)
    assert np.nansum(batch.step_rewards * [1, 0.5, 0.25], axis=1) == pytest.approx(batch.reward)
    batch = batch[batch.relabelled & (batch.id == 0)]
    after = batch.next_observation
    found = zip(
        after["desired_goal"][:, 0], batch.reward, batch.discount, after["observation"][:, 0], strict=True
    )
    assert set(found) == {(goal, *values) for goal, values in expected.items()}


def test_priorities_choose_the_step_and_weigh_it(client, hindsight):
    table = client.table("line", OBSERVATION, POINT, sampler="prioritized", alpha=1, hindsight=hindsight())
    visit(table, [0, 1, 2], priorities=[1, 3])
    batch = table.sample(4000, beta=1, seed=0)
    assert batch[batch.relabelled].id.mean() == pytest.approx(0.75, abs=0.03)
    assert batch.weight == pytest.approx(np.where(batch.id == 0, 1, 1 / 3))


def test_goals_and_windows_of_grafted_rows_stop_at_the_seam(client, hindsight):
    table = client.table("line", OBSERVATION, POINT, hindsight=hindsight())
    visit(table, [0, 1, 2, 3])
    visit(table, [10, 11, 12, 13])
    table.add_grafts([Grafting(2, 1.0, 0, [Graft((Segment(1, 0, 2), Segment(2, 1, 3, 0.5)))])])
    batch = table.sample(800, synthetic=1.0, n_step=3, gamma=1, cross_seams=True)
    assert batch.synthetic.all()
    assert rows(batch, "reward") == {
        (0, 1, -1),
        (0, 2, -1),
        (1, 2, 0),
        (11, 12, -1),
        (11, 13, -1),
        (12, 13, 0),
    }
    assert set(batch.next_observation["observation"].ravel()) == {2, 13}


def test_a_sequence_an_episode_and_a_stack_each_have_one_goal(client, hindsight):
    table = client.table("line", OBSERVATION, POINT, hindsight=hindsight(k=1e6))
    visit(table, [0, 1, 2, 3, 4])
    batch = table.sample_sequences(200, length=2, stack=2, seed=0)
    goals, reached = batch.observation["desired_goal"], batch.next_observation["achieved_goal"][:, :, -1, 0]
    assert goals.shape == (200, 2, 2, 1)
    assert (goals == goals[:, :1, :1]).all() and (goals[:, :, 0, 0] >= reached).all()
    assert np.array_equal(batch.reward == 0, goals[:, :, 0, 0] == reached)
    (episode,) = table.sample_episodes(1, seed=0)
    assert episode.reward.tolist() == [-1, -1, -1, 0]


def test_a_stream_relabels_and_the_table_keeps_what_was_recorded(server, hindsight):
    with autoeg.connect(server.address) as client:
        table = client.table("line", OBSERVATION, POINT, hindsight=hindsight())
        visit(table, [0, 1, 2])
        with table.batches(300) as batches:
            assert rows(next(batches), "reward") == {(0, 1, 0), (0, 2, -1), (1, 2, 0)}
        plain = table.sample(100, relabel=False)
        assert not plain.relabelled.any() and (plain.reward == -1).all()
        assert (next(table.episodes()).observations["desired_goal"] == 100).all()
