"""Exports and imports in each format, beside the format's own library saving and loading the same steps.

    python benchmarks/datasets.py [--steps 100000 1000000] [--length 1000] [--images]

Replay runs as its own process, on SQLite with every commit synced. Each figure comes from a fresh process,
and leaves out Python's start. The peers start or end with all arrays in memory, and neither check, send
nor sync them. The exit status is 1 if a target is missed.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

NAMES = {"npz": "out.npz", "hdf5": "out.hdf5", "minari": "out-v0"}
# From one size to the next: how much faster than the size the time may grow, and how much the memory may.
# The second holds once a size fills the buffers, at about 10 MB of data.
MOST_TIME_GROWTH, MOST_MEMORY_GROWTH = 1.5, 1.25


def spaces_of(images):
    from gymnasium.spaces import Box

    return Box(0, 255, (84, 84), "uint8") if images else Box(-1, 1, (17,)), Box(-1, 1, (6,))


def episodes(steps, length, images):
    import numpy as np

    rng = np.random.default_rng(0)
    for _ in range(steps // length):
        if images:
            seen = rng.integers(256, size=(length + 1, 7, 7), dtype=np.uint8).repeat(12, 1).repeat(12, 2)
        else:
            seen = rng.random((length + 1, 17), np.float32)
        yield seen, rng.random((length, 6), np.float32), rng.random(length, np.float32)


def fill(address, steps, length, images):
    import autoeg

    with autoeg.connect(address) as client:
        writer = client.table("source", *spaces_of(images), capacity=steps).writer()
        for episode in episodes(steps, length, images):
            writer.add_episode(*episode)


def ours(direction, address, path):
    """Seconds, and the peak of this process's memory in MB."""
    import autoeg
    import autoeg.datasets.minari_export

    with autoeg.connect(address) as client:
        start = time.perf_counter()
        if direction == "export":
            summary = autoeg.datasets.export_dataset(client.table("source"), path)
        else:
            summary = autoeg.datasets.import_dataset(path, client, "copy")
        seconds = time.perf_counter() - start
        assert summary.steps == client.table("source").stats().steps
        if direction == "import":
            client.table("copy").delete()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def peer(kind, path, steps, length, images):
    """The seconds to save, and to load."""
    import h5py
    import numpy as np
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    data, never, last = (
        list(episodes(steps, length, images)),
        np.zeros(length, bool),
        np.arange(length)[::-1] == 0,
    )
    columns = zip(*((seen[:-1], seen[1:], *rest, never, last) for seen, *rest in data), strict=True)
    names = "observations", "next_observations", "actions", "rewards", "terminals", "timeouts"
    arrays = {} if kind == "minari" else dict(zip(names, map(np.concatenate, columns), strict=True))
    start = time.perf_counter()
    if kind == "minari":
        storage = MinariStorage.new(path, *spaces_of(images), jpeg_encoding=False)
        storage.update_episodes(
            EpisodeBuffer(
                observations=seen, actions=actions, rewards=rewards, terminations=never, truncations=last
            )
            for seen, actions, rewards in data
        )
    elif kind == "npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    saved = time.perf_counter()
    if kind == "minari":
        list(storage.get_episodes(range(len(data))))
    else:
        with (np.load if kind == "npz" else h5py.File)(path) as file:
            [file[name][:] for name in names]
    return saved - start, time.perf_counter() - saved


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(steps, length, images):
    command = [sys.executable, "-m", "autoeg_cli", "replay", "--port=0", "--http-port=0"]
    with tempfile.TemporaryDirectory() as folder:
        replay = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
        try:
            address = next(line.split()[1] for line in replay.stdout if line.startswith("replay: "))
            apart(fill, address, steps, length, images)
            for kind, name in NAMES.items():
                theirs = apart(peer, kind, Path(folder, f"peer-{name}"), steps, length, images)
                for direction, peer_seconds in zip(("export", "import"), theirs, strict=True):
                    yield kind, direction, *apart(ours, direction, address, Path(folder, name)), peer_seconds
        finally:
            replay.terminate()
            replay.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--length", type=int, default=1000, help="the steps of each episode")
    parser.add_argument("--images", action="store_true", help="84x84 frames, in place of 17 floats")
    options = parser.parse_args()
    earlier, missed = {}, False
    for steps in options.steps:
        for kind, direction, seconds, memory, theirs in measure(steps, options.length, options.images):
            was = earlier.get((kind, direction), (steps, seconds, memory))
            earlier[kind, direction] = steps, seconds, memory
            grew = (
                seconds / was[1] > MOST_TIME_GROWTH * steps / was[0] or memory / was[2] > MOST_MEMORY_GROWTH
            )
            missed |= grew
            print(
                f"{steps:>10,} steps  {kind:6} {direction}  {seconds:6.2f} s  {memory:4.0f} MB  "
                f"(peer {theirs:.2f} s){'  MISSED' * grew}",
                flush=True,
            )
    sys.exit(missed)


if __name__ == "__main__":
    main()
