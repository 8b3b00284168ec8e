import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import autoeg
from tests.support.numbered import add_run, new_table
from tests.support.running import eventually


def drain(table, batch_size):
    rows = 0
    with suppress(autoeg.Timeout):
        while True:
            rows += len(table.sample(batch_size, timeout=0))
    return rows


def test_a_batch_pools_the_credit_of_all_shards_and_gets_no_more(three):
    table = new_table(three(), samples_per_insert=2)
    for shard, length in zip(table.shards, (1, 2, 4), strict=True):
        add_run(shard, 0, length)
    assert table.stats().credit == 14
    assert len(table.sample(11, timeout=0)) == 11
    with pytest.raises(autoeg.Timeout, match="credit for 3 of the 4 rows"):
        table.sample(4, timeout=0)
    assert len(table.sample(100, paced=False)) == 100
    stats = table.stats()
    assert (stats.credit, stats.rows_paced, stats.rows_sampled) == (3, 11, 111)


def test_sequences_and_whole_episodes_pay_for_each_step(three):
    table = new_table(three(), samples_per_insert=10)
    for shard in table.shards:
        add_run(shard, 0, 4)
    table.sample_sequences(5, 3)
    table.sample_episodes(5)
    assert drain(table, 1) == 120 - 15 - 20


def test_min_size_is_of_the_whole_table(three):
    table = new_table(three(), min_size=30, samples_per_insert=1)
    add_run(table.shards[0], 0, 28)
    assert table.stats().credit == 0
    with pytest.raises(autoeg.Timeout, match="2 more steps"):
        table.sample(1, timeout=0)
    add_run(table.shards[1], 100, 2)
    table.configure(samples_per_insert=None)
    assert {100, 101} < set(table.sample(1000, seed=0, timeout=0).observation)


def test_racing_readers_never_get_more_than_was_earned(three):
    table = new_table(three(), samples_per_insert=10)
    for shard in table.shards:
        add_run(shard, 0, 50)
    readers = [three().table("t") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        rows = sum(pool.map(drain, readers, [7] * 4))
    assert rows + sum(drain(reader, 1) for reader in readers) == 1500


def test_a_writer_and_a_reader_of_batches_larger_than_the_slack_pace_each_other(three):
    table = new_table(three(), samples_per_insert=4, slack=16)
    reader, first_read = three().table("t"), threading.Event()

    def write():
        with table.writer() as writer:
            for episode in range(50):
                add_run(writer, 0, 5)
                writer.flush()
                if episode == 4:
                    first_read.wait(60)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        reader.sample(100, timeout=60)
        first_read.set()
        assert eventually(lambda: (stats := table.stats()).waiting_writers and stats).steps_written < 100
        with reader.batches(100, timeout=60) as stream:
            assert [len(next(stream)) for _ in range(9)] == [100] * 9
        writing.result()
    assert (table.stats().rows_paced, table.stats().credit) == (1000, 0)


def test_a_held_back_writer_with_a_short_timeout_still_delivers_as_it_closes(three):
    table = new_table(three(), samples_per_insert=4, slack=1)
    add_run(table, 0, 1)
    three().table("t").sample(1)
    with table.writer(timeout=1) as writer:
        for _ in range(3):
            add_run(writer, 0, 5)
            writer.flush()
        add_run(writer, 0, 5)
    assert table.stats().steps == 21
