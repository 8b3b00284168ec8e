from contextlib import ExitStack

import pytest

import autoeg
from autoeg_replay.server import ReplayServer
from tests.support.proxy import Proxy


class Fleet:
    """Three replay services on gRPC, each behind an address that outlives its restarts."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self._servers = folder, stack, {}
        self.proxies = [stack.enter_context(Proxy()) for _ in range(3)]
        self.addresses = [proxy.address for proxy in self.proxies]
        stack.callback(lambda: [self.stop(shard) for shard in list(self._servers)])
        for shard in range(3):
            self.start(shard)

    def start(self, shard):
        server = self._servers[shard] = ReplayServer(str(self._folder / str(shard)), port=0, http_port=0)
        self.proxies[shard].target = int(server.__enter__().address.rpartition(":")[2])

    def stop(self, shard):
        self.proxies[shard].target = None
        self._servers.pop(shard).__exit__()

    def connect(self, shards=(0, 1, 2), timeout=60):
        addresses = ",".join(self.addresses[shard] for shard in shards)
        return self._stack.enter_context(autoeg.connect(addresses, timeout=timeout))


@pytest.fixture
def fleet(tmp_path):
    with ExitStack() as stack:
        yield Fleet(tmp_path, stack)


@pytest.fixture
def three():
    """Makes clients of the same three shards, which are called directly."""
    from autoeg.client.connection import Client
    from tests.support.restarts import Restartable, _Shared

    with ExitStack() as stack:
        shards = [stack.enter_context(Restartable(":memory:")) for _ in range(3)]
        yield lambda count=3: stack.enter_context(Client([_Shared(s.service) for s in shards[:count]], 60))


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, a slow shard must not pass for a silent one."""
    monkeypatch.setattr("autoeg.client.shards.calls.PATIENCE_SECONDS", 60)
