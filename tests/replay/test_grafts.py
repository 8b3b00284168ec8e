import numpy as np
import pytest
from pytest import approx

import autoeg
from autoeg import Graft, Grafting, GraftReceipt, Segment
from tests.support.numbered import add_run, new_table

# Observations 0, 1, then 12, 13, and the termination at 14.
JOINED = Graft((Segment(1, 0, 2), Segment(2, 2, 4, seam_error=0.3)))


@pytest.fixture
def table(replay):
    table = new_table(replay.client, capacity=12, max_grafts=3)
    add_run(table, 0, rewards=[1, 2, 0, 0])
    add_run(table, 10, rewards=[0, 0, 4, 8], terminated=True)
    return table


def test_a_graft_is_measured_and_copies_no_step(table):
    before = table.stats()
    assert table.add_grafts([Grafting(1, 0.5, 0, [JOINED])]) == [
        GraftReceipt(added=1, graft_steps=4, steps=8)
    ]
    assert list(table.grafts()) == [Graft(JOINED.segments, id=1, total_reward=15, gain=12, epsilon=0.5)]
    stats = table.stats()
    assert (stats.steps, stats.bytes, stats.grafts, stats.graft_cursor) == (8, before.bytes, 1, 1)


@pytest.mark.parametrize(("asked", "share"), [(False, 0), (0.25, 0.25), (0.01, 0.01), (True, 4 / 12), (1, 1)])
def test_the_share_of_grafted_rows(table, asked, share):
    table.add_grafts([Grafting(1, 0.5, 0, [JOINED])])
    with table.batches(10, synthetic=asked, seed=0) as stream:
        counts = np.array([next(stream).synthetic.sum() for _ in range(1000)])
    assert counts.mean() / 10 == approx(share, abs=0.005)
    assert np.ptp(counts) <= 1


def test_without_a_fitting_graft_every_row_is_real(table):
    assert not table.sample(64, synthetic=1.0).synthetic.any()
    table.add_grafts([Grafting(1, 0.5, 0, [JOINED])])
    assert not table.sample(64, synthetic=1.0, epsilon=0.29).synthetic.any()
    assert table.sample(64, synthetic=1.0, epsilon=0.3).synthetic.all()


@pytest.mark.parametrize(
    ("cross_seams", "expected"), [(False, (2, 0.5, 2, False)), (True, (2 + 2 + 2, 0, 14, True))]
)
def test_a_window_stops_at_a_seam_unless_asked_to_cross(table, cross_seams, expected):
    table.add_grafts([Grafting(1, 0.5, 0, [JOINED])])
    batch = table.sample(100, synthetic=1.0, n_step=3, gamma=0.5, cross_seams=cross_seams, seed=0)
    row = batch[np.argmax(batch.observation == 1)]
    assert (row.reward, row.discount, row.next_observation, row.terminated) == expected


def test_a_newer_horizon_purges_and_an_older_one_is_refused(replay, table):
    receipts = table.add_grafts([Grafting(1, 0.5, 1, [JOINED, JOINED]), Grafting(2, 0.4, 2, [JOINED])])
    assert [receipt.graft_steps for receipt in receipts] == [8, 4]
    replay.restart()
    with pytest.raises(autoeg.Conflict, match="horizon 1, but the table is at horizon 2"):
        table.add_grafts([Grafting(0, 0.5, 1, [JOINED])])
    assert [(graft.id, graft.horizon) for graft in table.grafts()] == [(3, 2)]
    assert (table.stats().epsilon, table.stats().horizon) == (0.4, 2)


def test_a_repeated_grafting_adds_nothing(replay, table):
    table.add_grafts([Grafting(1, 0.5, 0, [JOINED])])
    replay.restart()
    assert table.add_grafts([Grafting(1, 0.5, 0, [JOINED])])[0].added == 0
    assert table.stats().grafts == 1


