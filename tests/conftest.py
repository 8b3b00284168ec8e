import secrets

import pytest

from tests.support.redis_server import RedisServer


@pytest.fixture
def client():
    """The public client, on a replay service in this process."""
    from autoeg_replay import embedded

    with embedded.connect(timeout=120) as client:
        yield client


@pytest.fixture
def server():
    """A replay service on real gRPC and HTTP ports."""
    from autoeg_replay.server import ReplayServer

    with ReplayServer(":memory:", port=0, http_port=0) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return f"{redis_server.url}?prefix={secrets.token_hex(6)}"


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    """The location of an empty store, of each kind."""
    return request.getfixturevalue("redis_url") if request.param == "redis" else str(tmp_path / "journal")
