"""What a client holds open, and what it delivers as its program ends."""

import pickle
import subprocess
import sys
import threading

import pytest

import autoeg
from tests.support.numbered import add_run, new_table, transitions


def writer_threads():
    return sum(thread.name == "autoeg-writer" for thread in threading.enumerate())


@pytest.mark.parametrize("flush_first", [False, True])
def test_a_program_that_ends_without_closing_delivers_its_steps(server, flush_first):
    program = f"""
import autoeg
writer = autoeg.connect({server.address!r}).table("t").writer(flush_seconds=10)
writer.reset(0)
writer.step(0, 0, 1)
if {flush_first}:
    writer.flush()
writer.step(1, 0, 2)
"""
    with autoeg.connect(server.address) as client:
        table = new_table(client)
        ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
        assert (transitions(table), ended.stderr) == ([(0, 1), (1, 2)], "")


def test_a_worker_that_is_sent_a_table_with_every_task_keeps_one_writer(server):
    with autoeg.connect(server.address) as client:
        table, before = new_table(client), writer_threads()
        for task in range(20):
            add_run(pickle.loads(pickle.dumps(table)), 10 * task, 1)
        assert table.stats().steps == 20
        assert writer_threads() <= before + 1


def test_deleted_tables_leave_no_writer_behind(client):
    before = writer_threads()
    for _ in range(20):
        table = new_table(client)
        add_run(table, 0, 1)
        table.delete()
    assert writer_threads() <= before + 1


def test_add_episode_works_again_after_replay_failed_once(server, monkeypatch):
    with autoeg.connect(server.address) as client:
        table = new_table(client)
        with monkeypatch.context() as patch, pytest.raises(autoeg.Error, match="ZeroDivisionError"):
            patch.setattr(server.service, "call", lambda *_: 1 / 0)
            add_run(table, 0, 1)
        add_run(table, 10, 1)
        assert transitions(table) == [(10, 11)]


def test_a_writer_delivers_its_steps_once_no_thread_can_start(server, monkeypatch):
    """As while Python 3.12 ends."""
    start = threading.Thread.start

    def start_unless_writer(thread):
        if threading.current_thread().name == "autoeg-writer":
            raise RuntimeError("can't create new thread at interpreter shutdown")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_writer)
    with autoeg.connect(server.address) as client:
        table = new_table(client)
        with table.writer() as writer:
            writer.reset(0)
            writer.step(0, 0, 1)
        assert [(e.length, e.truncated) for e in table.episodes(partial=True)] == [(1, True)]
