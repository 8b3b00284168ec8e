"""The examples in docs/learners.md."""

import autoeg
from tests.support.pages import run_examples


def test_the_examples_run_in_order(server):
    names = run_examples("docs/learners.md", {"localhost:7400": server.address})
    names["model"].replay_buffer.close()
    names["client"].close()
    with autoeg.connect(server.address) as client:
        assert {name: client.table(name).stats().steps for name in client.tables()} == {
            "sb3": 120,
            "torchrl": 100,
        }
