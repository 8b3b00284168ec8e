"""Journals in Redis or Valkey: a hash of values and a Redis Stream per stream, all under one hash tag."""

import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
from redis.exceptions import RedisClusterException

from autoeg.errors import (
    Conflict,
    Error,
    InvalidInput,
    JournalDamaged,
    JournalFull,
    Unauthorized,
    Unavailable,
)
from autoeg.journal import redis_nodes, redis_scripts
from autoeg.journal.base import VALUES, Commit, Journal, Store
from autoeg.journal.locations import FORMS, RedisUrl
from autoeg.limits import MIB, NAME_PATTERN, check_name

log = logging.getLogger(__name__)
REPLICA_SECONDS = 5.0
_SYNCED = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


def _syncs(config: Any) -> bool:
    """Hosted Redis often forbids CONFIG, and then we can promise nothing."""
    return isinstance(config, dict) and _SYNCED.items() <= config.items()


class RedisStore(Store):
    def __init__(self, location: str, namespace: str) -> None:
        self._url = url = RedisUrl.parse(location)
        self._where = f"Redis at {url.shown}"
        self.prefix = f"autoeg:{url.prefix}:{namespace}:"
        try:
            self._nodes = redis_nodes.connect(url)
        except (redis.RedisError, RedisClusterException) as error:
            raise self._translate(error) from None
        try:
            self.check()
        except Error:
            self.close()
            raise
        if not self.durable:
            log.warning(
                "%s does not sync each write to disk, or does not say so. Writes are reported as not "
                "durable. Start it with --appendonly yes --appendfsync always.",
                self._where,
            )

    def _translate(self, error: Exception) -> Error:
        said = f"{error!s:.300}"
        # Sentinel and cluster clients report a refused password inside another error.
        if isinstance(error, redis.AuthenticationError) or re.search(
            "Authentication ?(Error|required)|invalid username-password", str(error)
        ):
            return Unauthorized(f"{self._where} refused the password, or wants one")
        if isinstance(error, redis.OutOfMemoryError):
            return JournalFull(
                f"{self._where} is full: raise its maxmemory, delete a table, or use a smaller capacity"
            )
        if "WRONGTYPE" in said:
            return JournalDamaged(f"{self._where} holds something other than a journal under {self.prefix}")
        if isinstance(error, redis.ResponseError):
            # A server that does not know a command quotes its arguments, and AUTH's is the password.
            return Unavailable(f"{self._where} refused: {said.partition(', with args')[0]}")
        return Unavailable(f"cannot reach {self._where}: {said}")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, RedisClusterException) as error:
            self._nodes.forget()
            raise self._translate(error) from None

    @contextmanager
    def primary_of(self, key: str) -> Iterator[Any]:
        with self._translated():
            yield self._nodes.primary_of(key)

    def check(self) -> None:
        durable = True
        with self._translated():
            for node in self._nodes.primaries():
                self._check_settings(node.info())
                config = node.pipeline(transaction=False).config_get("*append*").execute(raise_on_error=False)
                durable &= _syncs(config[0])
        self.durable = durable

    def _check_settings(self, info: dict[str, Any]) -> None:
        mode = info.get("redis_mode", info.get("server_mode"))
        if self._url.mode == "standalone" and mode in ("sentinel", "cluster"):
            raise InvalidInput(f"{self._where} runs in {mode} mode: write {FORMS[mode]}")
        if (policy := info.get("maxmemory_policy")) != "noeviction":
            raise Conflict(
                f"{self._where} may evict the journal: its maxmemory-policy is {policy}. "
                "Set it to noeviction."
            )

    def run(self, script: str, keys: list[str], *arguments: Any) -> bytes:
        """Returns once the primary and enough replicas have the script's writes."""
        replicas, durable = self._url.replicas, self.durable
        with self.primary_of(keys[0]) as node:
            pipeline = node.pipeline(transaction=False).eval(script, len(keys), *keys, *arguments)
            if replicas:
                pipeline.wait(replicas, int(1000 * REPLICA_SECONDS))
            if durable:
                # The server that took this write may not be the one that check() saw.
                pipeline.config_get("*append*")
            replies = pipeline.execute(raise_on_error=False)
            if durable and not _syncs(replies.pop()):
                self.durable = False
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
        answer: bytes = replies[0]
        if replicas and replies[1] < replicas and answer != b"fenced":
            self._nodes.forget()
            raise Unavailable(
                f"{self._where}: {replies[1]} of {replicas} replicas confirmed a write. Start a replica, "
                "or add replicas=0 to the URL and accept that a failover can lose acknowledged steps."
            )
        return answer

    def keys(self, pattern: str) -> set[str]:
        with self._translated():
            scans = (node.scan_iter(self.prefix + pattern, count=10_000) for node in self._nodes.primaries())
            return {key.decode(errors="replace") for scan in scans for key in scan}

    def names(self) -> list[str]:
        # Streams count too: a journal that lost its hash is damaged, not gone.
        tags = (re.match(rf"{{({NAME_PATTERN})}}", key.removeprefix(self.prefix)) for key in self.keys("{*"))
        return sorted({tag[1] for tag in tags if tag})

    def claim(self, name: str) -> Journal:
        return _RedisJournal(self, check_name("the name", name))

    def close(self) -> None:
        self._nodes.close()


