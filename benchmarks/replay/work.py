"""The work that AutoEG and its peers all get, and the clock. Reverb's environment imports this too."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

BATCH = 256
EPISODE_STEPS = 1000
_DISTINCT = 1009


@dataclass(frozen=True)
class Work:
    shape: tuple[int, ...]
    actions: int
    steps: int

    @property
    def dtype(self) -> Any:
        return np.uint8 if len(self.shape) > 1 else np.float32

    def data(self) -> tuple[list[Any], list[Any], list[float]]:
        """Observations, actions and rewards to cycle through."""
        rng = np.random.default_rng(0)
        seen = (
            np.ascontiguousarray(_frames(rng)[..., 0 if len(self.shape) == 2 else slice(None)])
            if self.dtype == np.uint8
            else rng.standard_normal((_DISTINCT, *self.shape), np.float32)
        )
        actions = rng.uniform(-1, 1, (_DISTINCT, self.actions)).astype(np.float32)
        return list(seen), list(actions), rng.standard_normal(_DISTINCT).tolist()

    def episodes(self, steps: int | None = None) -> Iterator[tuple[Any, Iterator[tuple[Any, float, Any]]]]:
        """Each episode's first observation, and its steps as (action, reward, next observation)."""
        observations, actions, rewards = self.data()
        stream = itertools.cycle(zip(actions, rewards, observations, strict=True))
        count = (steps or self.steps) // EPISODE_STEPS
        return ((observations[-1], itertools.islice(stream, EPISODE_STEPS)) for _ in range(count))


def _frames(rng: np.random.Generator) -> Any:
    """Like an arcade game's: a fixed, blocky background, and twenty sprites that move. Four to a stack."""
    background = np.kron(rng.choice([0, 0, 0, 87, 142], (14, 14)), np.ones((6, 6))).astype(np.uint8)
    frames = np.repeat(background[None], _DISTINCT + 3, axis=0)
    for _ in range(20):
        sprite = rng.integers(256, size=(5, 5))
        corners = (rng.integers(79, size=2) + np.cumsum(rng.integers(-2, 3, (len(frames), 2)), axis=0)) % 79
        for frame, (y, x) in zip(frames, corners, strict=True):
            frame[y : y + 5, x : x + 5] = sprite
    return np.stack([frames[k : k + _DISTINCT] for k in range(4)], axis=-1)


WORK = {
    "17 floats": Work((17,), 6, 1_000_000),
    "348 floats": Work((348,), 17, 1_000_000),
    "frames": Work((84, 84, 4), 1, 100_000),
    "single frames": Work((84, 84), 1, 100_000),
}


def rows_per_second(take_batch: Callable[[], object], seconds: float = 2.0) -> float:
    """The median of three spells, after one that fills the pipelines."""
    rates = []
    for _ in range(4):
        batches, began = 0, time.perf_counter()
        while (took := time.perf_counter() - began) < seconds:
            take_batch()
            batches += 1
        rates.append(batches * BATCH / took)
    return statistics.median(rates[1:])
