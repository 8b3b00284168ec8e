"""What the page is told."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autoeg
from autoeg.episodes import Graft, Grafting, Segment
from autoeg_replay.dashboard import callers, curves, history, services
from autoeg_replay.dashboard.history import History, Point
from tests.support.running import eventually
from tests.support.stitched import add_counted, stitched_table
from tests.support.walks import SPACES


def point(time, **fields):
    return Point(*[0] * len(Point._fields))._replace(time=time, **fields)


def test_history_spans_the_whole_run_evenly_in_bounded_space():
    recorded = History()
    for second in range(10_000):
        recorded.add(point(second))
        assert len(recorded.points) <= history.MOST_POINTS
    assert [kept.time for kept in recorded.points] == list(range(0, 10_000, 64))
    assert [kept.time for kept in recorded.recent] == list(range(9940, 10_000))


@pytest.mark.parametrize(
    ("points", "state", "detail"),
    [
        ([(0, 0, None)], "absent", "Grafting is off"),
        ([(0, 0, 5), (30, 0, 9)], "absent", "Nothing grafted yet"),
        ([(0, 4, 0), (1, 5, 0)], "working", "Caught up"),
        ([(0, 4, 0), (1, 5, 0), (30, 5, 0)], "idle", "Caught up"),
        ([(0, 5, 0), (30, 5, 1)], "working", "1 episode behind"),
        ([(0, 5, 3), (30, 9, 3)], "working", "3 episodes behind"),
        ([(0, 5, 1), (30, 5, 7)], "failing", "Stalled, 7 episodes behind"),
    ],
)
def test_the_grafter_is_stalled_only_if_it_stays_behind_without_moving(points, state, detail):
    shown = services.grafter_state(
        [point(at, graft_cursor=cursor, grafter_lag=lag) for at, cursor, lag in points]
    )
    assert (shown.state, shown.detail) == (state, detail)


def test_returns_keep_their_extremes_and_means_when_100000_episodes_are_binned():
    rng = np.random.default_rng(0)
    ends, totals = 10**9 + rng.permutation(100_000) * 7, rng.normal(size=100_000)
    curve = curves.returns(ends, totals)
    assert curves.RETURN_BINS / 2 < len(curve.step) <= curves.RETURN_BINS + 1
    assert (min(curve.low), max(curve.high)) == (totals.min(), totals.max())
    assert curve.latest == pytest.approx(totals[np.argsort(ends)[-10:]].mean())
    inside = ends // 4096 == curve.step[50] // 4096
    assert (curve.mean[50], curve.low[50]) == pytest.approx((totals[inside].mean(), totals[inside].min()))


def test_a_long_graft_is_thinned_but_exact_at_its_seam(http, client):
    table = client.table("walker", **SPACES)
    add_counted(table, 1, [1] * 5000)
    add_counted(table, 2, [2] * 7000)
    table.add_grafts([Grafting(2, 1, 0, [Graft((Segment(1, 0, 1234), Segment(2, 77, 7000, 0.5)))])])
    drawing = http.get("/dashboard/tables/walker/grafts/1").json()
    graft, head, tail = (
        dict(zip(trace["step"], trace["earned"], strict=True))
        for trace in (drawing["trace"], *drawing["source_traces"])
    )
    assert max(map(len, (graft, head, tail))) <= curves.TRACE_POINTS + 2
    assert (graft[1234], head[1234], tail[77]) == (1234, 1234, 154)
    assert graft[1234 + 6923] == drawing["graft"]["total_reward"] == 1234 + 2 * 6923


def test_only_stored_grafts_are_listed(http, client):
    table = stitched_table(client, capacity=12)

    def listed(order):
        return [graft["id"] for graft in http.get(f"/dashboard/tables/walker/grafts?order={order}").json()]

    assert (listed("gain"), listed("newest"), listed("seam")) == ([1, 2], [2, 1], [2, 1])
    add_counted(table, 4, [0])
    assert listed("gain") == [2]


def test_the_writer_that_a_full_queue_holds_is_told_from_one_that_is_done(http, replay, client):
    table = client.table("queue", **SPACES, sampler="fifo", capacity=4)
    add_counted(table, 1, [0] * 4)
    (done,) = http.get("/dashboard/tables/queue").json()["callers"]

    def waiting():
        shown = http.get("/dashboard/tables/queue").json()["callers"]
        return [(caller["role"], caller["client"]) for caller in shown if caller["state"] == "waiting"]

    with autoeg.connect(replay.address, timeout=120) as other, ThreadPoolExecutor(1) as pool:
        pool.submit(add_counted, other.table("queue"), 2, [0])
        held = eventually(waiting)
        table.sample(4)
    (role, name), *others = held
    assert (role, others) == ("writer", [])
    assert name != done["client"]
    assert waiting() == []


def test_callers_go_from_active_or_failing_to_idle_to_forgotten(client, replay):
    table = stitched_table(client, "ageing")
    with pytest.raises(autoeg.InvalidInput):
        table.sample(1, tolerance=0.5)
    service, stats, now = replay.service, table.stats(), time.monotonic()

    def states(later):
        service.forget_quiet_callers(now + later)
        return [caller.state for caller in service.callers(stats, now + later)]

    assert states(-1000) == ["active", "failing"]
    assert states(callers.ACTIVE_SECONDS + 1) == ["idle", "idle"]
    assert states(callers.REMEMBERED_SECONDS + 1) == []
