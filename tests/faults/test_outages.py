"""One fault at a time, at the worst moment."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import autoeg
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import storage
from tests.faults.scribes import Scribe, open_table, steps_of, stored_episodes, stored_steps
from tests.support.proxy import Proxy
from tests.support.running import eventually


def port_of(address):
    return int(address.rpartition(":")[2])


def test_a_write_and_a_queues_answer_are_repeated_when_their_replies_are_lost(server):
    with (
        Proxy(port_of(server.address)) as proxy,
        autoeg.connect(proxy.address, timeout=120) as client,
        autoeg.connect(server.address) as observer,
        ThreadPoolExecutor(1) as pool,
    ):
        table = open_table(client, sampler="fifo")
        seen, scribe = observer.table("walker"), Scribe(table).write(1).flush()
        with proxy.muted():
            scribe.write(9)
            eventually(lambda: seen.stats().steps > 1)
            assert scribe.writer.acknowledged == 1
        scribe.flush()
        assert stored_episodes(seen) == scribe.episodes
        with proxy.muted():
            batch = pool.submit(table.sample, 4, timeout=120)
            eventually(lambda: seen.stats().steps == 6)
        assert steps_of(batch.result()) + stored_steps(seen) == scribe.steps


def test_the_first_copy_of_a_request_does_nothing_when_it_comes_last(replay_on, monkeypatch):
    replay, requests = replay_on(":memory:"), []
    call = replay.service.call

    def record(method, request):
        if method in ("Write", "Sample"):
            requests.append((method, type(request).FromString(request.SerializeToString())))
        return call(method, request)

    monkeypatch.setattr(replay.service, "call", record)
    table = open_table(replay.client, sampler="fifo")
    scribe = Scribe(table).write(10)
    scribe.writer.close()
    eventually(lambda: any(isinstance(request, pb.WriteRequest) and request.close for _, request in requests))
    table.sample(2), table.sample(2)
    for method, request in requests:
        with suppress(autoeg.Conflict):
            call(method, request)
    assert stored_steps(table) == scribe.steps[4:]


def test_a_commit_that_landed_unanswered_is_kept_once_with_the_unsaved_priorities(
    own_redis, replay_on, caplog
):
    with Proxy(own_redis.port) as proxy:
        replay = replay_on(f"redis://{proxy.address}")
        table = open_table(replay.client, sampler="prioritized")
        scribe = Scribe(table).write(10).flush()
        while "rebuilding" not in caplog.text:
            with proxy.muted():
                scribe.write(5)
                eventually(lambda: proxy.swallowed)
                proxy.refuse()
            eventually(replay.service.tables.problem)
            # Sampling and priorities go on without the store.
            reader = replay.connect().table("walker")
            reader.update_priorities(np.arange(10), np.arange(10) == 3)
            assert {*reader.sample(50).id.tolist()} & {*range(10)} == {3}
            proxy.refuse(False)
            scribe.flush()
        assert stored_episodes(table) == scribe.episodes
        assert {*table.sample(500).id.tolist()} & {*range(10)} == {3}


def test_a_writers_buffer_is_bounded_in_an_outage_and_nothing_is_lost(own_redis, replay_on):
    table = open_table(replay_on(own_redis.url).client, capacity=50)
    scribe = Scribe(table, timeout=0.2)
    own_redis.kill()
    with pytest.raises((autoeg.Unavailable, autoeg.Timeout), match="The writer keeps its steps"):
        scribe.write(1000)
    assert len(scribe.steps) == 100 and scribe.writer.acknowledged == 0
    own_redis.start()
    eventually(lambda: scribe.writer.acknowledged == 100)
    assert stored_steps(table) == scribe.steps[-50:] and table.stats().steps_written == 100


def test_priorities_and_the_limiter_are_saved_without_a_shutdown(store, replay_on):
    replay = replay_on(store)
    table = open_table(replay.client, sampler="prioritized", samples_per_insert=3)
    Scribe(table).write(40).writer.close()
    table.sample(50)
    table.update_priorities(np.arange(40), np.arange(40) % 5)
    drawn = table.sample(200, seed=1, paced=False)
    committer = replay.service.tables.get("walker").committer

    def is_saved():
        with committer.turn() as contents:
            usage = storage.to_json(contents.limiter.usage)
            return usage == committer.saved_usage and not contents.mass_log.any_changed

    eventually(is_saved)
    # Like kill -9, this leaves the table no last word.
    committer.end(autoeg.Unavailable("killed"))
    replay.restart()
    again = table.sample(200, seed=1, paced=False)
    assert table.stats().credit == 3 * 40 - 50
    assert (again.id.tolist(), again.weight.tolist()) == (drawn.id.tolist(), drawn.weight.tolist())
    assert len({*drawn.weight.tolist()}) == 4


@pytest.mark.parametrize("eviction", ["oldest", "lowest_return"])
def test_on_a_full_redis_a_table_that_wraps_goes_on_and_one_that_grows_waits(own_redis, replay_on, eviction):
    replay = replay_on(own_redis.url)
    wrapping = open_table(replay.client, "wrapping", capacity=100, eviction=eviction)
    growing = open_table(replay.client, "growing")
    # Its records are larger than the writes to come, so most of those free no record.
    going = Scribe(wrapping).write(150).flush()
    waiting = Scribe(growing, timeout=0)
    with own_redis.full():
        waiting.write(5)
        eventually(lambda: replay.service.tables.get("growing").committer.full)
        with pytest.raises(autoeg.JournalFull, match=r'"growing": Redis at .* is full: raise its maxmemory'):
            eventually(lambda: _flush_unless_unanswered(waiting))
        assert growing.stats().steps == 0
        for _ in range(30):
            going.write(5).flush()
        assert wrapping.stats().steps_written == 300
        going.writer.close()
        wrapping.delete()
        assert not own_redis.client.keys("*wrapping*")
    eventually(lambda: waiting.writer.acknowledged == 5)
    assert stored_episodes(growing) == waiting.episodes
    assert not replay.service.tables.get("growing").committer.full


def _flush_unless_unanswered(scribe):
    with suppress(autoeg.Timeout):
        return scribe.flush()


def test_writes_wait_while_redis_may_evict_and_say_when_it_stops_syncing(own_redis, replay_on):
    replay = replay_on(own_redis.url)
    table = open_table(replay.client)
    scribe = Scribe(table).write(1).flush()
    assert scribe.writer.durable and table.stats().durable
    own_redis.client.config_set("appendfsync", "everysec")
    assert not scribe.write(1).flush().writer.durable and not table.stats().durable
    own_redis.client.config_set("maxmemory-policy", "allkeys-lru")
    assert "may evict the journal" in eventually(replay.service.tables.problem)
    late = Scribe(table, seed=1, timeout=0).write(1)
    with pytest.raises(autoeg.Unavailable, match="may evict the journal"):
        eventually(lambda: _flush_unless_unanswered(late))
    own_redis.client.config_set("maxmemory-policy", "noeviction")
    eventually(lambda: late.writer.acknowledged)


def test_a_changed_redis_password_holds_writers_back_and_does_not_end_them(own_redis, replay_on):
    replay = replay_on(own_redis.url)
    table = open_table(replay.client)
    own_redis.client.config_set("requirepass", "new")
    own_redis.client.client_kill_filter(_type="normal")
    scribe = Scribe(table).write(5)
    eventually(replay.service.tables.get("walker").problem)
    own_redis.client.config_set("requirepass", "")
    scribe.flush()
    assert stored_episodes(table) == scribe.episodes


@pytest.mark.parametrize("made_again", [False, True])
def test_a_second_owner_ends_the_first(redis_url, replay_on, made_again):
    first = replay_on(redis_url)
    stale = open_table(first.connect(timeout=0))
    kept = Scribe(open_table(first.client)).write(10)
    kept.writer.close()
    with first.service.tables.get("walker").committer.ordering:
        second = replay_on(redis_url)
        if made_again:
            second.client.table("walker").delete()
            kept = Scribe(open_table(second.client), seed=1).write(7).flush()
    with pytest.raises(autoeg.Unavailable, match="another owner took over"):
        stale.publish_policy(b"stale")
    assert "another owner" in first.service.tables.problem()
    with pytest.raises(autoeg.Conflict, match="another replay took over"):
        open_table(first.client, "other")
    table = second.client.table("walker")
    assert table.publish_policy(b"fresh") == 1 and stored_episodes(table) == kept.episodes


def test_a_redis_that_comes_back_empty_is_reported_and_the_table_can_be_made_again(own_redis, replay_on):
    client = replay_on(own_redis.url).client
    table = open_table(client)
    Scribe(table).write(10).writer.close()
    own_redis.client.flushall()
    with pytest.raises(autoeg.NotFound):
        Scribe(table).write(1).writer.close()
    assert client.tables() == []
    scribe = Scribe(table := open_table(client)).write(3).flush()
    assert stored_episodes(table) == scribe.episodes
