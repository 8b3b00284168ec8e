"""Journals in one SQLite file, which one process holds locked for as long as it runs."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autoeg.errors import Conflict, Error, JournalDamaged, JournalFull, Unavailable
from autoeg.journal.base import Commit, Journal, Store
from autoeg.limits import MIB, check_name

_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 16777216;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS journals (name TEXT PRIMARY KEY, epoch INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS records (journal TEXT, stream TEXT, position INTEGER, data BLOB,
                                    PRIMARY KEY (journal, stream, position));
CREATE TABLE IF NOT EXISTS state (journal TEXT, key TEXT, data BLOB, PRIMARY KEY (journal, key));
COMMIT;
"""
_SUFFIXES = (".sqlite", ".sqlite3", ".db")


def _file(location: str, namespace: str) -> Path:
    """Each service locks its own file: given FILE.sqlite, all but replay use FILE.NAMESPACE.sqlite."""
    path = Path(location).expanduser()
    if not (path.is_file() or (path.suffix in _SUFFIXES and not path.is_dir())):
        return path / f"{namespace}.sqlite"
    return path if namespace == "replay" else path.with_suffix(f".{namespace}{path.suffix}")


class SqliteStore(Store):
    def __init__(self, location: str, namespace: str) -> None:
        self.durable = location != ":memory:"
        self._path = _file(location, namespace) if self.durable else Path(location)
        self._lock = threading.Lock()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=2, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"cannot open the journal {self._path}: {error}") from None
        try:
            with self.transaction() as db:
                db.executescript(_SETUP)
        except Error:
            self._db.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise Conflict(f"the journal {self._path} is in use by another process") from None
            if code == sqlite3.SQLITE_FULL:
                raise JournalFull(f"the disk that holds {self._path} is full") from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise JournalDamaged(f"the journal {self._path} is damaged: {error}") from None
            raise Unavailable(f"the journal {self._path} failed: {error}") from None

    def names(self) -> list[str]:
        with self.transaction() as db:
            return [name for (name,) in db.execute("SELECT name FROM journals ORDER BY name")]

    def claim(self, name: str) -> Journal:
        check_name("the name", name)
        with self.transaction() as db:
            db.execute(
                "INSERT INTO journals VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET epoch = epoch + 1",
                (name,),
            )
            (epoch,) = db.execute("SELECT epoch FROM journals WHERE name = ?", (name,)).fetchone()
        return _SqliteJournal(self, name, epoch)

    def check(self) -> None:
        self.names()

    def close(self) -> None:
        with self._lock:
            self._db.close()


class _SqliteJournal(Journal):
    def __init__(self, store: SqliteStore, name: str, epoch: int) -> None:
        super().__init__(name)
        self._store, self._epoch = store, epoch

    @contextmanager
    def _as_owner(self) -> Iterator[sqlite3.Connection]:
        with self._store.transaction() as db:
            if db.execute("SELECT epoch FROM journals WHERE name = ?", (self.name,)).fetchone() != (
                self._epoch,
            ):
                raise Conflict(f'another owner took over the journal of "{self.name}"')
            yield db

    def intact(self) -> bool:
        # A commit that failed was rolled back.
        with self._as_owner():
            return True

    def delete(self) -> None:
        with self._as_owner() as db:
            db.execute("DELETE FROM records WHERE journal = ?", (self.name,))
            db.execute("DELETE FROM state WHERE journal = ?", (self.name,))
            db.execute("DELETE FROM journals WHERE name = ?", (self.name,))

    def _values(self) -> dict[str, bytes]:
        with self._store.transaction() as db:
            return dict(db.execute("SELECT key, data FROM state WHERE journal = ?", (self.name,)))

    def _read(self, stream: str) -> Iterator[tuple[int, bytes]]:
        query = "SELECT position, data FROM records WHERE journal = ? AND stream = ? AND position > ? ORDER BY position"
        after = -1
        while True:
            page, size = [], 0
            with self._store.transaction() as db:
                for position, data in db.execute(query, (self.name, stream, after)):
                    page.append((position, data))
                    size += len(data)
                    if size > MIB:
                        break
            if not page:
                return
            yield from page
            after = page[-1][0]

    def _commit(self, commit: Commit) -> None:
        name = self.name
        with self._as_owner() as db:
            for stream, position in commit.remove:
                db.execute(
                    "DELETE FROM records WHERE journal = ? AND stream = ? AND position = ?",
                    (name, stream, position),
                )
            for record in commit.append:
                db.execute("INSERT INTO records VALUES (?, ?, ?, ?)", (name, *record))
            for key, data in commit.values.items():
                if data is None:
                    db.execute("DELETE FROM state WHERE journal = ? AND key = ?", (name, key))
                else:
                    db.execute(
                        "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT (journal, key) DO UPDATE SET data = excluded.data",
                        (name, key, data),
                    )
