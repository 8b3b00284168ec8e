"""Many writers and readers at once, each with a connection of its own."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import autoeg
from benchmarks.replay.work import BATCH, WORK

WRITERS, READERS, WRITERS_PER_PROCESS = 64, 4, 16
_SECONDS = 8.0


def _write(address: str, until: float) -> None:
    with autoeg.connect(address) as client, client.table("table").writer() as writer:
        for first, episode in WORK["17 floats"].episodes(10**9):
            writer.reset(first)
            *most, last = episode
            for step in most:
                writer.step(*step)
            writer.step(*last, truncated=True)
            if time.time() > until:
                return


def _write_on_threads(address: str, until: float) -> None:
    with ThreadPoolExecutor(WRITERS_PER_PROCESS) as pool:
        list(pool.map(_write, [address] * WRITERS_PER_PROCESS, [until] * WRITERS_PER_PROCESS))


def _read(address: str, until: float) -> None:
    with autoeg.connect(address) as client, client.table("table").batches(BATCH) as batches:
        while time.time() < until:
            next(batches)


def rates(address: str, table: autoeg.Table) -> tuple[float, float]:
    """Steps written and rows sampled per second, by the table's own counts, while all are at work."""
    jobs = [_write_on_threads] * (WRITERS // WRITERS_PER_PROCESS) + [_read] * READERS
    with ProcessPoolExecutor(len(jobs), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(time.sleep, [1] * len(jobs)))
        until = time.time() + 2 * _SECONDS
        running = [pool.submit(job, address, until) for job in jobs]
        time.sleep(_SECONDS - 1)
        before, began = table.stats(), time.perf_counter()
        time.sleep(_SECONDS)
        after, seconds = table.stats(), time.perf_counter() - began
        for job in running:
            job.result()
    return (after.steps_written - before.steps_written) / seconds, (
        after.rows_sampled - before.rows_sampled
    ) / seconds
