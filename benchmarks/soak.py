"""Trains for half an hour on a table that wraps, and checks that memory, journal and cost stay flat.

    python -m benchmarks.soak [--store redis://localhost:6379]

All five services run as processes. The learner is small, so that the services do most of the work. The exit
status is 1 if the last third of the run is more than 10% above its middle third in any figure.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import psutil
import redis

from autoeg_learner.records import read_progress

MOST_GROWTH = 0.10
SERVICES = ("replay", "actor", "grafter", "tutor", "learner", "train")
SETTINGS = {
    "table.capacity": 20_000,
    "learner.hidden_sizes": "32,32",
    "learner.updates_per_step": 0.1,
    "learner.eval_every": 0,
}


class Paced(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Hopper, at no more than `rate` steps a second."""

    def __init__(self, rate: float) -> None:
        super().__init__(gymnasium.make("Hopper-v5").unwrapped)
        self._rate, self._due = rate, 0.0

    def step(self, action: Any) -> Any:
        now = time.monotonic()
        self._due = max(self._due, now - 0.5) + 1 / self._rate
        if self._due - now > 0.02:
            time.sleep(self._due - now)
        return super().step(action)


gymnasium.register("Paced-v0", lambda rate: Paced(rate), max_episode_steps=1000)


def services_of(train: psutil.Process) -> dict[str, psutil.Process]:
    children = {child.cmdline()[-1]: child for child in train.children()}
    return {name: train if name == "train" else children[name] for name in SERVICES}


def journal_bytes(out: Path, store: str | None) -> int:
    if store:
        with redis.Redis.from_url(store) as client:
            return client.info("memory")["used_memory"]
    return sum(file.stat().st_size for file in (out / "journal").iterdir())


def watch(train: psutil.Process, out: Path, options: argparse.Namespace) -> list[dict[str, float]]:
    """About 90 spells, each with its own rates and its last sizes."""
    while not ((progress := read_progress(out)) and progress.step):
        with suppress(psutil.TimeoutExpired):
            sys.exit(f"the run ended with status {train.wait(1)}")
    services, spells, last = services_of(train), [], None
    for _ in range(91):
        cpu = {name: sum(process.cpu_times()[:2]) for name, process in services.items()}
        now = {"step": read_progress(out).step, "time": time.monotonic(), **cpu}
        if last:
            steps = max(1, now["step"] - last["step"])
            spells.append(
                {
                    "Time per step, µs": (now["time"] - last["time"]) / steps * 1e6,
                    "Journal, MB": journal_bytes(out, options.store) / 1e6,
                    **{
                        f"{name}: memory, MB": each.memory_info().rss / 1e6 for name, each in services.items()
                    },
                    **{f"{name}: CPU per step, µs": (now[name] - last[name]) / steps * 1e6 for name in cpu},
                }
            )
        last = now
        time.sleep(options.minutes * 60 / 90)
    print(f"{last['step']:,} steps: the table wrapped {last['step'] // SETTINGS['table.capacity']} times.\n")
    return spells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=1e9, help="the most steps a second")
    parser.add_argument("--store", help="a Redis URL, in place of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        settings = {**SETTINGS, "task_options.rate": options.rate}
        command = [sys.executable, "-m", "autoeg_cli", "train", "benchmarks.soak:Paced-v0", f"--out={out}"]
        command += ["--steps=1e12", *(f"--set={key}={value}" for key, value in settings.items())]
        command += [f"--store={options.store}"] if options.store else []
        path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
        with psutil.Popen(
            command, stdout=subprocess.DEVNULL, env={**os.environ, "PYTHONPATH": path}
        ) as train:
            try:
                spells = watch(train, out, options)
            finally:
                with suppress(psutil.NoSuchProcess):
                    train.terminate()

    print("| Median | First third | Middle third | Last third |\n| --- | --- | --- | --- |")
    grown = []
    for name in spells[0]:
        thirds = np.median(np.reshape([spell[name] for spell in spells], (3, -1)), axis=1)
        print(f"| {name} | {' | '.join(f'{each:,.1f}' for each in thirds)} |")
        if thirds[2] > thirds[1] * (1 + MOST_GROWTH):
            grown.append(name)
    sys.exit(f"\nNot flat: {'; '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
