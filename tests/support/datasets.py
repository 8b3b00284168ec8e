"""Datasets as other programs write them, and a table's contents in a form that compares exactly."""

import h5py
import numpy as np

from autoeg.schema import rows_of


def transitions(lengths=(3, 2, 4), width=2, seed=0):
    """D4RL's arrays. The even episodes terminate, and the odd ones time out."""
    rng = np.random.default_rng(seed)
    walks = [rng.normal(size=(length + 1, width)).astype(np.float32) for length in lengths]
    steps, lasts = sum(lengths), np.cumsum(lengths) - 1
    return {
        "observations": np.concatenate([walk[:-1] for walk in walks]),
        "next_observations": np.concatenate([walk[1:] for walk in walks]),
        "actions": rng.uniform(-1, 1, (steps, 1)).astype(np.float32),
        "rewards": np.arange(steps, dtype=np.float32),
        "terminals": np.isin(np.arange(steps), lasts[::2]),
        "timeouts": np.isin(np.arange(steps), lasts[1::2]),
    }


def save(path, arrays, **options):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, **options)
    return path


def exactly(nested):
    if isinstance(nested, dict):
        return {key: exactly(value) for key, value in nested.items()}
    if isinstance(nested, tuple):
        return tuple(map(exactly, nested))
    return nested.dtype.name, nested.shape, nested.tobytes()


def contents(table):
    """Every stored episode: its arrays bit for bit, its ending, and whether it is whole and finished."""
    return [
        (
            exactly((e.observations, e.actions, e.rewards, e.extras)),
            e.terminated,
            e.truncated,
            e.evicted,
            e.number > 0,
        )
        for e in table.episodes(partial=True)
    ]


def outline(table):
    return [(e.rewards.tolist(), e.terminated, e.truncated) for e in table.episodes(partial=True)]


def stored_rows(table, rows):
    episodes = list(table.episodes(partial=True))
    return np.concatenate([rows_of(episode.observations, rows) for episode in episodes])
