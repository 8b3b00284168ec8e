from contextlib import ExitStack

import pytest

from tests.support.redis_server import RedisServer
from tests.support.restarts import Restartable


@pytest.fixture
def own_redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def replay_on(own_redis):
    """Starts a replay service in this process, which ends before the test's Redis does."""
    with ExitStack() as stack:
        yield lambda location: stack.enter_context(Restartable(location))
