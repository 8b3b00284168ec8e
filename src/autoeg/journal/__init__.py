"""Journals: where a service's state outlives its process. One interface, on Redis or SQLite."""

import re

from autoeg.journal.base import Commit, Journal, Store

__all__ = ["Commit", "Journal", "Store", "open_store", "redact"]


def open_store(location: str, namespace: str) -> Store:
    """Opens a Redis URL, a SQLite file, a folder (which then holds NAMESPACE.sqlite) or ":memory:"."""
    if "://" in location:
        from autoeg.journal.redis_store import RedisStore

        return RedisStore(location, namespace)
    from autoeg.journal.sqlite_store import SqliteStore

    return SqliteStore(location, namespace)


def redact(location: str) -> str:
    """`location` without its passwords."""
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=://)([^:/@]*:)?.*@", r"\1***@", location))
