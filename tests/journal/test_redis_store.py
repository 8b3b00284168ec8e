import logging
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from autoeg.errors import Conflict, Error, InvalidInput, JournalFull, Unauthorized, Unavailable
from autoeg.journal import Commit, open_store
from tests.support.certificates import self_signed
from tests.support.ports import free_port
from tests.support.proxy import Proxy
from tests.support.redis_server import RedisServer
from tests.support.running import eventually


@pytest.fixture(params=["redis-server", "valkey-server"])
def own(request, tmp_path):
    with RedisServer(tmp_path, program=request.param) as server:
        yield server


def test_a_redis_that_may_evict_is_refused(own):
    for policy in ("allkeys-lru", "volatile-ttl"):
        own.client.config_set("maxmemory-policy", policy)
        with pytest.raises(Conflict, match=f"may evict the journal: its maxmemory-policy is {policy}"):
            open_store(own.url, "replay")


@pytest.mark.parametrize(
    "order",
    [
        "CONFIG SET appendonly no",
        "CONFIG SET appendfsync everysec",
        "CONFIG SET no-appendfsync-on-rewrite yes",
        "ACL SETUSER default -config",
    ],
)
def test_the_very_next_commit_after_syncing_stops_is_not_durable(own, order, caplog):
    with closing(open_store(own.url, "replay")) as store:
        journal = store.claim("walker")
        assert store.durable and not caplog.text
        own.client.execute_command(*order.split())
        journal.commit(Commit(values={"a": b""}))
        assert not store.durable
    with closing(open_store(own.url, "replay")) as store:
        assert not store.durable and "--appendfsync always" in caplog.text


def test_a_full_redis_refuses_only_what_grows(own):
    with closing(open_store(own.url, "replay")) as store, own.full():
        journal = store.claim("walker")
        with pytest.raises(JournalFull, match="is full: raise its maxmemory"):
            journal.commit(Commit([("steps", 1, b"a")], values={"refused": b""}))
        journal.commit(Commit([("steps", 1, b"b")], bounded=True))
        journal.commit(Commit([("steps", 2, b"c")], [("steps", 1)]))
        journal.commit(Commit(values={"taken": b""}))
        assert (journal.values(), list(journal.read("steps"))) == ({"taken": b""}, [(2, b"c")])
        journal.delete()
        assert own.client.keys() == []


@pytest.mark.parametrize("reachable", [True, False])
def test_a_commit_whose_reply_is_lost_lands_once_and_is_noticed(own, reachable):
    with (
        Proxy(own.port) as proxy,
        closing(open_store(f"redis://{proxy.address}", "replay")) as store,
        ThreadPoolExecutor(1) as pool,
    ):
        journal = store.claim("walker")
        with proxy.muted():
            commit = pool.submit(journal.commit, Commit([("steps", 1, b"a")]))
            eventually(lambda: b"done" in proxy.swallowed)
            proxy.refuse(not reachable)
            # The repeat must not be taken for a write that found no room.
            own.client.config_set("maxmemory", 1)
        assert isinstance(commit.exception(), type(None) if reachable else Unavailable)
        proxy.refuse(False)
        assert journal.intact() == reachable
        journal.commit(Commit([("steps", 2, b"b")], bounded=True))
        assert list(journal.read("steps")) == [(1, b"a"), (2, b"b")]


def test_a_commit_that_was_given_up_cannot_land_later(redis_url, monkeypatch):
    delayed = []

    def delay(*call):
        delayed.extend(call)
        raise Unavailable("no answer")

    with closing(open_store(redis_url, "replay")) as store:
        journal = store.claim("walker")
        with monkeypatch.context() as patch, suppress(Unavailable):
            patch.setattr(store, "run", delay)
            journal.commit(Commit([("steps", 1, b"a")]))
        assert journal.intact()
        store.run(*delayed)
        assert list(journal.read("steps")) == []


def test_a_plain_url_to_a_cluster_node_names_the_right_form(tmp_path):
    options = "--cluster-enabled", "yes", "--cluster-port", str(free_port())
    with (
        RedisServer(tmp_path, *options) as node,
        pytest.raises(InvalidInput, match=r"write redis\+cluster://"),
    ):
        open_store(node.url, "replay")


def test_tls_and_a_unix_socket(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    cert, key = self_signed(folder)
    options = f"--tls-port {port} --tls-cert-file {cert} --tls-key-file {key} --tls-auth-clients no"
    with RedisServer(folder, *options.split(), "--unixsocket", f"{folder}/s"):
        with closing(open_store(f"rediss://127.0.0.1:{port}?ssl_ca_certs={cert}", "replay")) as store:
            store.claim("walker")
        with closing(open_store(f"unix://{folder}/s", "replay")) as store:
            assert store.names() == ["walker"]
        with pytest.raises(Unavailable, match="certificate verify failed"):
            open_store(f"rediss://127.0.0.1:{port}", "replay")


def test_a_password_works_as_typed_and_reaches_no_error_or_log(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    password = "hunter2/?#@:hunter2"
    with (
        RedisServer(tmp_path, password=password) as server,
        RedisServer(tmp_path / "mute", "--rename-command", "AUTH", "") as without_auth,
    ):
        open_store(f"redis://:{password}@{server.address}", "replay").close()
        for scheme, path in (("redis", ""), ("redis+sentinel", "/main"), ("redis+cluster", "")):
            for address in (server.address, without_auth.address, f"127.0.0.1:{free_port()}"):
                with pytest.raises(Error, match=address) as refusal:
                    url = f"{scheme}://:hunter2!@{address}{path}?sentinel_password=hunter2"
                    open_store(url, "replay")
                assert refusal.type is (Unauthorized if address == server.address else Unavailable)
                assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert "hunter2" not in caplog.text
