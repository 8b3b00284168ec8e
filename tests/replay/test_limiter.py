import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import autoeg
from autoeg_replay import limiter
from tests.support.numbered import add_run, new_table
from tests.support.running import eventually


@pytest.fixture(autouse=True)
def patient_writers(monkeypatch):
    """So that a slow machine does not make a reader look gone."""
    monkeypatch.setattr(limiter, "READER_PATIENCE_SECONDS", 600)


@pytest.fixture
def table(replay):
    """As its reader sees it, after that reader's first sample has used up the credit."""
    table = new_table(replay.client, samples_per_insert=4, slack=40)
    add_run(table, 0, 1)
    table.sample(4)
    return table


@pytest.fixture
def held_writer(replay, table):
    """Another client's writer, with 20 steps stored and 5 held back."""
    writer = replay.connect().table("t").writer()
    add_run(writer, 0, 20)
    writer.flush()
    add_run(writer, 0, 5)
    eventually(lambda: table.stats().waiting_writers)
    assert writer.acknowledged == 20
    yield writer
    table.configure(samples_per_insert=None)


def test_a_reader_gets_its_credit_and_no_more(client):
    table = new_table(client, samples_per_insert=2.5, min_size=10)
    add_run(table, 0, 9)
    with pytest.raises(autoeg.Timeout, match=r"reader waits for writers: .* 9 of the 10 steps that min_size"):
        table.sample(1, timeout=0)
    add_run(table, 0, 5)
    table.sample_sequences(3, 3)
    with pytest.raises(autoeg.Timeout, match=r"samples_per_insert=2\.5 leaves credit for 1 of the 2 rows"):
        table.sample(2, timeout=0)
    table.sample(100, paced=False)
    stats = table.stats()
    assert (stats.credit, stats.rows_paced, stats.rows_sampled) == (1, 9, 109)


def test_a_held_writer_says_whom_it_waits_for(replay, table, held_writer):
    writer = replay.connect().table("t").writer(timeout=0.1)
    add_run(writer, 0, 1)

    def complaint():
        with pytest.raises(autoeg.Timeout) as caught:
            writer.flush()
        return "waits for readers, who are 80 rows behind samples_per_insert=4" in str(caught.value)

    eventually(complaint)
    table.configure(samples_per_insert=None)
    eventually(lambda: writer.acknowledged)


@pytest.mark.parametrize(
    "relief",
    [
        lambda table: table.sample(40),
        lambda table: table.sample(90, timeout=120),
        lambda table: table.configure(slack=80),
        lambda table: table.configure(samples_per_insert=None),
    ],
    ids=["the reader catches up", "the reader wants more than the slack", "more slack", "no limiter"],
)
def test_a_held_writer_goes_on(table, held_writer, relief):
    relief(table)
    held_writer.flush()
    assert table.stats().steps == 26


def test_a_reader_that_left_holds_nobody_back(monkeypatch, table, held_writer):
    monkeypatch.setattr(limiter, "READER_PATIENCE_SECONDS", 0)
    held_writer.flush()
    assert table.stats().steps == 26


def test_imports_grafts_and_policies_are_exempt(replay, table, held_writer):
    other = replay.connect().table("t")
    with other.writer(paced=False) as importer:
        add_run(importer, 0, 100)
    other.add_grafts([autoeg.Grafting(1, 0.1, 0, [autoeg.Graft((autoeg.Segment(1, 0, 1),))])])
    other.publish_policy(b"policy")
    stats = table.stats()
    assert (stats.steps, stats.credit, stats.grafts, stats.policy_version) == (121, 80, 1, 1)


def test_a_new_rate_applies_at_once_and_survives_a_restart(replay, table):
    add_run(table, 0, 10)
    replay.connect().table("t").configure(samples_per_insert=1)
    add_run(table, 0, 10)
    table.sample(7)
    replay.restart()
    add_run(table, 0, 10)
    assert table.stats().credit == 40 + 10 - 7 + 10


def test_a_debt_survives_a_restart(replay, table, held_writer):
    replay.restart()
    table.sample(1)
    late = replay.connect().table("t").writer()
    add_run(late, 0, 1)
    eventually(lambda: table.stats().waiting_writers)
    assert late.acknowledged == 0


@pytest.mark.parametrize("change", [{"min_size": 0}, {"samples_per_insert": None, "min_size": 1}])
def test_a_change_of_settings_wakes_a_reader(replay, change):
    table = new_table(replay.client, min_size=100)
    add_run(table, 0, 1)
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(replay.connect().table("t").sample, 5, timeout=120)
        eventually(lambda: table.stats().waiting_readers)
        table.configure(**change)
        assert len(batch.result()) == 5


def test_one_thread_can_write_and_sample_in_turn(client):
    table = new_table(client, samples_per_insert=8, slack=1)
    with table.writer() as writer, table.batches(32) as stream:
        writer.reset(0)
        for step in range(1, 101):
            writer.step(0, 0, step)
            if step % 20 == 0:
                assert [len(next(stream)) for _ in range(5)] == [32] * 5
    assert table.stats().rows_paced == 800


@pytest.mark.parametrize(("rate", "slack", "batch_size"), [(4, 64, 16), (0.5, 1, 8)])
def test_the_ratio_holds_among_several_writers_and_readers(replay, rate, slack, batch_size):
    table = new_table(replay.client, samples_per_insert=rate, slack=slack)
    done, steps = threading.Event(), 96

    def write():
        with replay.connect().table("t").writer() as writer:
            writer.reset(0)
            for step in range(steps):
                writer.step(0, 0, step)

    def read():
        with replay.connect().table("t").batches(batch_size, timeout=0.05) as stream:
            while not done.is_set():
                with suppress(autoeg.Timeout):
                    next(stream)
                stats = table.stats()
                assert stats.rows_paced <= rate * stats.steps_written

    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            eventually(lambda: table.stats().waiting_readers)
            for writer in [pool.submit(write) for _ in range(3)]:
                writer.result()
            eventually(lambda: table.stats().rows_paced == rate * 3 * steps)
        finally:
            done.set()
        assert [reader.exception() for reader in readers] == [None, None]
