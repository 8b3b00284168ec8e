import math

import numpy as np

import autoeg
from tests.support.running import eventually
from tests.support.walks import SPACES, add_walks


def test_the_limiter_lets_a_closing_writer_through(server, monkeypatch):
    monkeypatch.setattr("autoeg_replay.limiter.READER_PATIENCE_SECONDS", math.inf)
    with autoeg.connect(server.address) as learner, autoeg.connect(server.address) as actor:
        table = learner.table("t", **SPACES, samples_per_insert=1, slack=1)
        add_walks(table, 1)
        table.sample(1)
        add_walks(actor.table("t"), 1)
        with actor.table("t").writer() as writer:
            writer.add_episode(np.zeros((2, 2)), np.zeros((1, 1)), [0])
            eventually(lambda: table.stats().waiting_writers)
            assert table.stats().steps == 24
        assert (table.stats().steps, table.stats().credit) == (25, 24)
