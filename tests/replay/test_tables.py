import time

import numpy as np
import pytest
from gymnasium import spaces

import autoeg

SPACE = spaces.Box(-1, 1, (1,))


def test_a_repeated_delete_succeeds_and_spares_a_new_table_of_the_name(client):
    old = client.table("table", SPACE, SPACE)
    old.delete()
    old.delete()
    client.table("table", SPACE, SPACE)
    old.delete()
    assert client.tables() == ["table"]
    with pytest.raises(autoeg.NotFound):
        old.stats()


def test_a_long_commit_does_not_delay_the_saves_of_other_tables(server):
    with autoeg.connect(server.address) as client:
        client.table("busy", SPACE, SPACE)
        other = client.table("other", SPACE, SPACE, sampler="prioritized")
        other.add_episode(np.zeros((2, 1)), np.zeros((1, 1)), np.zeros(1))
        tables = server.service.tables
        log = tables.get("other").committer.contents.mass_log
        with tables.get("busy").committer.turn():
            for saves in (1, 2):
                other.update_priorities([0], [saves])
                deadline = time.monotonic() + 30
                while log.next_position <= saves:
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
