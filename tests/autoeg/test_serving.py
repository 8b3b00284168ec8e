import re
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ValidationError

from autoeg.errors import InvalidInput, NotFound, Unavailable
from autoeg.serving import Listen
from autoeg.serving.app import create_app
from autoeg.serving.guard import MAX_BODY_BYTES
from autoeg.serving.http import serve_http
from tests.support.certificates import self_signed

TOKEN = "open-sesame"


class Note(BaseModel):
    text: str


@contextmanager
def serving(listen, problem=lambda: None, registry=None, **client_options):
    app = create_app("demo", listen, problem, registry)

    @app.post("/notes")
    def add(note: Note):
        return len(note.text)

    @app.get("/missing")
    def missing():
        raise NotFound("no such note")

    with (
        serve_http(app, listen, 0) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=30, **client_options) as http,
    ):
        yield http


@pytest.fixture(scope="module")
def http():
    with serving(Listen(allowed_hosts=["*.lab.example"])) as http:
        yield http


def code_of(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "replay.example"])
def test_a_wide_bind_needs_a_token_or_the_opt_out(host):
    with pytest.raises(ValidationError, match="AUTOEG_TOKEN"):
        Listen(host=host)
    assert not Listen(host=host, token=TOKEN).admits(None)
    assert Listen(host=host, insecure=True).admits(None)


def test_the_token_shows_in_no_error_or_dump():
    with pytest.raises(ValidationError) as refused:
        Listen(token="two words")
    assert "two words" not in str(refused.value)
    assert TOKEN not in repr(Listen(token=TOKEN)) + Listen(token=TOKEN).model_dump_json()


def test_an_empty_token_protects_nothing_and_is_refused():
    with pytest.raises(ValidationError, match="one or more"):
        Listen(host="0.0.0.0", token="\n")


@pytest.mark.parametrize(
    ("header", "admitted"),
    [
        (f"Bearer {TOKEN}", True),
        (f"bearer {TOKEN}", True),
        ("Basic bWU6b3Blbi1zZXNhbWU=", True),  # me:open-sesame
        ("Basic b3Blbi1zZXNhbWU6", False),  # the token as the user name
        (f"Bearer {TOKEN}x", False),
        ("Bearer é", False),
        ("Basic é", False),
        ("Basic a", False),
        (TOKEN, False),
        (None, False),
    ],
)
def test_admits(header, admitted):
    assert Listen(token=f"{TOKEN}\n").admits(header) is admitted


def test_the_token_guards_everything_but_the_probes():
    with serving(Listen(token=TOKEN)) as http:
        for path in ("/metrics", "/docs", "/openapi.json", "/healthz/x"):
            assert code_of(http.get(path)) == (401, "unauthorized")
        assert http.get("/docs").headers["www-authenticate"].startswith("Basic")
        assert http.get("/docs", auth=("anyone", TOKEN)).status_code == 200
        assert http.get("/metrics", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200


@pytest.mark.parametrize(
    ("name", "on_loopback", "on_wide"),
    [
        ("localhost", True, True),
        ("::1", True, True),
        ("192.0.2.1", False, True),
        ("tutor", False, True),
        ("rebound.example", False, False),
        ("127.0.0.1.example", False, False),
    ],
)
def test_the_names_that_a_service_answers_to(name, on_loopback, on_wide):
    assert Listen().answers_to(name) is on_loopback
    assert Listen(host="0.0.0.0", insecure=True).answers_to(name) is on_wide


def test_a_foreign_host_is_refused_except_on_probes(http):
    for host in ("rebound.example", "[", "localhost.rebound.example:80"):
        assert code_of(http.get("/metrics", headers={"host": host})) == (403, "foreign_host")
    assert http.get("/metrics", headers={"host": "Replay.Lab.example:7401"}).status_code == 200
    assert http.get("/readyz", headers={"host": "rebound.example"}).status_code == 200


def test_a_foreign_origin_is_refused(http):
    def post(origin):
        return http.post("/notes", json={"text": "hi"}, headers={"origin": origin})

    for origin in ("https://page.example", "null", "http://127.0.0.1:1", ""):
        assert code_of(post(origin)) == (403, "foreign_origin")
    assert post(str(http.base_url)).json() == post("https://proxy.lab.example").json() == 2


def test_a_body_over_the_limit_is_refused_with_or_without_a_stated_length(http):
    def note(size):
        return b'{"text":"' + b"x" * (size - 11) + b'"}'

    def post(content):
        return http.post("/notes", content=content, headers={"content-type": "application/json"})

    assert post(note(MAX_BODY_BYTES)).json() == MAX_BODY_BYTES - 11
    assert code_of(post(note(MAX_BODY_BYTES + 1))) == (413, "too_large")
    assert code_of(post(iter([note(MAX_BODY_BYTES + 1)]))) == (413, "too_large")


def test_errors_have_one_shape(http):
    assert http.get("/missing").json() == {"error": {"code": NotFound.code, "message": "no such note"}}
    assert code_of(http.get("/nowhere")) == (404, "not_found")
    invalid = http.post("/notes", json={"text": 3})
    assert code_of(invalid) == (InvalidInput.http_status, InvalidInput.code)
    assert "body.text" in invalid.json()["error"]["message"]


def test_readiness_gives_the_problem_and_metrics_give_the_registry():
    registry = CollectorRegistry()
    Counter("notes", "Notes taken.", registry=registry).inc(3)
    with serving(Listen(), lambda: "the journal is full", registry) as http:
        assert http.get("/healthz").status_code == 200
        assert http.get("/readyz").status_code == 503
        assert http.get("/readyz").json()["error"]["message"] == "the journal is full"
        assert "notes_total 3.0" in http.get("/metrics").text


def test_the_api_pages_need_no_outside_network(http):
    assets = re.findall(r'(?:src|href)="([^"]+)"', http.get("/docs").text)
    assert len(assets) >= 2
    assert all(asset.startswith("/") for asset in assets)
    assert all(http.get(asset).status_code == 200 for asset in assets)


def test_tls(tmp_path):
    cert, key = self_signed(tmp_path)
    with serving(Listen(tls_cert=cert, tls_key=key), verify=ssl.create_default_context(cafile=cert)) as http:
        assert http.base_url.scheme == "https"
        assert http.get("/healthz").status_code == 200
    with (
        pytest.raises(InvalidInput, match="not a PEM certificate"),
        serving(Listen(tls_cert=key, tls_key=cert)),
    ):
        pass


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        app = create_app("demo", Listen(), lambda: None)
        with (
            pytest.raises(Unavailable, match=f"{port}: address already in use"),
            serve_http(app, Listen(), port),
        ):
            pass


def test_listen_imports_no_web_framework():
    script = "import sys, autoeg.serving.listen; print('fastapi' in sys.modules or 'uvicorn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
