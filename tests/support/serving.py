"""Fixtures for tests of replay's HTTP side. A module shares one server, which each test finds empty."""

import httpx
import pytest

import autoeg
from autoeg_replay.server import ReplayServer


@pytest.fixture(scope="module")
def replay():
    with ReplayServer(":memory:", port=0, http_port=0) as server:
        yield server


@pytest.fixture(scope="module")
def http(replay):
    with httpx.Client(base_url=replay.url, trust_env=False, timeout=120) as http:
        yield http


@pytest.fixture
def client(replay, http):
    with autoeg.connect(replay.address, timeout=120) as client:
        yield client
    for stats in http.get("/v1/tables").json():
        http.delete(f"/v1/tables/{stats['name']}")
