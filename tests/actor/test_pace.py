import math

import pytest

from autoeg_actor import pace
from autoeg_actor.pace import Pace


def run_fleet(actors, limit):
    """The steps written by actors that all look at once, and how often each looked."""
    paces, written, looks = [Pace() for _ in range(actors)], 0, 0
    while written < limit:
        written += sum(len(list(each.stretch(written, limit - written))) for each in paces)
        looks += 1
    return written, looks


@pytest.mark.parametrize(("actors", "most_over"), [(1, 0), (4, 4), (50, 50 * 100)])
def test_a_fast_fleet_seldom_looks_and_still_stops_at_its_limit(monkeypatch, actors, most_over):
    monkeypatch.setattr(pace, "LOOK_SECONDS", math.inf)
    limit = 50_000 * actors
    written, looks = run_fleet(actors, limit)
    assert limit <= written <= limit + most_over
    assert looks < 100  # A look every 100 steps would make 500.


def test_a_slow_actor_looks_at_every_flush(monkeypatch):
    monkeypatch.setattr(pace, "LOOK_SECONDS", 0)
    slow = Pace()
    assert [len(list(slow.stretch(written, 10**6))) for written in (0, 100, 200)] == [100] * 3
