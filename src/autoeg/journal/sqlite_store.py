"""Journals in one SQLite file, which one process holds locked for as long as it runs."""

import json
import secrets
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autoeg.errors import Conflict, Error, InvalidInput, JournalDamaged, JournalFull, Unavailable
from autoeg.journal.base import VALUES, Commit, Journal, Store
from autoeg.limits import MIB, check_name

_APPLICATION = int.from_bytes(b"AuEG")
_LAYOUT = 1
_SETTINGS = """
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 16777216;
BEGIN EXCLUSIVE;
COMMIT;
"""
_CREATE = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_LAYOUT};
CREATE TABLE journals (name TEXT PRIMARY KEY, owner TEXT, counts TEXT);
CREATE TABLE records (journal TEXT, stream TEXT, position INTEGER, data BLOB,
                      PRIMARY KEY (journal, stream, position));
CREATE TABLE state (journal TEXT, key TEXT, data BLOB, PRIMARY KEY (journal, key));
COMMIT;
"""
_SUFFIXES = (".sqlite", ".sqlite3", ".db")
# In a damaged file, a cell can have any type.
_DATA = "CAST(coalesce(data, '') AS BLOB)"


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
        self._db.text_factory = lambda text: text.decode(errors="replace")
        try:
            with self.transaction() as db:
                self._set_up(db)
        except Error:
            self._db.close()
            raise

    def _set_up(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        application, layout, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != _APPLICATION:
            raise InvalidInput(f"{self._path} is a database of another program: choose another store")
        if tables and layout != _LAYOUT:
            raise JournalDamaged(
                f"the journal {self._path} has layout {layout}, but this release reads {_LAYOUT}: "
                "upgrade AutoEG"
            )
        db.executescript(_SETTINGS if tables else _SETTINGS + _CREATE)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except (sqlite3.Error, UnicodeDecodeError) as error:
            # SQLite's message can quote damaged text. Our statements are right for every sound file.
            undecodable = isinstance(error, UnicodeDecodeError)
            code = sqlite3.SQLITE_CORRUPT if undecodable else getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise Conflict(f"the journal {self._path} is in use by another process") from None
            if code == sqlite3.SQLITE_FULL:
                raise JournalFull(f"the disk that holds {self._path} is full") from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise JournalDamaged(f"the journal {self._path} is damaged: {error}") from None
            raise Unavailable(f"the journal {self._path} failed: {error}") from None

    def names(self) -> list[str]:
        with self.transaction() as db:
            query = "SELECT name FROM journals UNION SELECT journal FROM state ORDER BY 1"
            names = [name for (name,) in db.execute(query)]
        try:
            return [check_name("the name", name) for name in names]
        except InvalidInput:
            raise JournalDamaged(f"the journal {self._path} is damaged: a name in it is garbled") from None

    def claim(self, name: str) -> Journal:
        return _SqliteJournal(self, check_name("the name", name))

    def check(self) -> None:
        with self.transaction() as db:
            db.execute("SELECT count(*) FROM journals")

    def close(self) -> None:
        with self._lock:
            self._db.close()


class _SqliteJournal(Journal):
    def __init__(self, store: SqliteStore, name: str) -> None:
        super().__init__(name)
        self._store, self._owner = store, secrets.token_hex(8)
        with store.transaction() as db:
            db.execute(
                "INSERT INTO journals VALUES (?, ?, '{}') "
                "ON CONFLICT (name) DO UPDATE SET owner = excluded.owner",
                (name, self._owner),
            )

    def _exists(self, db: sqlite3.Connection) -> bool:
        row = db.execute("SELECT owner FROM journals WHERE name = ?", (self.name,)).fetchone()
        if row and row[0] != self._owner:
            raise self._fenced()
        return row is not None

    def _counts(self, db: sqlite3.Connection) -> Counter[str]:
        row = db.execute("SELECT counts FROM journals WHERE name = ?", (self.name,)).fetchone()
        try:
            return Counter({key: int(count) for key, count in json.loads(row[0] if row else "{}").items()})
        except (ValueError, TypeError, AttributeError, OverflowError):
            raise self.damaged("one of its counts is no number") from None

    def intact(self) -> bool:
        # A commit that failed was rolled back.
        with self._store.transaction() as db:
            return self._exists(db)

    def delete(self) -> None:
        with self._store.transaction() as db:
            self._exists(db)
            db.execute("DELETE FROM records WHERE journal = ?", (self.name,))
            db.execute("DELETE FROM state WHERE journal = ?", (self.name,))
            db.execute("DELETE FROM journals WHERE name = ?", (self.name,))

    def _values(self) -> dict[str, bytes]:
        with self._store.transaction() as db:
            rows = db.execute(f"SELECT key, {_DATA} FROM state WHERE journal = ?", (self.name,))
            return {str(key): data for key, data in rows}

    def _count(self, stream: str) -> int:
        with self._store.transaction() as db:
            return self._counts(db)[stream]

    def _read(self, stream: str) -> Iterator[tuple[int, bytes]]:
        query = f"SELECT position, {_DATA} FROM records WHERE journal = ? AND stream = ? AND position > ?"
        after = -1
        while True:
            page, size = [], 0
            with self._store.transaction() as db:
                for position, data in db.execute(f"{query} ORDER BY position", (self.name, stream, after)):
                    if not isinstance(position, int) or position <= after:
                        raise self.damaged(f'the records of "{stream}" are out of order')
                    page.append((position, data))
                    after, size = position, size + len(data)
                    if size > MIB:
                        break
            if not page:
                return
            yield from page

    def _commit(self, commit: Commit) -> None:
        name, changes = self.name, Counter[str]()
        with self._store.transaction() as db:
            if not self._exists(db):
                raise self._changed()
            # Removals first, so that the new records take their pages.
            for stream, position in commit.remove:
                changes[stream] -= db.execute(
                    "DELETE FROM records WHERE journal = ? AND stream = ? AND position = ?",
                    (name, stream, position),
                ).rowcount
            for record in commit.append:
                db.execute("INSERT INTO records VALUES (?, ?, ?, ?)", (name, *record))
                changes[record[0]] += 1
            for key, data in commit.values.items():
                changes[VALUES] += self._put(db, key, data)
            if any(changes.values()):
                counts = json.dumps(self._counts(db) + changes)
                db.execute("UPDATE journals SET counts = ? WHERE name = ?", (counts, name))

    def _put(self, db: sqlite3.Connection, key: str, data: bytes | None) -> int:
        """Returns the change in the number of values."""
        if data is None:
            return -db.execute("DELETE FROM state WHERE journal = ? AND key = ?", (self.name, key)).rowcount
        row = data, self.name, key
        if db.execute("UPDATE state SET data = ? WHERE journal = ? AND key = ?", row).rowcount:
            return 0
        return db.execute("INSERT INTO state (data, journal, key) VALUES (?, ?, ?)", row).rowcount
