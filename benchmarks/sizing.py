"""CPU and memory of each service per million steps, and the fleets that follow from them.

    python -m benchmarks.sizing [SCENARIO ...]

Redis and the five services run as processes, with the default recipe. The figures are differences between two
moments of a run, so start-up is left out. The exit status is 1 if a target is missed.
"""

import math
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
import psutil

import autoeg
from autoeg_actor.pace import LOOK_SECONDS
from tests.support.commands import started
from tests.support.redis_server import RedisServer

SERVICES = ("actor", "replay", "redis", "grafter", "tutor", "learner")
FLEETS = (1, 10, 100, 1000)
SLOW_STEPS_PER_SECOND = 100
# A fleet's learner is taken to publish this often.
POLICY_SECONDS = 10
# Each service is one Python process, or one Redis thread: plan on this share of one core.
LOAD = 0.7
# Storing a step must cost less than simulating it: replay's and Redis's CPU over the actor's.
TARGETS = {"fast": 0.5, "wide": 0.5}

_FEW_UPDATES = {"learner.updates_per_step": 0.01, "actor.max_policy_lag": 100_000}


@dataclass(frozen=True)
class Scenario:
    task: str
    first_step: int
    steps: int
    actors: int = 1
    settings: dict[str, float] = field(default_factory=dict)


SCENARIOS = {
    "default": Scenario("Hopper-v5", 3000, 12_000),
    "fast": Scenario("Hopper-v5", 30_000, 150_000, settings=_FEW_UPDATES),
    "wide": Scenario("Humanoid-v5", 15_000, 35_000, settings=_FEW_UPDATES),
    # A policy each second.
    "slow": Scenario(
        "benchmarks.sizing:SlowHopper-v0", 8000, 20_000, 16, _FEW_UPDATES | {"learner.publish_every": 16}
    ),
}


class Slowed(gymnasium.Wrapper):
    """Stands in for a costly simulator. It matters because slow actors send small messages."""

    def step(self, action: Any) -> Any:
        time.sleep(1 / SLOW_STEPS_PER_SECOND)
        return super().step(action)


gymnasium.register("SlowHopper-v0", lambda: Slowed(gymnasium.make("Hopper-v5")))


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    megabytes: float


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    """Per million steps."""
    megabytes: float
    """Resident at the first moment, for one replica."""
    growth: float
    """Megabytes per million steps."""


def usage(process_ids: list[int]) -> Usage:
    parents = [psutil.Process(each) for each in process_ids]
    processes = parents + [child for parent in parents for child in parent.children(recursive=True)]
    return Usage(
        # The first four count the children that have ended, such as those that rewrite Redis's log.
        sum(sum(process.cpu_times()[:4]) for process in processes),
        sum(process.memory_info().rss for process in processes) / len(parents) / 1e6,
    )


@dataclass(frozen=True)
class Calls:
    """Replay's CPU seconds for one call of each kind that more shards do not share out."""

    stats: float
    policy: float


def cost_of(call: Callable[[], object], process_ids: list[int], times: int = 2000) -> float:
    before = usage(process_ids)
    for _ in range(times):
        call()
    return (usage(process_ids).cpu_seconds - before.cpu_seconds) / times


