import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

import autoeg
from autoeg.serving import Listen
from autoeg_tutor.server import TutorServer
from autoeg_tutor.settings import TutorSettings
from tests.support.certificates import self_signed
from tests.support.tutoring import Shard

EPSILON = "/v1/tables/walker/epsilon"


def serve(store=":memory:", port=0, **listen):
    return TutorServer(TutorSettings(), store, Listen(**listen), port)


@pytest.fixture(scope="module")
def running():
    with serve() as server:
        yield server


@pytest.fixture
def tutor(running):
    with autoeg.Tutor(running.url, timeout=60) as tutor:
        yield tutor
        tutor.release("walker")
        tutor.forget("walker")


@pytest.fixture
def http(running, tutor):
    with httpx.Client(base_url=running.url, trust_env=False, timeout=60) as http:
        yield http


def test_reading_a_new_table_gives_the_opening_value_and_stores_nothing(http, tutor):
    body = http.get(EPSILON).json()
    assert (body["epsilon"], body["version"]) == (pytest.approx(0.3, abs=0.01), 0)
    assert tutor.release("walker").version == 0
    assert tutor.history("walker") == []
    assert http.get("/v1/tables").json() == {}


def test_etag(http, tutor):
    etag = http.get(EPSILON).headers["etag"]
    unchanged = http.get(EPSILON, headers={"If-None-Match": f'"other", W/{etag}'}, params={"wait": 0.01})
    assert (unchanged.status_code, unchanged.headers["etag"], unchanged.content) == (304, etag, b"")
    Shard(tutor).play()
    changed = http.get(EPSILON, headers={"If-None-Match": etag})
    assert (changed.status_code, changed.json()["version"]) == (200, 1)


def test_pin_and_release(http, tutor):
    shard = Shard(tutor)
    assert http.put(EPSILON, json={"epsilon": 2}).json()["pinned"]
    decisions = [shard.play() for _ in range(10)]
    assert {decision.epsilon for decision in decisions} == {2} and decisions[-1].horizon == 1
    assert 'autoeg_tutor_epsilon{table="walker"} 2.0' in http.get("/metrics").text
    released = http.delete(EPSILON).json()
    assert not released["pinned"] and released["epsilon"] <= 0.5


@pytest.mark.parametrize(
    "body", ['{"epsilon": -1}', '{"epsilon": NaN}', '{"epsilon": true}', '{"eps": 1}', "{"]
)
def test_a_bad_pin_changes_nothing(http, body):
    response = http.put(EPSILON, content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, response.json()["error"]["code"]) == (422, "invalid_input")
    assert http.get(EPSILON).json()["version"] == 0


@pytest.mark.parametrize(
    "path", ["/v1/tables/a{b}/epsilon", f"{EPSILON}?wait=61", f"{EPSILON}/history?limit=0"]
)
def test_bad_queries(http, path):
    assert http.get(path).json()["error"]["code"] == "invalid_input"


def test_the_client_names_bad_input(tutor):
    with pytest.raises(autoeg.InvalidInput, match="table name"):
        tutor.epsilon("../walker")
    with pytest.raises(autoeg.InvalidInput, match="epsilon is nan"):
        tutor.pin("walker", float("nan"))


def test_history_pages(http, tutor):
    for tenths in range(1, 6):
        tutor.pin("walker", tenths / 10)
    pages = [http.get(f"{EPSILON}/history", params={"after": at, "limit": 2}).json() for at in (0, 2, 3)]
    assert [[past["epsilon"] for past in page["decisions"]] for page in pages] == [
        [0.1, 0.2],
        [0.3, 0.4],
        [0.4, 0.5],
    ]
    assert [page["next"] for page in pages] == [2, 4, None]
    assert [past.version for past in tutor.history("walker", after=3)] == [4, 5]


def long_poll(server, etag):
    """A request that is on the wire by the time this returns."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(
        f"GET {EPSILON}?wait=60 HTTP/1.1\r\nHost: localhost\r\nIf-None-Match: {etag}\r\n\r\n".encode()
    )
    return connection


def test_long_polls_starve_nobody_and_all_wake(running, http, tutor):
    etag = http.get(EPSILON).headers["etag"]
    with ExitStack() as stack:
        polls = [stack.enter_context(long_poll(running, etag)) for _ in range(100)]
        assert tutor.history("walker") == [] and http.get("/readyz").status_code == 200
        tutor.pin("walker", 0.125)
        assert all(poll.recv(4096).startswith(b"HTTP/1.1 200") for poll in polls)


def test_the_client_long_polls(running, tutor):
    first = tutor.decision("walker")
    assert tutor.decision("walker", wait=0.01) == first
    with ThreadPoolExecutor() as pool, autoeg.Tutor(running.url) as other:
        waiting = pool.submit(tutor.decision, "walker", wait=60)
        other.pin("walker", 0.125)
        assert waiting.result(30).epsilon == 0.125


def test_shutdown_answers_long_polls():
    with serve() as server:
        url = server.url + EPSILON
        poll = long_poll(server, httpx.get(url, trust_env=False).headers["etag"])
        httpx.get(url, trust_env=False)
    with poll:
        assert poll.recv(4096).startswith(b"HTTP/1.1 304")


def test_the_client_keeps_the_last_value_while_the_tutor_is_down(tmp_path, monkeypatch):
    for variable in "HTTP_PROXY", "ALL_PROXY":
        monkeypatch.setenv(variable, "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("no_proxy", "")
    with serve(str(tmp_path)) as server:
        tutor = autoeg.Tutor(server.url)
        tutor.pin("walker", 0.125)
    with tutor:
        assert tutor.epsilon("walker") == 0.125
        with pytest.raises(autoeg.Unavailable, match=f"cannot reach the tutor at {server.url}"):
            tutor.epsilon("hopper")
        with serve(str(tmp_path), server.port):
            assert tutor.decision("walker").pinned


def test_token_and_tls(tmp_path):
    certificate, key = self_signed(tmp_path)
    with serve(token="a-token-for-this-test", tls_cert=certificate, tls_key=key) as server:
        with autoeg.Tutor(server.url, "a-token-for-this-test", certificate) as tutor:
            assert tutor.pin("walker", 0.5).epsilon == 0.5
        with autoeg.Tutor(server.url, "wrong", certificate) as tutor, pytest.raises(autoeg.Unauthorized):
            tutor.epsilon("walker")


def test_state_survives_on_redis(redis_url):
    with serve(redis_url) as server, autoeg.Tutor(server.url) as tutor:
        shard = Shard(tutor)
        last = [shard.play() for _ in range(110)][-1]
    with serve(redis_url) as server, autoeg.Tutor(server.url) as tutor:
        assert tutor.decision("walker") == last
        assert len(tutor.history("walker")) == last.version
