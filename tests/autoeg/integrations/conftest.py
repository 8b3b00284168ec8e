import secrets

import pytest

import autoeg
from autoeg.serving import Listen
from autoeg_replay.server import ReplayServer

TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def address():
    with ReplayServer(":memory:", port=0, http_port=0) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with autoeg.connect(address, timeout=120) as client:
        yield client


@pytest.fixture
def name():
    return secrets.token_hex(6)


@pytest.fixture
def guarded(monkeypatch):
    """The address and token of a replay service that wants one."""
    monkeypatch.delenv("AUTOEG_TOKEN", raising=False)
    with ReplayServer(":memory:", Listen(token=TOKEN), port=0, http_port=0) as server:
        yield server.address, TOKEN