def test_unnumbered_grafts_whose_answer_is_lost_are_added_once(replay, table, monkeypatch):
    call, requests = replay.service.call, []

    def lose_the_first_answer(method, request):
        answer = call(method, request)
        if method == "AddGrafts":
            requests.append(request)
            if len(requests) == 1:
                raise autoeg.Unavailable("the connection dropped")
        return answer

    monkeypatch.setattr(replay.service, "call", lose_the_first_answer)
    table.add_grafts([Grafting(0, 0.5, 0, [JOINED])])
    assert (len(requests), table.stats().grafts) == (2, 1)
    table.add_grafts([Grafting(0, 0.5, 0, [JOINED])])
    replay.restart()
    replay.service.call("AddGrafts", requests[0])
    assert table.stats().grafts == 2


def test_a_graft_dies_with_the_first_step_of_any_source(replay, table):
    table.add_grafts(
        [Grafting(1, 0.5, 0, [Graft((Segment(2, 0, 1), Segment(1, 3, 4))), Graft((Segment(2, 0, 4),))])]
    )
    add_run(table, 20, 5)
    for _ in range(2):
        assert [graft.id for graft in table.grafts()] == [2]
        assert set(table.sample(100, synthetic=1.0, seed=0).observation) == {10, 11, 12, 13}
        replay.restart()
    assert table.add_grafts([Grafting(2, 0.5, 0, [JOINED])])[0].added == 0


def test_grafts_are_listed_across_pages(client):
    table = new_table(client, max_grafts=2400)
    add_run(table, 0, 3)
    long = Graft((Segment(1, 0, 1), Segment(1, 1, 2), Segment(1, 2, 3)))
    table.add_grafts([Grafting(1, 0.5, 0, [long] * 2500)])
    assert [(g.id, g.segments) for g in table.grafts()] == [(n, long.segments) for n in range(101, 2501)]
    assert [graft.id for graft in table.grafts(after=2498)] == [2499, 2500]


def test_grafted_rows_take_no_part_in_priorities(client):
    table = new_table(client, capacity=2, sampler="prioritized", alpha=1)
    add_run(table, 0, 2, priorities=[1, 4])
    table.add_grafts([Grafting(1, 0.5, 0, [Graft((Segment(1, 1, 2),))])])
    grafted = table.sample(8, synthetic=1.0)
    table.update_priorities(grafted.id, np.full(8, 100))
    batch = table.sample(200, synthetic=0.5, beta=1, seed=0)
    rows = zip(batch.observation, batch.synthetic, batch.weight, strict=True)
    assert set(rows) == {(0, False, 1), (1, False, 0.25), (1, True, 1)}


def one(*segments):
    return Grafting(2, 0.5, 0, [Graft(segments)])


@pytest.mark.parametrize(
    ("grafting", "cause"),
    [
        (one(), "no segment"),
        (one(Segment(1, 2, 2)), r"no segment \[2, 2\)"),
        (one(Segment(1, 0, 5)), "past its end"),
        (one(Segment(2, 0, 4), Segment(1, 0, 1)), "past its termination"),
        (one(Segment(3, 0, 1)), "names episode 3"),
        (one(Segment(1, -1, 1)), "takes a list of Grafting"),
        (one(Segment(1, 0, 1, float("nan"))), "seam error nan"),
        (one(*[Segment(1, 0, 1)] * 100_000), "limit of 100,000 segments"),
        (Grafting(3, 0.5, 0), "no episode has the number 3"),
        (Grafting(2, -1.0, 0), "epsilon -1"),
        (JOINED, "takes a list of Grafting"),
    ],
)
def test_a_bad_graft_refuses_its_whole_request(table, grafting, cause):
    before = table.stats()
    with pytest.raises(autoeg.InvalidInput, match=cause):
        table.add_grafts([Grafting(1, 0.5, 0, [JOINED]), grafting])
    assert table.stats() == before
