"""Real Redis servers of the test's own, on loopback: one alone, a group under Sentinel, or a cluster."""

import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import redis

from tests.support.ports import free_port

DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction")
_NO_COMPRESSION = ("--rdbcompression", "no")


def _until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "Redis did not get ready"
        time.sleep(0.02)


class RedisServer:
    def __init__(self, folder, *options, program="redis-server", password=None):
        assert shutil.which(program), f"{program} is not on the PATH: `make test` fetches it"
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.address}"
        self.place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(folder)]
        login = ["--requirepass", password, "--masterauth", password] if password else []
        self.command = [program, *self.place, "--save", "", *DURABLE, *_NO_COMPRESSION, *login, *options]
        self.client = redis.Redis.from_url(self.url, password=password, protocol=2)
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        _until(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, "redis-server did not start"
        try:
            return self.client.ping()
        except redis.ConnectionError as error:
            return isinstance(error, redis.AuthenticationError)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def full(self):
        """Past its maxmemory, whatever is deleted meanwhile."""
        self.client.config_set("maxmemory", 1)
        try:
            yield
        finally:
            self.client.config_set("maxmemory", 0)

    def replicas(self):
        """How many follow it and have caught up."""
        self.client.publish("probe", "")
        return self.client.wait(1, 100)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        # A child that rewrites the log would go on writing into the folder.
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children() if self.process.poll() is None else ():
                child.kill()
        self.kill()


_QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


class Group:
    """Servers that fail over. `primary` starts with the journals, and `replica` follows it."""

    def __init__(self, url, primary, replica, be_patient):
        self.url, self.primary, self.replica, self._be_patient = url, primary, replica, be_patient
        _until(primary.replicas)

    def await_failover(self):
        # Only now, so that a busy machine causes no failover of its own.
        self._be_patient(1500)
        _until(lambda: self.replica.client.info("replication")["role"] == "master")
        self._be_patient(30_000)


@contextmanager
def sentinel_group(folder, password):
    with ExitStack() as stack:
        primary, replica = (
            stack.enter_context(RedisServer(folder / name, *_QUICK_SYNC, password=password)) for name in "ab"
        )
        replica.client.replicaof("127.0.0.1", primary.port)
        _until(primary.replicas)
        sentinel, config = RedisServer(folder / "s", password=password), folder / "sentinel.conf"
        config.write_text(f"requirepass {password}\n")
        sentinel.command = ["redis-server", config, "--sentinel", *sentinel.place]
        order = stack.enter_context(sentinel).client.execute_command
        order("SENTINEL", "MONITOR", "main", "127.0.0.1", primary.port, 1)
        order("SENTINEL", "SET", "main", "auth-pass", password, "failover-timeout", 5000)
        _until(lambda: order("SENTINEL", "REPLICAS", "main"))
        # The first address answers nothing, as when a sentinel is down.
        hosts = f"127.0.0.1:{free_port()},{sentinel.address}"
        url = f"redis+sentinel://:{password}@{hosts}/main?sentinel_password={password}"
        yield Group(
            url, primary, replica, partial(order, "SENTINEL", "SET", "main", "down-after-milliseconds")
        )


@contextmanager
def cluster_group(folder, password):
    """Three primaries to vote. The first has all slots but two, and the only replica."""
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(4)]
        for bus in buses:
            options = (
                f"--cluster-enabled yes --cluster-port {bus} --cluster-replica-validity-factor 0".split()
            )
            server = RedisServer(folder / str(bus), *options, *_QUICK_SYNC, password=password)
            nodes.append(stack.enter_context(server))
        orders = [node.client.execute_command for node in nodes]
        for order, slots in zip(orders, ((2, 16383), (0, 0), (1, 1)), strict=False):
            order("CLUSTER", "ADDSLOTSRANGE", *slots)
        for at, order in enumerate(orders):
            order("CLUSTER", "SET-CONFIG-EPOCH", at + 1)
            for node, bus in zip(nodes[:at], buses, strict=False):
                order("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        _until(lambda: all(b"cluster_state:ok" in order("CLUSTER", "INFO") for order in orders))
        orders[3]("CLUSTER", "REPLICATE", orders[0]("CLUSTER", "MYID"))
        _until(lambda: all(b"slave" in order("CLUSTER", "NODES") for order in orders))
        hosts = ",".join(node.address for node in nodes[:2])

        def be_patient(milliseconds):
            for node in nodes[1:]:
                node.client.config_set("cluster-node-timeout", milliseconds)

        yield Group(f"redis+cluster://:{password}@{hosts}", nodes[0], nodes[3], be_patient)
