import pytest

from tests.support.restarts import Restartable


@pytest.fixture
def replay(tmp_path):
    with Restartable(tmp_path / "journal") as replay:
        yield replay