class _RedisJournal(Journal):
    def __init__(self, store: RedisStore, name: str) -> None:
        super().__init__(name)
        self._store, self._key = store, f"{store.prefix}{{{name}}}"
        self._owner = secrets.token_hex(8)
        self._epoch = store.run(redis_scripts.CLAIM, [self._key], self._owner)
        self._serial = self._tail = 0
        self._in_doubt = False

    def _run(self, script: str, keys: list[str], *arguments: Any) -> bool:
        """False if the journal is not as this owner left it."""
        self._serial += 1
        self._in_doubt = True
        answer = self._store.run(script, keys, self._owner, self._epoch, self._serial, self._tail, *arguments)
        if answer == b"fenced":
            raise self._fenced()
        self._in_doubt = False
        return answer == b"done"

    def intact(self) -> bool:
        if not self._in_doubt:
            # Only a read, so that an idle table costs no sync.
            with self._store.primary_of(self._key) as node:
                if node.hmget(self._key, ".owner", ".tail") == [self._owner.encode(), b"%d" % self._tail]:
                    return True
        same = self._run(redis_scripts.SETTLE, [self._key])
        if not same:
            self._tail = self._serial
        return same

    def delete(self) -> None:
        self._run(redis_scripts.DELETE, [self._key, *self._store.keys(f"{{{self.name}}}:*")])

    def _values(self) -> dict[str, bytes]:
        with self._store.primary_of(self._key) as node:
            stored = node.hgetall(self._key)
        return {key.decode(errors="replace"): data for key, data in stored.items() if key[:1] != b"."}

    def _count(self, stream: str) -> int:
        with self._store.primary_of(self._key) as node:
            count = node.hget(self._key, f".count:{stream}") or b"0"
        if not count.isdigit():
            raise self.damaged("one of its counts is no number")
        return int(count)

    def _read(self, stream: str) -> Iterator[tuple[int, bytes]]:
        start, count = "-", 4
        while True:
            with self._store.primary_of(self._key) as node:
                entries = node.xrange(f"{self._key}:{stream}", start, count=count)
            if not entries:
                return
            page = [(int(entry.split(b"-")[0]), fields.get(b"d", b"")) for entry, fields in entries]
            yield from page
            start = str(page[-1][0] + 1)
            # XRANGE counts entries, so size the next page from this one.
            count = max(1, min(4 * count, 1000, 4 * MIB // (1 + max(len(data) for _, data in page))))

    def _commit(self, commit: Commit) -> None:
        keys = {self._key: 1}
        operations: list[Any] = []
        # A script is not rolled back, so the only command that can fail comes first.
        for command, records in (("XADD", commit.append), ("XDEL", [(*at, b"") for at in commit.remove])):
            for stream, position, data in records:
                key = keys.setdefault(f"{self._key}:{stream}", len(keys) + 1)
                # redis-py sends a view as it is, but packs the command's other arguments more slowly.
                large = len(data) > MIB // 4
                operations += command, key, stream, f"{position}-1", memoryview(data) if large else data
        for name, value in commit.values.items():
            operations += "HDEL" if value is None else "HSET", 1, VALUES, name, value or b""
        if not self._run(redis_scripts.COMMIT, list(keys), "grows" if commit.grows else "", *operations):
            raise self._changed()
        self._tail = self._serial
