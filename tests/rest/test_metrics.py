from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import redis
from prometheus_client.parser import text_string_to_metric_families

import autoeg
from autoeg_replay.server import ReplayServer
from tests.support.redis_server import RedisServer
from tests.support.running import eventually
from tests.support.stitched import add_counted, stitched_table
from tests.support.walks import SPACES


def scrape(http, table="walker"):
    samples = (
        s for family in text_string_to_metric_families(http.get("/metrics").text) for s in family.samples
    )
    return {
        sample.name.removeprefix("autoeg_replay_"): sample.value
        for sample in samples
        if sample.name.startswith("autoeg_replay_") and sample.labels.get("table", table) == table
    }


def test_metrics_follow_the_table(http, client):
    table = stitched_table(client, capacity=20)
    table.publish_policy(b"weights")
    add_counted(table, 4, [0, 0, 0])
    table.sample(8, synthetic=0.25)
    assert scrape(http) == {
        "ready": 1,
        "durable": table.stats().durable,
        "table_up": 1,
        "journal_full": 0,
        "fill_ratio": 0.75,
        "steps": 15,
        "capacity_steps": 20,
        "bytes": 15 * 16 + 4 * 8,
        "grafts": 2,
        "steps_written_total": 15,
        "rows_sampled_total": 8,
        "rows_synthetic_total": 2,
        "episodes_finished_total": 4,
        "episodes_grafted_total": 3,
        "grafts_made_total": 2,
        "waiting_writers": 0,
        "waiting_readers": 0,
        "grafter_lag_episodes": 1,
        "policy_lag_steps": 3,
    }
    table.configure(grafting=False)
    assert "grafter_lag_episodes" not in scrape(http)
    table.delete()
    assert scrape(http).keys() == {"ready", "durable"}


def test_fill_is_of_the_nearer_limit(http, client):
    table = stitched_table(client, capacity=1000, capacity_bytes=400)
    assert scrape(http)["fill_ratio"] == table.stats().bytes / 400


def test_a_waiting_reader_is_counted(http, client):
    table = client.table("walker", **SPACES)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(table.sample, 1, timeout=120)
        eventually(lambda: scrape(http)["waiting_readers"] == 1)
        add_counted(table, 1, [0])
    assert scrape(http)["waiting_readers"] == 0


def test_a_full_journal_shows_until_it_takes_a_write(tmp_path):
    with (
        RedisServer(tmp_path) as store,
        redis.Redis.from_url(store.url) as admin,
        ReplayServer(store.url, port=0, http_port=0) as replay,
        autoeg.connect(replay.address) as client,
        httpx.Client(base_url=replay.url, trust_env=False, timeout=120) as http,
    ):
        with client.table("walker", **SPACES).writer(timeout=120) as writer, ThreadPoolExecutor(1) as pool:
            admin.config_set("maxmemory", 1)
            writer.add_episode(np.zeros((2, 2)), [[0]], [0])
            pool.submit(writer.flush)
            eventually(lambda: scrape(http)["journal_full"] == 1)
            shown = http.get("/dashboard/tables/walker").json()["services"][0]
            admin.config_set("maxmemory", 0)
        assert shown["state"] == "failing"
        assert (scrape(http)["journal_full"], scrape(http)["steps"]) == (0, 1)
