"""Journals in Redis or Valkey: a hash of values and a Redis Stream per stream, all under one hash tag.

The hash also holds the owner's epoch, and the tail: a token that each commit replaces.
A commit goes through only if both are as its sender expects.
"""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from autoeg.errors import Conflict, InvalidInput, JournalFull, Unauthorized, Unavailable
from autoeg.journal import redact
from autoeg.journal.base import Commit, Journal, Store
from autoeg.limits import MIB, check_name

log = logging.getLogger(__name__)

# A full Redis refuses a script only at its first write, and never refuses a deletion. So a script
# that opens with one, even of nothing, always runs: a claim, or a commit that frees room or adds no record.
_CLAIM = """
redis.call('HDEL', KEYS[1], '')
redis.call('HSET', KEYS[1], '.tail', ARGV[1])
return redis.call('HINCRBY', KEYS[1], '.epoch', 1)
"""
_FENCE = """
local epoch, tail = unpack(redis.call('HMGET', KEYS[1], '.epoch', '.tail'))
if tail == ARGV[3] then return 'done' end
if epoch and tonumber(epoch) > tonumber(ARGV[1]) then return 'fenced' end
if tail ~= ARGV[2] then return 'diverged' end
"""
_COMMIT = f"""{_FENCE}
if ARGV[4] ~= 'XADD' then redis.call('HDEL', KEYS[1], '') end
for at = 4, #ARGV, 4 do
  local command, key = ARGV[at], KEYS[tonumber(ARGV[at + 1])]
  if command == 'XADD' then redis.call(command, key, ARGV[at + 2], 'd', ARGV[at + 3])
  elseif command == 'HSET' then redis.call(command, key, ARGV[at + 2], ARGV[at + 3])
  else redis.call(command, key, ARGV[at + 2]) end
end
redis.call('HSET', KEYS[1], '.tail', ARGV[3])
return 'done'
"""
_DELETE = """
if tonumber(redis.call('HGET', KEYS[1], '.epoch') or 0) > tonumber(ARGV[1]) then return 'fenced' end
redis.call('UNLINK', unpack(KEYS))
return 'done'
"""


class RedisStore(Store):
    def __init__(self, url: str, namespace: str) -> None:
        self._shown = redact(url)
        address, _, query = url.partition("?")
        options = dict(parse_qsl(query))
        self.prefix = f"autoeg:{check_name('the prefix', options.pop('prefix', 'default'))}:{namespace}:"
        try:
            self.redis: Any = redis.Redis.from_url(
                f"{address}?{urlencode(options)}",
                socket_connect_timeout=3,
                socket_timeout=20,
                socket_read_size=MIB,
                # A repeat is harmless, as a commit knows its own tail. One covers a stale pooled connection.
                retry=Retry(ConstantBackoff(0.05), 1),
            )
            self.check()
        except (ValueError, TypeError):
            # The library's message may quote a piece of the password.
            raise InvalidInput(
                f"{self._shown} is no Redis URL: write redis://[:PASSWORD@]HOST[:PORT][/DB]"
            ) from None
        if not self.durable:
            log.warning(
                "Redis at %s does not sync each write to disk, so writes are reported as not durable. "
                "Start it with --appendonly yes --appendfsync always.",
                self._shown,
            )

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError:
            raise Unauthorized(f"Redis at {self._shown} refused the password, or wants one") from None
        except redis.OutOfMemoryError:
            raise JournalFull(
                f"Redis at {self._shown} is full: raise its maxmemory, delete a table, or use a smaller capacity"
            ) from None
        except redis.RedisError as error:
            raise Unavailable(f"cannot reach Redis at {self._shown}: {error!s:.200}") from None

    def check(self) -> None:
        with self.translated():
            policy = self.redis.info("memory").get("maxmemory_policy")
            if policy != "noeviction":
                raise Conflict(
                    f"Redis at {self._shown} may evict the journal: its maxmemory-policy is {policy}. "
                    "Set it to noeviction."
                )
            try:
                config = self.redis.config_get("*append*")
            except redis.ResponseError:
                config = {}  # Hosted Redis often forbids CONFIG, and then we can promise nothing.
        wanted = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}
        self.durable = wanted.items() <= config.items()

    def keys(self, pattern: str) -> list[str]:
        with self.translated():
            return sorted({key.decode() for key in self.redis.scan_iter(self.prefix + pattern, count=10_000)})

    def names(self) -> list[str]:
        return [key[key.index("{") + 1 : key.index("}")] for key in self.keys("{*}")]

    def claim(self, name: str) -> Journal:
        return _RedisJournal(self, check_name("the name", name))

    def close(self) -> None:
        self.redis.close()


class _RedisJournal(Journal):
    def __init__(self, store: RedisStore, name: str) -> None:
        super().__init__(name)
        self._store, self._redis = store, store.redis
        self._key = f"{store.prefix}{{{name}}}"
        self._tail = secrets.token_hex(8)
        with store.translated():
            self._epoch = int(self._redis.eval(_CLAIM, 1, self._key, self._tail))

    def _run(self, script: str, keys: list[str], *arguments: Any) -> bool:
        """False if the journal is not as this owner left it."""
        with self._store.translated():
            answer = self._redis.eval(script, len(keys), *keys, self._epoch, *arguments)
        if answer == b"fenced":
            raise Conflict(f'another owner took over the journal of "{self.name}"')
        return bool(answer == b"done")

    def _advance(self, keys: list[str], operations: list[Any]) -> bool:
        tail = secrets.token_hex(8)
        done = self._run(_COMMIT, keys, self._tail, tail, *operations)
        if done:
            self._tail = tail
        return done

    def intact(self) -> bool:
        # Moving the tail also bars a commit of unknown fate from landing later.
        return self._advance([self._key], [])

    def delete(self) -> None:
        self._run(_DELETE, [self._key, *self._store.keys(f"{{{self.name}}}:*")])

    def _values(self) -> dict[str, bytes]:
        with self._store.translated():
            stored = self._redis.hgetall(self._key)
        return {
            key.decode(errors="replace"): data for key, data in stored.items() if not key.startswith(b".")
        }

    def _read(self, stream: str) -> Iterator[tuple[int, bytes]]:
        start, count = b"-", 4
        while True:
            with self._store.translated():
                entries = self._redis.xrange(f"{self._key}:{stream}", start, count=count)
            if not entries:
                return
            page = [(int(entry.split(b"-")[0]), fields.get(b"d", b"")) for entry, fields in entries]
            yield from page
            start = b"(" + entries[-1][0]
            # XRANGE counts entries, so size the next page from this one.
            count = max(1, min(4 * count, 1000, 4 * MIB // (1 + max(len(data) for _, data in page))))

    def _commit(self, commit: Commit) -> None:
        keys = {self._key: 1}
        operations: list[Any] = []
        for command, records in (
            ("XDEL", [(*place, b"") for place in commit.remove]),
            ("XADD", commit.append),
        ):
            for stream, position, data in records:
                key = keys.setdefault(f"{self._key}:{stream}", len(keys) + 1)
                operations += command, key, f"{position}-1", data
        for name, value in commit.values.items():
            operations += ("HDEL", 1, name, b"") if value is None else ("HSET", 1, name, value)
        if not self._advance(list(keys), operations):
            raise Unavailable(f'the journal of "{self.name}" changed under its owner, as after a failover')