def measure(scenario: Scenario) -> tuple[dict[str, Cost], Calls]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer(folder))
        # SIGTERM also ends a child that is rewriting the log into the folder.
        stack.callback(lambda: (redis.process.terminate(), redis.process.wait()))
        process_ids = {"redis": [redis.process.pid]}
        settings = scenario.settings | {"task": scenario.task, "table_name": "sizing", "store": redis.url}
        settings |= {"out": folder / "run", "port": 0, "http_port": 0, "tutor_port": 0}

        def start(service: str) -> Any:
            flags = (f"--set={key}={value}" for key, value in settings.items())
            command = stack.enter_context(started(service, *flags, PYTHONPATH=Path(__file__).parents[1]))
            process_ids.setdefault(service, []).append(command.process.pid)
            return command

        replay, tutor = start("replay"), start("tutor")
        settings |= {"replay": replay.address("replay"), "tutor_url": tutor.address("tutor")}
        *others, learner = map(start, ["grafter", *["actor"] * scenario.actors, "learner"])
        client = stack.enter_context(autoeg.connect(replay.address("replay")))
        learner.until(client.tables)
        table = client.table("sizing")

        def at(step: int) -> tuple[autoeg.Stats, dict[str, Usage]]:
            while (stats := table.stats()).steps_written < step or not stats.grafts_made:
                if learner.process.poll() is not None:
                    sys.exit(learner.output)
                time.sleep(0.5)
            return stats, {service: usage(process_ids[service]) for service in SERVICES}

        (first, before), began = at(scenario.first_step), time.monotonic()
        last, after = at(first.steps_written + scenario.steps)
        seconds = time.monotonic() - began
        for command in (*others, learner):
            command.process.kill()
        calls = Calls(*(cost_of(call, process_ids["replay"]) for call in (table.stats, table.policy)))

    steps = last.steps_written - first.steps_written
    episodes = last.episodes_finished - first.episodes_finished
    grafted = (last.graft_cursor - first.graft_cursor) / episodes
    print(
        f"{steps:,} steps at {steps / seconds:,.0f} a second, {steps / episodes:.0f} to an episode, "
        f"{grafted:.0%} of episodes grafted. Replay spends {1e3 * calls.stats:.2f} ms on stats() "
        f"and {1e3 * calls.policy:.2f} ms on policy()."
    )
    costs = {
        service: Cost(
            (after[service].cpu_seconds - before[service].cpu_seconds) / steps * 1e6,
            before[service].megabytes,
            (after[service].megabytes - before[service].megabytes) / steps * 1e6,
        )
        for service in SERVICES
    }
    return costs, calls


def print_costs(costs: dict[str, Cost]) -> None:
    print("| Service | CPU seconds per million | MB at first | MB more per million |")
    for service, cost in costs.items():
        print(f"| {service} | {cost.cpu_seconds:,.1f} | {cost.megabytes:,.0f} | {cost.growth:,.0f} |")


def print_fleets(costs: dict[str, Cost], calls: Calls, steps_per_actor: float) -> None:
    print("| Actors | Steps a second | Cores: replay | Redis | grafter | tutor | Not shared out | Shards |")
    for actors in FLEETS:
        rate = actors * steps_per_actor
        cores = {
            name: rate * costs[name].cpu_seconds / 1e6 for name in ("replay", "redis", "grafter", "tutor")
        }
        # Actors ask every shard for its counts, and the first shard for each policy.
        fixed = actors * (calls.stats / LOOK_SECONDS + calls.policy / POLICY_SECONDS)
        shards = max((cores["replay"] - fixed) / (LOAD - fixed), cores["grafter"] / LOAD)
        columns = " | ".join(f"{each:,.2f}" for each in (*cores.values(), fixed))
        print(f"| {actors:,} | {rate:,.0f} | {columns} | {math.ceil(shards) if fixed < LOAD else 'none'} |")


def main() -> None:
    missed = []
    for name in sys.argv[1:] or SCENARIOS:
        print(f"\n{name}: ", end="", flush=True)
        costs, calls = measure(SCENARIOS[name])
        print_costs(costs)
        if name in ("fast", "slow"):
            print("Computed:")
            pace = SLOW_STEPS_PER_SECOND if name == "slow" else 1e6 / costs["actor"].cpu_seconds
            print_fleets(costs, calls, pace)
        share = (costs["replay"].cpu_seconds + costs["redis"].cpu_seconds) / costs["actor"].cpu_seconds
        if share > TARGETS.get(name, math.inf):
            missed.append(f"{name}: storing costs {share:.0%} of acting, past {TARGETS[name]:.0%}")
    sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
