"""The grafter and the tutor against a real replay server."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

import autoeg
from autoeg_grafter import service
from autoeg_grafter.settings import GrafterSettings
from autoeg_replay.server import ReplayServer
from autoeg_tutor.server import TutorServer
from autoeg_tutor.settings import TutorSettings
from tests.support.commands import is_ready, started
from tests.support.ports import free_port
from tests.support.walks import SPACES, add_walks

SEEDS = itertools.count()


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def grafter(replay, tutor=None, port=None, **options):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            service.run,
            GrafterSettings(epsilon=0.25),
            replay=replay,
            tutor=tutor,
            stop=stop,
            port=port,
            **options,
        )
        try:
            yield
        finally:
            stop.set()
            running.result()


def play(table, episodes=1):
    add_walks(table, episodes, next(SEEDS))
    table.sample(4)
    until(lambda: (stats := table.stats()).graft_cursor == stats.episodes_finished)
    return table.stats()


def metrics(port):
    lines = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text.splitlines()
    return {
        line.split()[0].removeprefix("autoeg_grafter_"): float(line.split()[1])
        for line in lines
        if line[0] != "#"
    }


def test_without_a_tutor_it_grafts_at_its_own_epsilon_and_reports_metrics(server):
    port = free_port()
    with grafter(server.address, port=port), autoeg.connect(server.address) as client:
        stats = play(client.table("walk", **SPACES), 30)
        until(lambda: metrics(port).get('lag_episodes{table="walk"}') == 0)
        assert stats.epsilon == 0.25
        assert metrics(port)['grafts_total{table="walk"}'] == stats.grafts > 0
        assert 0 < metrics(port)['hit_rate{table="walk"}'] < 1


def test_it_outlasts_a_restart_of_replay(tmp_path):
    port, replay_port = free_port(), free_port()
    address, url = f"127.0.0.1:{replay_port}", f"http://127.0.0.1:{port}"
    with grafter(address, port=port), autoeg.connect(address) as client:
        with ReplayServer(str(tmp_path), port=replay_port, http_port=0):
            before = play(table := client.table("walk", **SPACES), 20)
            until(lambda: is_ready(url))
        until(lambda: not is_ready(url))
        with ReplayServer(str(tmp_path), port=replay_port, http_port=0):
            assert play(table, 20).grafts > before.grafts > 0
            segments = [graft.segments for graft in table.grafts()]
            assert len(set(segments)) == len(segments)


def test_an_unreachable_replay_is_one_error(monkeypatch):
    monkeypatch.setattr(service, "_START_TIMEOUT", 0)
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(autoeg.Unavailable, match=address):
        service.run(GrafterSettings(), replay=address, tutor=None, stop=threading.Event(), port=None)


def test_grafting_goes_on_through_a_killed_tutor_and_a_restarted_grafter(server, tmp_path):
    port = free_port()
    url, command = f"http://127.0.0.1:{port}", ("tutor", "--store", tmp_path, "--tutor-port", port)
    with autoeg.connect(server.address) as client, autoeg.Tutor(url) as tutor:
        table = client.table("walk", **SPACES)
        with started(*command) as first, grafter(server.address, url):
            first.until(lambda: is_ready(url))
            until(lambda: play(table).horizon >= 1)
            tutor.pin("walk", 0.4375)
            before, history = play(table), tutor.history("walk")
            first.process.kill()
            first.process.wait()
            assert play(table, 5).grafts_made > before.grafts_made
        with grafter(server.address, url):
            assert play(table, 5).epsilon == 0.4375
            with TutorServer(TutorSettings(), str(tmp_path), port=port):
                assert tutor.history("walk")[: len(history)] == history
                tutor.release("walk")
                until(lambda: play(table).horizon > before.horizon)
                assert table.stats().epsilon != 0.4375


def test_two_shards_share_one_tutor(server):
    with (
        ReplayServer(":memory:", port=0, http_port=0) as other,
        TutorServer(TutorSettings(horizon=4), ":memory:", port=0) as tutor,
        grafter(server.address, tutor.url, source="0"),
        grafter(other.address, tutor.url, source="1"),
        autoeg.connect(server.address) as first,
        autoeg.connect(other.address) as second,
        autoeg.Tutor(tutor.url) as reader,
    ):
        tables = [client.table("walk", **SPACES) for client in (first, second)]
        until(lambda: min(play(table).horizon for table in tables) >= 2)
        history = reader.history("walk")
        assert history[-1].step > max(table.stats().steps for table in tables)
        assert [past.version for past in history] == list(range(1, len(history) + 1))
