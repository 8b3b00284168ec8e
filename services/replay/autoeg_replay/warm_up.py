"""Compiles or loads every kernel at start, so that no client's call waits for Numba."""

from functools import cache

import numpy as np
from gymnasium import spaces

from autoeg.episodes import Graft, Grafting, Segment
from autoeg_replay import embedded


@cache
def warm_up() -> None:
    space = spaces.Box(0, 1, (1,))
    with embedded.connect(timeout=600) as client:
        table = client.table("warm-up", space, space, capacity=2048, sampler="prioritized")
        table.add_episode(np.zeros((2049, 1)), np.zeros((2048, 1)), np.zeros(2048))
        table.add_grafts([Grafting(1, 0.0, 0, [Graft((Segment(1, 0, 1),))])])
        table.sample(1)
