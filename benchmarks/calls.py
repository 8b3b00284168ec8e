"""Every client call and every command, on a small table and on one a hundred times larger.

    python -m benchmarks.calls

Replay runs in its own process, on SQLite. A table has 27 floats an observation and episodes of 137 steps.
A call's time is the median of five, and a command's the least of two, from its start to its exit. The exit
status is 1 if work of a fixed size takes over three times as long on the large table, or help is slow.
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box

import autoeg
from autoeg import Graft, Grafting, Segment
from benchmarks.replay.ours import Replay, serving
from tests.support.commands import TINY_FLAGS, run, started

SIZES = (70, 7000)  # Episodes.
LENGTH, SPACES = 137, (Box(-np.inf, np.inf, (27,)), Box(-1, 1, (8,)))
MOST_GROWTH, MOST_HELP_MS = 3.0, 200.0
WHOLE = "the whole table"
STUDIES = Path(__file__).parents[1] / "studies"
SHORT_STUDY = """
tasks = ["Hopper-v5"]
seeds = [1, 2]
settings = { steps = 500, actor.warmup_steps = 400, learner.final_eval_episodes = 2 }
arms = { default = {}, plain = { table.grafting = false } }
"""

Work = dict[str, Callable[[], object]]
rng = np.random.default_rng(0)
EPISODE = rng.random((LENGTH + 1, 27), np.float32), rng.random((LENGTH, 8), np.float32), rng.random(LENGTH)


def grafts(first: int, count: int) -> Iterator[Graft]:
    return (Graft((Segment(first + at, 0, 50), Segment(1, 60, LENGTH, 0.1))) for at in range(count))


def fill(client: autoeg.Client, episodes: int) -> autoeg.Table:
    table = client.table("timed", *SPACES, capacity=(episodes + 50) * LENGTH, sampler="prioritized")
    with table.writer() as writer:
        for _ in range(episodes):
            writer.add_episode(*EPISODE, terminated=True)
    table.add_grafts([Grafting(0, 0.3, 0, list(grafts(1, episodes)))])
    return table


def calls(replay: Replay, table: autoeg.Table) -> Work:
    client, ids, policy = replay.client, table.sample(300).id, rng.bytes(300_000)

    def connect() -> None:
        with autoeg.connect(replay.address) as other:
            other.table(table.name)

    def write_one_step() -> None:
        with table.writer() as writer:
            writer.reset(EPISODE[0][0])
            writer.step(EPISODE[1][0], 0.0, EPISODE[0][1], True, False)

    def first_batch() -> None:
        with table.batches(300) as stream:
            next(stream)

    return {
        "connect, and open a table": connect,
        "tables": client.tables,
        "create and delete a table": lambda: client.table("brief", *SPACES).delete(),
        "stats": table.stats,
        "configure": lambda: table.configure(min_size=1),
        "a writer, for one step": write_one_step,
        "add_episode": lambda: table.add_episode(*EPISODE),
        "sample(300)": lambda: table.sample(300),
        "sample(300), 5 steps, grafts": lambda: table.sample(300, n_step=5, synthetic=0.25),
        "sample(300), stack=4": lambda: table.sample(300, stack=4),
        "sample(30,000)": lambda: table.sample(30_000),
        "sample_sequences(30, 50)": lambda: table.sample_sequences(30, 50),
        "sample_sequences(30, 137)": lambda: table.sample_sequences(30, LENGTH),
        "sample_episodes(10)": lambda: table.sample_episodes(10),
        "batches, to the first": first_batch,
        "update_priorities, then sample": lambda: (table.update_priorities(ids, ids + 1.0), table.sample(1)),
        "episode_page, 50": lambda: table.episode_page(limit=50),
        "add_grafts, 5": lambda: table.add_grafts([Grafting(0, 0.3, 0, list(grafts(9, 5)))]),
        "add_grafts, then sample them": lambda: (
            table.add_grafts([Grafting(0, 0.3, 0, list(grafts(9, 5)))]),
            table.sample(300, synthetic=0.25, newest_grafts=50),
        ),
        "grafts, the last 50": lambda: list(islice(table.grafts(table.stats().grafts_made - 50), 50)),
        "publish_policy, 300 kB": lambda: table.publish_policy(policy),
        "policy": table.policy,
        f"episodes, {WHOLE}": lambda: sum(1 for _ in table.episodes()),
        f"grafts, {WHOLE}": lambda: sum(1 for _ in table.grafts()),
    }


def table_commands(replay: Replay, folder: Path) -> Work:
    where, file = ("--replay", replay.address), folder / "steps.npz"

    def import_anew() -> None:
        run("import", file, "--table=copy", *where)
        replay.client.table("copy").delete()

    def graft_a_new_episode() -> None:
        table = replay.client.table("timed")
        table.add_episode(*EPISODE)
        newest = table.stats().episodes_finished
        with started("grafter", *where) as grafter:
            grafter.until(lambda: table.stats().graft_cursor == newest)

    def restart() -> None:
        replay.kill()
        replay.start()

    return {
        "autoeg status": lambda: run("status", *where),
        f"autoeg export, {WHOLE}": lambda: run("export", file, "--overwrite", "--table=timed", *where),
        f"autoeg import, {WHOLE}": import_anew,
        f"autoeg grafter, restarted, to read {WHOLE}": graft_a_new_episode,
        f"autoeg replay, to reload {WHOLE}": restart,
    }


def other_commands(folder: Path) -> Work:
    folders = iter(range(100))

    def train(*flags: str) -> None:
        run("train", "Hopper-v5", "--steps=500", *TINY_FLAGS, f"--out={folder}/{next(folders)}", *flags)

    def study() -> None:
        (folder / "short.toml").write_text(SHORT_STUDY)
        run("study", folder / "short.toml", f"--out={folder}/{next(folders)}")

    def report(name: str) -> None:
        out = shutil.copytree(STUDIES / name, folder / name, dirs_exist_ok=True)
        run("study", STUDIES / f"{name}.toml", "--report-only", f"--out={out}")

    more_steps = iter(range(600, 10_000, 100))
    return {
        "python alone": lambda: run(program=(sys.executable, "-c", "")),
        "import autoeg": lambda: run(program=(sys.executable, "-c", "import autoeg")),
        "from autoeg import connect": lambda: run(
            program=(sys.executable, "-c", "from autoeg import connect")
        ),
        "autoeg --help": lambda: run("--help"),
        "autoeg train, 500 steps": train,
        "autoeg train --lockstep, 500 steps": lambda: train("--lockstep"),
        "autoeg train, resumed for 100 steps": lambda: run(
            "train", f"--out={folder}/0", f"--steps={next(more_steps)}"
        ),
        "autoeg status DIR": lambda: run("status", folder / "0"),
        "autoeg eval": lambda: run("eval", folder / "0"),
        "autoeg audit": lambda: run("audit", folder / "0"),
        "autoeg study, 4 runs of 500 steps": study,
        "autoeg study --report-only, 10 runs": lambda: report("delayed"),
        "autoeg study --report-only, 70 runs": lambda: report("locomotion"),
    }


def services(replay: Replay, folder: Path) -> Work:
    names = (f"table-{number}" for number in range(100))

    def listen(name: str, *flags: str) -> None:
        with started(name, "--tutor-port=0", f"--store={folder}/{next(names)}", *flags) as service:
            service.address("tutor")

    def work(*workers: str, steps: int) -> None:
        name = next(names)
        flags = "Hopper-v5", f"--steps={steps}", f"--replay={replay.address}", f"--table={name}", *TINY_FLAGS
        with ExitStack() as stack:
            for each in [
                stack.enter_context(started(worker, *flags, AUTOEG_OUT=folder / name)) for worker in workers
            ]:
                each.wait()

    return {
        "autoeg tutor, until it listens": lambda: listen("tutor"),
        "autoeg serve, until it listens": lambda: listen("serve", "--port=0", "--http-port=0"),
        "autoeg actor, 400 steps": lambda: work("actor", steps=400),
        "autoeg actor with autoeg learner, 500 steps": lambda: work("actor", "learner", steps=500),
    }


def milliseconds(work: Work, repeats: int, choose: Callable[[list[float]], float]) -> dict[str, float]:
    def once(job: Callable[[], object]) -> float:
        began = time.perf_counter()
        job()
        return 1e3 * (time.perf_counter() - began)

    return {name: choose([once(job) for _ in range(repeats)]) for name, job in work.items()}


def main() -> None:
    columns = []
    for episodes in SIZES:
        with tempfile.TemporaryDirectory() as folder, serving(folder) as replay:
            times = milliseconds(calls(replay, fill(replay.client, episodes)), 5, statistics.median)
            columns.append(times | milliseconds(table_commands(replay, Path(folder)), 2, min))
    small, large = columns
    print(
        f"| Milliseconds | {' | '.join(f'{each * LENGTH:,} steps' for each in SIZES)} |\n| --- | --- | --- |"
    )
    print(*(f"| {name} | {small[name]:,.1f} | {large[name]:,.1f} |" for name in small), sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        commands = milliseconds(other_commands(Path(folder)), 2, min)
        with serving(f"{folder}/journal") as replay:
            commands |= milliseconds(services(replay, Path(folder)), 2, min)
    print("\n| Command | Milliseconds |\n| --- | --- |")
    print(*(f"| {name} | {each:,.0f} |" for name, each in commands.items()), sep="\n")

    missed = [name for name in small if WHOLE not in name and large[name] > MOST_GROWTH * small[name]]
    missed += [name for name in ("import autoeg", "autoeg --help") if commands[name] > MOST_HELP_MS]
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
