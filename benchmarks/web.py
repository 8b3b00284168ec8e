"""Replay's HTTP routes and its dashboard, on small and large tables, beside the same reads over gRPC.

    python benchmarks/web.py

Replay runs in its own process, with an in-memory store. A table has Walker2d's spaces, episodes of 10
steps, and a graft for each. The page is timed in Chromium, from navigation until the returns and a graft
are drawn. The exit status is 1 if a target is missed.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice

import httpx
import numpy as np
from gymnasium import spaces
from playwright.sync_api import Browser, sync_playwright

import autoeg
from autoeg.episodes import Graft, Grafting, Segment

LENGTH = 10
MOST_ROUTE_MS, MOST_PAGE_MS = 25.0, 1000.0
TABLE, VIEW = "/v1/tables/{name}", "/dashboard/tables/{name}"
# Each route, and the client's call that reads the same.
ROUTES: dict[str, Callable[[autoeg.Table], object] | None] = {
    "/v1/tables": None,
    TABLE: lambda table: table.stats(),
    f"{TABLE}/spec": None,
    f"{TABLE}/episodes?limit=1000": lambda table: table.episode_page(data=False),
    f"{TABLE}/episodes?limit=1000&partial=true": lambda table: table.episode_page(data=False, partial=True),
    f"{TABLE}/episodes/500": lambda table: table.episode_page(499, limit=1),
    f"{TABLE}/grafts?limit=1000": lambda table: list(islice(table.grafts(), 1000)),
    f"{TABLE}/grafts/500": None,
    f"{TABLE}/sample?batch_size=256": lambda table: table.sample(256),
    f"{TABLE}/sample?batch_size=256&format=npz": lambda table: table.sample(256),
    f"{TABLE}/sample?batch_size=8192": lambda table: table.sample(8192),
    f"{TABLE}/sample?batch_size=8192&format=npz": lambda table: table.sample(8192),
    "/metrics": None,
    VIEW: None,
    f"{VIEW}/returns": None,
    f"{VIEW}/grafts": None,
    f"{VIEW}/grafts/500": None,
}


def fill(client: autoeg.Client, episodes: int) -> autoeg.Table:
    rng = np.random.default_rng(0)
    shapes = spaces.Box(-np.inf, np.inf, (17,)), spaces.Box(-1, 1, (6,))
    table = client.table(f"episodes-{episodes}", *shapes, capacity=episodes * LENGTH)
    observations, actions = rng.random((LENGTH + 1, 17), np.float32), rng.random((LENGTH, 6), np.float32)
    with table.writer() as writer:
        for rewards in rng.random((episodes, LENGTH), np.float32):
            writer.add_episode(observations, actions, rewards, terminated=True)
    for pairs in np.array_split(rng.integers(1, episodes + 1, (episodes, 2)), episodes // 1000):
        grafts = [
            Graft((Segment(head, 0, 5), Segment(tail, 4, LENGTH, 0.1))) for head, tail in pairs.tolist()
        ]
        table.add_grafts([Grafting(0, 0.5, 0, grafts)])
    return table


def median_ms(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[1:])


def page_ms(browser: Browser, url: str) -> float:
    with browser.new_page() as page:
        page.goto(url)
        drawn = "document.querySelector('#returns svg') && document.querySelector('#lanes svg')"
        return float(page.wait_for_function(f"() => {drawn} && performance.now()").json_value())


def report(what: str, times: list[float], target: float, peer: float | None = None) -> bool:
    figures = "".join(f"{time:10.1f}" for time in [*times, *([peer] if peer else [])])
    print(f"{what:62}{figures}{'' if max(times) <= target else f'  over {target:g}'}", flush=True)
    return max(times) <= target


def measure(address: str, url: str, sizes: list[int]) -> bool:
    with autoeg.connect(address) as client, httpx.Client(base_url=url, trust_env=False) as http:
        tables, met = [fill(client, size) for size in sizes], []
        print(f"{'Median ms, by episodes stored':62}{''.join(f'{size:10,}' for size in sizes)}{'gRPC':>10}")

        def get(path: str) -> None:
            http.get(path).raise_for_status()

        for route, peer in ROUTES.items():
            times = [median_ms(partial(get, route.format(name=table.name)), 21) for table in tables]
            met.append(report(route, times, MOST_ROUTE_MS, peer and median_ms(partial(peer, tables[-1]), 21)))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        times = [
            statistics.median(page_ms(browser, f"{url}/#table={t.name}") for _ in range(3)) for t in tables
        ]
        met.append(report("the page, until it is drawn", times, MOST_PAGE_MS))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    sizes = parser.parse_args().episodes
    options = ["--store", ":memory:", "--port", "0", "--http-port", "0"]
    command = [sys.executable, "-m", "autoeg_cli", "replay", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as replay:
        try:
            address, url = (line.split()[1] for line in islice(replay.stdout or (), 2))
            return 0 if measure(address, url, sizes) else 1
        finally:
            replay.terminate()


if __name__ == "__main__":
    sys.exit(main())
