"""A shard goes down and comes back, on real gRPC."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import autoeg
from autoeg_actor import service
from autoeg_actor.settings import ActorSettings
from tests.support.numbered import add_run, new_table, shares, transitions
from tests.support.running import eventually, running
from tests.support.slide import SLIDE, slide_table


@pytest.fixture
def table(fleet):
    table = new_table(fleet.connect(), sampler="prioritized", alpha=1)
    for index, shard in enumerate(table.shards):
        add_run(shard, index, 1, priorities=[index + 1])
    return table


def drawn(table):
    return shares(table.sample(20_000, seed=0).observation)


@pytest.mark.parametrize("lost", [0, 2])
def test_sampling_goes_on_and_takes_the_shard_back(fleet, table, lost):
    left = {step: (step + 1) / (5 - lost) for step in range(3) if step != lost}
    assert table.stats().shards_down == 0
    with table.batches(64, beta=1) as stream:
        next(stream)
        fleet.stop(lost)
        assert drawn(table) == approx(left, abs=0.015)
        batch = [next(stream) for _ in range(400)][-1]
        assert set(batch.observation) == left.keys()
        assert batch.weight == approx((min(left) + 1) / (batch.observation + 1))
        assert (table.stats().shards_down, table.stats().steps) == (1, 3)
        fleet.start(lost)
        eventually(lambda: lost in next(stream).observation)
    assert drawn(table) == approx({0: 1 / 6, 1: 2 / 6, 2: 3 / 6}, abs=0.015)


def test_a_shard_that_fails_between_weighing_and_drawing_is_left_out(fleet, table, monkeypatch):
    from autoeg.client.shards import mixing

    divide, stops = mixing.divide, [2]

    def stop_and_divide(*arguments):
        while stops:
            fleet.stop(stops.pop())
        return divide(*arguments)

    monkeypatch.setattr(mixing, "divide", stop_and_divide)
    assert shares(table.sample(20_000, timeout=0, seed=0).observation) == approx(
        {0: 1 / 3, 1: 2 / 3}, abs=0.015
    )


def test_priorities_for_a_shard_that_is_down_arrive_when_it_is_back(fleet, table):
    batch = table.sample(200, seed=0)
    fleet.stop(2)
    table.update_priorities(batch.id, np.where(batch.observation == 2, 98, 1))
    fleet.start(2)
    eventually(lambda: not table.stats().shards_down)
    assert drawn(table) == approx({0: 0.01, 1: 0.01, 2: 0.98}, abs=0.005)


def test_a_silent_shard_delays_one_sample_only(fleet, table, monkeypatch):
    from autoeg.client.shards import calls

    waits = []
    with fleet.proxies[1].muted(), monkeypatch.context() as patch:
        wait = calls.wait
        patch.setattr(calls, "wait", lambda futures, limit: waits.append(wait(futures, limit and 3)))
        for _ in range(5):
            assert set(drawn(table)) == {0, 2}
        assert table.stats().shards_down == 1
    assert sum(bool(outcome.not_done) for outcome in waits) == 1
    eventually(lambda: 1 in table.sample(64).observation)


def test_new_episodes_avoid_the_shard_and_its_open_one_waits_for_it(fleet):
    table = new_table(fleet.connect())
    with table.writer() as writer:
        for lane in range(3):
            writer.reset(10 * lane, lane=lane)
            writer.step(0, 0, 10 * lane + 1, lane=lane)
        writer.flush()
        fleet.stop(1)
        for lane in range(3):
            writer.step(0, 0, 10 * lane + 2, True, lane=lane)
        time.sleep(1.1)  # Until the next roll call.
        for first in (100, 110):
            add_run(table, first, 2)
            add_run(writer, first + 100, 2)
        assert len(set(table.sample(1000, seed=0).observation)) == 12
        assert writer.stuck
        fleet.start(1)
    firsts = (0, 10, 20, 100, 110, 200, 210)
    assert transitions(table) == [(first + at, first + at + 1) for first in firsts for at in range(2)]
    assert table.shards[1].stats().steps == 2


def test_an_actor_goes_on_writing_to_the_other_shards(fleet):
    table = slide_table(fleet.connect())
    every_shard = SimpleNamespace(address=fleet.addresses)
    arguments = {"task": SLIDE, "table_settings": {}, "steps": None}
    with running(service.run, ActorSettings(warmup_steps=10**9), every_shard, **arguments) as actor:
        eventually(lambda: table.shards[1].stats().steps)
        fleet.stop(1)
        before = table.shards[2].stats().steps
        eventually(lambda: table.shards[2].stats().steps > before + 500)
        fleet.start(1)
        back = table.shards[1].stats().steps
        eventually(lambda: table.shards[1].stats().steps > back + 500)
    actor.result()


def test_tables_open_without_the_shard_but_nothing_changes_without_it(fleet, table):
    new_table(fleet.connect(), "other")
    fleet.stop(0)
    client = fleet.connect(timeout=2)
    first, other = new_table(client, sampler="prioritized"), client.table("other")
    assert set(drawn(first)) == {1, 2}
    for change in (first.delete, lambda: first.configure(min_size=9), lambda: new_table(client, "third")):
        with pytest.raises(autoeg.Unavailable, match=fleet.addresses[0]):
            change()
    fleet.start(0)
    eventually(lambda: not first.stats().shards_down)
    assert client.tables() == ["other", "t"] and client.table("t").settings.min_size == 0
    add_run(first.shards[0], 50, 1)
    add_run(other.shards[0], 60, 1)
    assert transitions(other) == [(60, 61)]


def test_with_every_shard_down_the_error_says_so(fleet, table):
    for shard in range(3):
        fleet.stop(shard)
    with pytest.raises(autoeg.Unavailable, match="every shard is down: cannot reach replay"):
        table.sample(1, timeout=0.2)
