"""Replay beside Reverb, cpprb and Stable-Baselines3, in one run. It exits with 1 if a target is missed."""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import autoeg
from benchmarks.replay import crowd, ours
from benchmarks.replay.work import BATCH, EPISODE_STEPS, WORK

TIMES_REVERB = {"17 floats": (25, 100), "348 floats": (5, 10), "frames": (2, 2)}
TIMES_CPPRB = {"uniform": 1, "prioritized": 2}
TIMES_HER_BUFFER = 2
MOST_MEMORY = 1.3
MOST_RELOAD_SECONDS = 5
SMALL = WORK["17 floats"]


@dataclass
class Row:
    what: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool = True


def beside(what: str, rate: float, peer: str, theirs: float | None, times: float) -> Row:
    if theirs is None:
        return Row(what, f"{rate:,.0f}/s")
    ratio = rate / theirs
    return Row(
        what, f"{rate:,.0f}/s", f"{peer}: {theirs:,.0f}/s", f"{ratio:.3g}x, for {times}x", ratio >= times
    )


def memory(what: str, used: tuple[int, int], name: str, steps: int) -> Row:
    work = WORK[name]
    observation = int(np.prod(work.shape)) * np.dtype(work.dtype).itemsize
    ratio = used[0] / (steps * (observation + 4 * work.actions + 4) + steps // EPISODE_STEPS * observation)
    target = f"{ratio:.2f}x the raw data, for {MOST_MEMORY}x"
    return Row(
        f"Memory, {what}",
        f"{used[0] / 1e6:,.0f} MB (peak {used[1] / 1e6:,.0f})",
        "",
        target,
        ratio <= MOST_MEMORY,
    )


def reload(replay: ours.Replay, steps: int) -> Row:
    replay.kill()
    seconds = replay.start()
    assert replay.client.table("table").stats().steps == steps
    took = f"{seconds:.1f} s ({replay.idle_start:.1f} s when empty)"
    most = MOST_RELOAD_SECONDS * steps / SMALL.steps
    return Row(f"Restart with {steps:,} steps", took, "", f"{most:g} s", seconds <= most)


def against_reverb(name: str, flags: argparse.Namespace) -> Iterator[Row]:
    work, theirs = WORK[name], {}
    steps = int(work.steps * flags.scale)
    inserts = []
    # A fill of the small table takes a second, which one slow sync can double.
    for fills_left in reversed(range(5 if work is SMALL else 1)):
        with ours.replay_on_redis() as replay:
            idle, table = replay.memory(), replay.table(work, steps)
            inserts.append(ours.insert(table, work, steps))
            if not fills_left:
                sample, used = ours.sample(table), replay.memory_over(idle)
    insert = statistics.median(inserts)
    if flags.reverb:
        command = [flags.reverb, "-m", "benchmarks.replay.reverb_peer", name, str(steps)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.stdout, done.stderr
        theirs = json.loads(done.stdout)
    yield beside(f"Insert, {name}", insert, "Reverb", theirs.get("insert"), TIMES_REVERB[name][0])
    for how in ("served", "in process") if theirs else ("served",):
        yield beside(f"Sample, {name}", sample, f"Reverb, {how}", theirs.get(how), TIMES_REVERB[name][1])
    yield memory(name, used, name, steps)


def stacked_frames(name: str, flags: argparse.Namespace) -> Iterator[Row]:
    work = WORK[name]
    steps = int(work.steps * flags.scale)
    with ours.replay_on_redis() as replay:
        table = replay.table(work, steps)
        yield Row(f"Insert, {name}", f"{ours.insert(table, work, steps):,.0f}/s")
        yield Row(f"Sample, {name}, stack=4", f"{ours.sample(table, stack=4):,.0f}/s")


def against_cpprb(sampler: str, flags: argparse.Namespace) -> Iterator[Row]:
    from benchmarks.replay.in_process_peers import cpprb_rate

    steps = int(SMALL.steps * flags.scale)
    with ours.replay_on_redis() as replay:
        table = replay.table(SMALL, steps, sampler=sampler)
        ours.insert(table, SMALL, steps)
        rate = ours.sample(table)
    theirs = cpprb_rate(SMALL, steps, sampler == "prioritized")
    yield beside(f"Sample, {sampler}, 17 floats", rate, "cpprb", theirs, TIMES_CPPRB[sampler])


def hindsight(_: str, flags: argparse.Namespace) -> Iterator[Row]:
    from benchmarks.replay.goal_work import GoalWork
    from benchmarks.replay.in_process_peers import her_rate

    work, rates = GoalWork(int(200_000 * flags.scale)), {}
    with ours.replay_on_redis() as replay:
        table = replay.client.table("table", work.env.observation_space, work.env.action_space)
        with table.writer() as writer:
            for episode in work.episodes():
                writer.add_episode(*episode)
        for judge, given in (("tolerance", 0.05), ("compute_reward", work.env.unwrapped.compute_reward)):
            table.configure(hindsight=autoeg.Hindsight(**{judge: given}))
            rates[judge] = ours.sample(table)
    theirs = her_rate(work)
    yield beside("Hindsight, FetchReach, declared rule", rates["tolerance"], "SB3", theirs, TIMES_HER_BUFFER)
    yield Row("Hindsight, FetchReach, compute_reward", f"{rates['compute_reward']:,.0f}/s")


def single_calls(_: str, flags: argparse.Namespace) -> Iterator[Row]:
    steps = int(SMALL.steps * flags.scale)
    observations, actions, _ = SMALL.data()
    with ours.replay_on_redis() as replay:
        table = replay.table(SMALL, steps)
        ours.insert(table, SMALL, steps)
        with table.writer() as writer:
            writer.reset(observations[0])
            calls = {
                f"sample({BATCH})": lambda: table.sample(BATCH),
                "step() and flush()": lambda: (writer.step(actions[0], 0.0, observations[1]), writer.flush()),
                "stats()": table.stats,
            }
            for name, call in calls.items():
                yield Row(f"One {name}", "{:.2f} ms, 99th percentile {:.2f}".format(*ours.latency(call)))
        yield reload(replay, steps)
        written, sampled = crowd.rates(replay.address, replay.client.table("table"))
        who = f"{crowd.WRITERS} writers with {crowd.READERS} readers"
        yield Row(who, f"{written:,.0f}/s in, {sampled:,.0f}/s out")


def ten_times(sampler: str, flags: argparse.Namespace) -> Iterator[Row]:
    steps = int(10 * SMALL.steps * flags.scale)
    what = f"{sampler}, {steps:,} steps"
    with ours.replay_on_redis() as replay:
        idle, table = replay.memory(), replay.table(SMALL, steps, sampler=sampler)
        yield Row(f"Insert, {what}", f"{ours.insert(table, SMALL, steps):,.0f}/s")
        yield Row(f"Sample, {what}", f"{ours.sample(table):,.0f}/s")
        yield memory(what, replay.memory_over(idle), "17 floats", steps)
        yield reload(replay, steps)


PARTS = {
    "small": (against_reverb, "17 floats"),
    "wide": (against_reverb, "348 floats"),
    "frames": (against_reverb, "frames"),
    "stacked": (stacked_frames, "single frames"),
    "uniform": (against_cpprb, "uniform"),
    "prioritized": (against_cpprb, "prioritized"),
    "hindsight": (hindsight, ""),
    "calls": (single_calls, ""),
    "large": (ten_times, "uniform"),
    "large-prioritized": (ten_times, "prioritized"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--reverb", help="the Python of an environment with Reverb; without it, Reverb is left out"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="times the steps stored")
    flags, missed = parser.parse_args(), False
    print("| Work | AutoEG | Peer | Target |\n| --- | --- | --- | --- |")
    for part, argument in map(PARTS.get, flags.only):
        for row in part(argument, flags):
            print(
                f"| {row.what} | {row.ours} | {row.peer} | {row.target}{'' if row.met else ': missed'} |",
                flush=True,
            )
            missed |= not row.met
    sys.exit(missed)


if __name__ == "__main__":
    main()
