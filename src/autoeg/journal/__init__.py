"""Journals: where a service's state outlives its process. One interface, on Redis or SQLite."""

from autoeg.journal.base import Commit, Journal, Store
from autoeg.journal.locations import is_url, part_of, redact

__all__ = ["Commit", "Journal", "Store", "is_url", "open_store", "part_of", "redact"]


def open_store(location: str, namespace: str) -> Store:
    """Opens a Redis URL, a SQLite file, a folder (which then holds NAMESPACE.sqlite) or ":memory:"."""
    if is_url(location):
        from autoeg.journal.redis_store import RedisStore

        return RedisStore(location, namespace)
    from autoeg.journal.sqlite_store import SqliteStore

    return SqliteStore(location, namespace)
