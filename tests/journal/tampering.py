"""Changes a journal behind its store's back."""

from autoeg.journal.sqlite_store import SqliteStore


def tamper_with(store, name):
    return (_InSqlite if isinstance(store, SqliteStore) else _InRedis)(store, name)


class _InSqlite:
    def __init__(self, store, name):
        self._store, self._name = store, name

    def _run(self, statement, *arguments):
        with self._store.transaction() as db:
            return db.execute(f"{statement} AND journal = ?", (*arguments, self._name)).fetchall()

    def change_value(self, key, change):
        [(data,)] = self._run("SELECT data FROM state WHERE key = ?", key)
        self._run("UPDATE state SET data = ? WHERE key = ?", change(data), key)

    def drop_value(self, key):
        self._run("DELETE FROM state WHERE key = ?", key)

    def drop_values(self):
        self._run("DELETE FROM state WHERE true")

    def drop_record(self, stream, position):
        self._run("DELETE FROM records WHERE stream = ? AND position = ?", stream, position)

    def move_record(self, stream, position, to):
        self._run("UPDATE records SET position = ? WHERE stream = ? AND position = ?", to, stream, position)


class _InRedis:
    def __init__(self, store, name):
        self._key = f"{store.prefix}{{{name}}}"
        with store.primary_of(self._key) as self._node:
            pass

    def change_value(self, key, change):
        self._node.hset(self._key, key, change(self._node.hget(self._key, key)))

    def drop_value(self, key):
        self._node.hdel(self._key, key)

    def drop_values(self):
        self._node.delete(self._key)

    def drop_record(self, stream, position):
        self._node.xdel(f"{self._key}:{stream}", f"{position}-1")

    def move_record(self, stream, position, to):
        [(_, fields)] = self._node.xrange(f"{self._key}:{stream}", position, position)
        self.drop_record(stream, position)
        self._node.xadd(f"{self._key}:{stream}", fields, f"{to}-1")
