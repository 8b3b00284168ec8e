"""What the sharded client costs: the same steps on one replay and on several, all on this machine.

    python -m benchmarks.shards [SHARDS ...]

Shards here share the machine's cores, so this shows the overhead, and not the gain from more machines.
The exit status is 1 if a target is missed.
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack

from gymnasium import spaces

import autoeg
from benchmarks.replay import ours
from benchmarks.replay.work import BATCH, WORK
from tests.support.commands import started
from tests.support.redis_server import RedisServer

SPELL_SECONDS = 0.25
# The least share of one shard's rate that two must keep.
TARGET = 0.5
_STEPS = {"17 floats": 400_000, "348 floats": 60_000}


def calls_per_second(table: autoeg.Table) -> float:
    times = []
    for _ in range(300):
        began = time.perf_counter()
        table.sample(BATCH)
        times.append(time.perf_counter() - began)
    return 1 / statistics.median(times)


def measure(client: autoeg.Client) -> dict[str, float]:
    rates = {}
    for name, steps in _STEPS.items():
        work = WORK[name]
        shapes = spaces.Box(-99, 99, work.shape), spaces.Box(-1, 1, (work.actions,))
        for sampler in ("uniform", "prioritized"):
            table = client.table("table", *shapes, capacity=steps, sampler=sampler)
            inserted = ours.insert(table, work, steps)
            rates.setdefault(f"{name}: steps written", inserted)
            rates[f"{name}: {sampler} rows streamed"] = ours.sample(table, SPELL_SECONDS)
            if sampler == "uniform":
                rates[f"{name}: sample() calls"] = calls_per_second(table)
            table.delete()
    return rates


def main() -> None:
    counts = [int(word) for word in sys.argv[1:]] or [1, 2, 4]
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(stack.enter_context(tempfile.TemporaryDirectory())))
        replays = [
            stack.enter_context(
                started("replay", f"--store={redis.url}?prefix={n}", "--port=0", "--http-port=0")
            )
            for n in range(max(counts))
        ]
        addresses = [replay.address("replay") for replay in replays]
        rates = {count: measure(stack.enter_context(autoeg.connect(addresses[:count]))) for count in counts}
    print(f"| Per second, by shards | {' | '.join(map(str, counts))} |")
    for name in rates[counts[0]]:
        print(f"| {name} | {' | '.join(f'{rates[count][name]:,.0f}' for count in counts)} |")
    if {1, 2} <= rates.keys():
        kept = {name: rates[2][name] / rates[1][name] for name in rates[1] if "calls" not in name}
        missed = [f"{name}: two shards keep {kept[name]:.0%}" for name in kept if kept[name] < TARGET]
        sys.exit("\n".join(missed) or None)


if __name__ == "__main__":
    main()
