"""Reverb's side, run in Reverb's own environment. It prints its rates as JSON.

Its fastest writer is the structured one, and its fastest reader a TrajectoryDataset. It saves nothing.
A reader in the server's own process skips gRPC, so sampling is timed both there and from another process.
"""

import json
import multiprocessing
import sys
import time

import numpy as np
import reverb
import tensorflow as tf
from reverb import structured_writer

from benchmarks.replay.work import BATCH, WORK, Work, rows_per_second


def measure(work: Work, steps: int) -> dict[str, float]:
    table = reverb.Table(
        "table", reverb.selectors.Uniform(), reverb.selectors.Fifo(), steps, reverb.rate_limiters.MinSize(1)
    )
    server = reverb.Server([table])
    address = f"localhost:{server.port}"
    now = structured_writer.create_reference_step({"observation": None, "action": None, "reward": None})
    pattern = {
        "observation": now["observation"][-2:],
        "action": now["action"][-1],
        "reward": now["reward"][-1],
    }
    writer = reverb.Client(address).structured_writer([structured_writer.create_config(pattern, "table")])

    episodes, no_action = work.episodes(steps), np.zeros(work.actions, np.float32)
    began = time.perf_counter()
    for first, episode in episodes:
        writer.append({"observation": first, "action": no_action, "reward": 0.0})
        for action, reward, observation in episode:
            writer.append({"observation": observation, "action": action, "reward": reward})
        writer.end_episode()
    writer.flush()
    insert = steps / (time.perf_counter() - began)
    assert table.info.current_size == steps
    with multiprocessing.get_context("spawn").Pool(1) as elsewhere:
        served = elsewhere.apply(sample, (work, address))
    return {"insert": insert, "served": served, "in process": sample(work, address)}


def sample(work: Work, address: str) -> float:
    dataset = reverb.TrajectoryDataset(
        address,
        "table",
        dtypes={"observation": tf.as_dtype(work.dtype), "action": tf.float32, "reward": tf.float64},
        shapes={
            "observation": tf.TensorShape((2, *work.shape)),
            "action": tf.TensorShape((work.actions,)),
            "reward": tf.TensorShape(()),
        },
        max_in_flight_samples_per_worker=2048,
        num_workers_per_iterator=2,
    )
    batches = dataset.batch(BATCH).prefetch(2).as_numpy_iterator()
    return rows_per_second(batches.__next__)


if __name__ == "__main__":
    print(json.dumps(measure(WORK[sys.argv[1]], int(sys.argv[2]))), flush=True)
