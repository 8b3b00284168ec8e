from concurrent.futures import ThreadPoolExecutor

import pytest

import autoeg
from tests.support.numbered import add_run, new_table
from tests.support.running import eventually

both_queues = pytest.mark.parametrize("sampler", ["fifo", "lifo"])


@both_queues
def test_each_step_goes_to_one_reader_once_across_restarts(replay, sampler):
    table = new_table(replay.client, capacity=50, sampler=sampler)

    def write(first):
        with replay.connect().table("t").writer() as writer:
            for start in range(first, first + 300, 30):
                add_run(writer, start, 30)

    def read():
        with replay.connect().table("t").batches(15, timeout=120) as stream:
            return [value for _ in range(20) for value in next(stream).observation.tolist()]

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, first) for first in (0, 300, 600)]
        readers = [pool.submit(read) for _ in range(3)]
        for rows in (100, 400):
            eventually(lambda rows=rows: table.stats().rows_sampled >= rows)
            replay.restart()
        assert sorted(value for reader in readers for value in reader.result()) == list(range(900))
        assert [writer.exception() for writer in writers] == [None] * 3
    assert table.stats().steps == 0


@both_queues
def test_a_batch_as_large_as_the_queue_does_not_deadlock(replay, sampler):
    table = new_table(replay.client, capacity=8, sampler=sampler)
    add_run(table, 0, 5)
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(replay.connect().table("t").sample, 8, timeout=120)
        add_run(table, 5, 5)
        assert len(batch.result()) == 8
    assert table.stats().steps == 2


@both_queues
def test_a_sample_that_times_out_takes_nothing(client, sampler):
    table = new_table(client, sampler=sampler)
    add_run(table, 0, 3)
    with pytest.raises(autoeg.Timeout, match="the reader waits for writers"):
        table.sample(4, timeout=0)
    assert sorted(table.sample(3).observation) == [0, 1, 2]


@pytest.mark.parametrize(
    ("sampler", "options", "name"),
    [
        ("fifo", {"length": 2}, "length"),
        ("fifo", {"stack": 2}, "stack"),
        ("fifo", {"synthetic": True}, "synthetic"),
        ("lifo", {"n_step": 2}, "n_step"),
    ],
)
def test_options_that_a_queue_cannot_serve_are_refused_by_name(client, sampler, options, name):
    table = new_table(client, sampler=sampler)
    add_run(table, 0, 3)
    with pytest.raises(autoeg.InvalidInput, match=f'{name} does not go with sampler="{sampler}"'):
        table.sample(1, **options)
    assert table.stats().steps == 3


@pytest.mark.parametrize(
    "settings",
    [{"eviction": "lowest_return"}, {"samples_per_insert": 0.5}, {"min_size": 11}],
    ids=lambda settings: next(iter(settings)),
)
def test_settings_that_would_stall_a_queue_are_refused_by_name(client, settings):
    name = next(iter(settings))
    with pytest.raises(autoeg.InvalidInput, match=name):
        new_table(client, capacity=10, sampler="fifo", **settings)
    with pytest.raises(autoeg.InvalidInput, match=name):
        new_table(client, capacity=10, sampler="fifo").configure(**settings)


def test_a_queue_takes_no_grafts(client):
    table = new_table(client, sampler="fifo")
    with pytest.raises(autoeg.InvalidInput, match='grafts do not go with sampler="fifo"'):
        table.add_grafts([autoeg.Grafting(0, 0.0, 0)])
    assert not table.stats().grafting


@both_queues
def test_a_full_queue_holds_its_writer_back_and_drops_nothing(replay, sampler):
    table = new_table(replay.client, capacity=4, sampler=sampler)
    add_run(table, 0, 4)
    writer = replay.connect().table("t").writer()
    add_run(writer, 10, 2)
    eventually(lambda: table.stats().waiting_writers)
    assert table.stats().steps == 4
    taken = [*table.sample(3).observation, *table.sample(3).observation]
    assert taken == ([0, 1, 2, 3, 10, 11] if sampler == "fifo" else [3, 2, 1, 11, 10, 0])
