"""How many steps a second one grafter keeps up with, as a table fills and then wraps round.

    OMP_NUM_THREADS=1 python benchmarks/grafting.py [--store redis://localhost:6379]

Replay and the tutor run as processes, and the grafter's core calls them as its service does. Each round
writes a tenth of a second's steps at the target rate, samples once so that the tutor learns and purges,
and times the grafter until it has caught up. Episodes are recorded from MuJoCo under random actions, then
reused with fresh noise, so that no state repeats. The exit status is 1 if a target is missed.
"""

import argparse
import itertools
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import psutil

import autoeg
from autoeg_cli.processes.supervisor import Supervisor
from autoeg_cli.services import connect
from autoeg_cli.settings.load import resolve
from autoeg_cli.settings.sources import from_values
from autoeg_grafter.grafter import Grafter

TARGET_STEPS_PER_SECOND = 50_000
MOST_GROWTH = 1.25  # Of an episode's cost, from the table's second fifth to the one that wraps round.
ROUND_STEPS = TARGET_STEPS_PER_SECOND // 10
RECORDED_STEPS = 10_000
NOISE = 0.05  # In each coordinate's standard deviations.
# Short episodes cost the most per step, long ones make the most searches, and wide states the dearest.
CAPACITIES = {"Hopper-v5": 1_000_000, "HalfCheetah-v5": 1_000_000, "Humanoid-v5": 250_000}

Recording = tuple[Any, Any, Any, bool]


class Cost(NamedTuple):
    steps: float
    episodes: float
    grafts: float
    seconds: float
    cpu_seconds: float


def record(env: gymnasium.Env[Any, Any]) -> list[Recording]:
    episodes, steps = [], 0
    env.action_space.seed(0)
    while steps < RECORDED_STEPS:
        observations, actions, rewards = [env.reset(seed=len(episodes))[0]], [], []
        terminated = truncated = False
        while not (terminated or truncated):
            actions.append(env.action_space.sample())
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            observations.append(observation)
            rewards.append(reward)
        episodes.append((np.array(observations), np.array(actions), np.array(rewards), terminated))
        steps += len(rewards)
    return episodes


def variations(episodes: list[Recording]) -> Iterator[Recording]:
    rng = np.random.default_rng(0)
    spread = NOISE * np.concatenate([episode[0] for episode in episodes]).std(0)
    for observations, actions, rewards, terminated in itertools.cycle(episodes):
        noisy = observations + spread * rng.standard_normal(observations.shape, np.float32)
        yield noisy, actions, rewards + NOISE * rng.standard_normal(len(rewards)), terminated


def rounds(table: autoeg.Table, grafter: Grafter, episodes: Iterator[Recording]) -> Iterator[Cost]:
    servers = psutil.Process().children()

    def cpu() -> float:
        return time.process_time() + sum(sum(server.cpu_times()[:2]) for server in servers)

    with table.writer() as writer:
        while True:
            steps = count = 0
            while steps < ROUND_STEPS:
                writer.add_episode(*(episode := next(episodes)))
                steps, count = steps + len(episode[2]), count + 1
            writer.flush()
            table.sample(1)
            cpu_before, before = cpu(), time.perf_counter()
            grafts = grafter.catch_up()
            yield Cost(steps, count, grafts, time.perf_counter() - before, cpu() - cpu_before)


def measure(task: str, recipe: str, store: str) -> list[Cost]:
    """The cost of each fifth of the table's capacity, and of a sixth that evicts."""
    ports = {"port": 0, "http_port": 0, "tutor_port": 0}
    settings = resolve(from_values({"recipe": recipe, "store": store, **ports}, "benchmark"))
    with ExitStack() as stack:
        supervisor = stack.enter_context(Supervisor(settings, Event(), print))
        supervisor.start_servers(with_tutor=True)
        client = stack.enter_context(connect(supervisor.settings))
        tutor = stack.enter_context(autoeg.Tutor(supervisor.addresses["tutor"]))
        env = stack.enter_context(gymnasium.make(task))
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        table = client.table(task, capacity=CAPACITIES[task], **spaces)
        stack.callback(tutor.forget, task)
        stack.callback(table.delete)
        costs = rounds(table, Grafter(settings.grafter, client, tutor), variations(record(env)))
        stack.callback(costs.close)
        next(costs)  # Loads the compiled kernels.
        per_fifth = CAPACITIES[task] // 5 // ROUND_STEPS
        return [Cost(*np.sum(list(itertools.islice(costs, per_fifth)), axis=0)) for _ in range(6)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--store", metavar="URL", help="a Redis for the journals, in place of SQLite")
    parser.add_argument("--recipe", choices=("default", "autoeg"), default="default")
    parser.add_argument("--task", choices=CAPACITIES, action="append")
    options = parser.parse_args()

    print("| Task | Steps per second | Per CPU second | CPU µs per episode, by fifth | Grafts per episode |")
    print("|---|---|---|---|---|")
    met = True
    for task in options.task or CAPACITIES:
        with tempfile.TemporaryDirectory() as folder:
            store = f"{options.store}?prefix=grafting-{secrets.token_hex(4)}" if options.store else folder
            fifths = measure(task, options.recipe, store)
        total = Cost(*np.sum(fifths, axis=0))
        rate, each = total.steps / total.seconds, [cost.cpu_seconds / cost.episodes for cost in fifths]
        print(
            f"| {task} | {rate:,.0f} | {total.steps / total.cpu_seconds:,.0f} "
            f"| {', '.join(f'{cost * 1e6:,.0f}' for cost in each)} | {total.grafts / total.episodes:.1f} |"
        )
        # The first fifth is left out: the library is still filling.
        met &= rate >= TARGET_STEPS_PER_SECOND and each[-1] <= MOST_GROWTH * each[1]
    verdict = "met" if met else "MISSED"
    print(f"\n{TARGET_STEPS_PER_SECOND:,} steps a second, and growth within {MOST_GROWTH}x: {verdict}.")
    sys.exit(not met)


if __name__ == "__main__":
    main()
