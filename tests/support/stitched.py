"""A table small enough to check by eye: three episodes, and two grafts of them."""

import numpy as np

from autoeg.episodes import Graft, Grafting, Segment
from tests.support.walks import SPACES

REWARDS = {1: [1, 2, 3, -4], 2: [0, 0, 5, 6, 7], 3: [2, 2, 2]}


def add_counted(table, episode, rewards):
    """An episode whose observation k is (episode, k)."""
    observations = np.array([(episode, step) for step in range(len(rewards) + 1)], np.float32)
    table.add_episode(observations, np.zeros((len(rewards), 1)), rewards, terminated=True)


def stitched_table(client, name="walker", **settings):
    """Graft 1 earns 1 + 2 + 3 + 5 + 6 + 7 and gains 22. Graft 2 earns 2 + 7 and gains 3."""
    table = client.table(name, **SPACES, **settings)
    for episode, rewards in REWARDS.items():
        add_counted(table, episode, rewards)
    grafts = [
        Graft((Segment(1, 0, 3), Segment(2, 2, 5, 0.125))),
        Graft((Segment(3, 0, 1), Segment(2, 4, 5, 0.375))),
    ]
    table.add_grafts([Grafting(3, 0.5, 0, grafts)])
    return table
