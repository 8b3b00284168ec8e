"""Which server holds a key: the only one, the primary that Sentinel names, or one of a cluster's."""

from typing import Any

import redis
from redis.backoff import ConstantBackoff
from redis.cluster import ClusterNode
from redis.retry import Retry

from autoeg.journal.locations import TLS_OPTIONS, RedisUrl
from autoeg.limits import MAX_TABLES, MIB


def connect(url: RedisUrl) -> "Nodes":
    return {"standalone": Nodes, "sentinel": _SentinelNodes, "cluster": _ClusterNodes}[url.mode](url)


def _settings(url: RedisUrl, login: str = "") -> dict[str, Any]:
    tls = {"ssl": True, **{name: url.options.get(name) for name in TLS_OPTIONS}} if url.tls else {}
    return {
        "username": url.options.get(f"{login}username"),
        "password": url.options.get(f"{login}password"),
        "protocol": 2,
        "socket_connect_timeout": 3,
        "socket_timeout": 20,
        "max_connections": 2 * MAX_TABLES,
        # Every script is safe to repeat. One repeat covers a pooled connection that went stale.
        "retry": Retry(ConstantBackoff(0.05), 1),
        **tls,
    }


class Nodes:
    def __init__(self, url: RedisUrl) -> None:
        self._client: Any = self._connect(url)

    def _connect(self, url: RedisUrl) -> Any:
        place: dict[str, Any] = (
            {"host": url.hosts[0][0], "port": url.hosts[0][1]}
            if url.hosts
            else {"unix_socket_path": url.name}
        )
        return redis.Redis(**place, db=url.db, socket_read_size=MIB, **_settings(url))

    def primary_of(self, key: str) -> Any:
        return self._client

    def primaries(self) -> list[Any]:
        return [self._client]

    def forget(self) -> None:
        """After a failure, looks for the primary anew: the old one may answer, and yet be deposed."""
        self._client.connection_pool.disconnect(inuse_connections=False)

    def close(self) -> None:
        self._client.close()


class _SentinelNodes(Nodes):
    def _connect(self, url: RedisUrl) -> Any:
        asking = _settings(url, "sentinel_") | {"socket_timeout": 3}
        self._sentinel: Any = redis.Sentinel(url.hosts, sentinel_kwargs=asking)
        return self._sentinel.master_for(url.name, db=url.db, socket_read_size=MIB, **_settings(url))

    def close(self) -> None:
        for client in (self._client, *self._sentinel.sentinels):
            client.close()


class _ClusterNodes(Nodes):
    """Hands out each node's own client, because WAIT must follow its write on the same connection."""

    _stale = False

    def _connect(self, url: RedisUrl) -> Any:
        seeds = [ClusterNode(*host) for host in url.hosts]  # type: ignore[no-untyped-call]
        return redis.RedisCluster(startup_nodes=seeds, dynamic_startup_nodes=False, **_settings(url))

    def _cluster(self) -> Any:
        if self._stale:
            self._client.nodes_manager.initialize()
            self._stale = False
        return self._client

    def primary_of(self, key: str) -> Any:
        cluster = self._cluster()
        return cluster.get_redis_connection(cluster.get_node_from_key(key))

    def primaries(self) -> list[Any]:
        cluster = self._cluster()
        return [cluster.get_redis_connection(node) for node in cluster.get_primaries()]

    def forget(self) -> None:
        self._stale = True
