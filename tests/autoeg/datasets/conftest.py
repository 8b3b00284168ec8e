import pytest

from autoeg.datasets import columns


@pytest.fixture(params=[1, 2, 1000], ids=lambda rows: f"{rows}-rows-a-block")
def any_block_size(request, monkeypatch):
    """No result may depend on where one block of a file ends and the next begins."""
    monkeypatch.setattr(columns, "PART_STEPS", request.param)
