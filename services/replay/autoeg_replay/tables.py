"""All tables of one store: loading, creating and deleting them, and their upkeep."""

import logging
import threading
from collections.abc import Mapping
from typing import Any

from autoeg.errors import Conflict, Error, InvalidInput, JournalDamaged, NotFound, Unavailable
from autoeg.journal import Journal, Store
from autoeg.limits import MAX_TABLES, check_name
from autoeg.schema import Schema
from autoeg_replay import storage, upkeep
from autoeg_replay.table import Table, new_contents

log = logging.getLogger(__name__)
UPKEEP_SECONDS = 0.5
_ROUNDS_PER_CHECK = 4


class Tables:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._tables: dict[str, Table] = {}
        # A table that cannot be loaded is refused by name and left untouched; the others are served.
        self._refused: dict[str, Error] = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._store_problem: Error | None = None
        self._loaded = False
        self._upkeep = threading.Thread(target=self._tend, name="autoeg-upkeep", daemon=True)

    def load(self) -> None:
        for name in self.store.names():
            if empty := self._load(name):
                empty.delete()
        self._loaded = True
        self._upkeep.start()

    def _load(self, name: str) -> Journal | None:
        """Returns the journal if it holds no table."""
        try:
            journal = self.store.claim(name)
            contents = storage.load(journal)
        except JournalDamaged as error:
            self._refused[name] = JournalDamaged(f"{error}. Restore it from a backup, or delete the table.")
        except InvalidInput as error:
            self._refused[name] = error
        else:
            if contents is None:
                return journal
            self._tables[name] = Table(self.store, journal, contents)
            return None
        log.error('table "%s": %s', name, self._refused[name])
        return None

    def _check_open(self) -> None:
        if not self._loaded or self._closing.is_set():
            raise Unavailable("replay is shutting down" if self._loaded else "replay is loading its journal")

    def check_store(self) -> None:
        """Refuses writes to a store that was found to be unsafe."""
        if self._store_problem and not isinstance(self._store_problem, Unavailable):
            raise Unavailable(*self._store_problem.args)

    def problem(self) -> str | None:
        """Why replay is not ready."""
        try:
            self._check_open()
        except Unavailable as error:
            return str(error)
        problems = (self._store_problem, *(table.problem() for table in self.all()))
        return next((str(problem) for problem in problems if _is_ours(problem)), None)

    def all(self) -> list[Table]:
        return [table for table in list(self._tables.values()) if not isinstance(table.problem(), NotFound)]

    def names(self) -> list[str]:
        self._check_open()
        return sorted([*(table.spec.table.name for table in self.all()), *self._refused])

    def get(self, name: str, table_id: str = "") -> Table:
        self._check_open()
        table = self._tables.get(name)
        if table is None or isinstance(table.committer.ended, NotFound):
            if name in self._refused:
                raise type(self._refused[name])(*self._refused[name].args)
            check_name("the table name", name)
            if table_id:
                raise NotFound("it was deleted")
            others = f"Replay has {', '.join(names):.200}. " if (names := self.names()) else ""
            raise NotFound(f"there is none. {others}Give its spaces to create it.")
        if table_id and table_id != table.spec.table.id:
            raise NotFound("it was deleted, and another table has its name now. Open it again.")
        return table

    def open(self, name: str, table_id: str, schema: Schema | None, settings: Mapping[str, Any]) -> Table:
        with self._lock:
            try:
                table = self.get(name, table_id)
            except NotFound:
                if table_id or not schema:
                    raise
                if created := self._create(name, schema, settings):
                    return created
                table = self.get(name)
            table.reopen(schema, settings)
            return table

    def _create(self, name: str, schema: Schema, settings: Mapping[str, Any]) -> Table | None:
        """None if the store has it already: from an earlier owner, or our own commit that went unanswered."""
        if len(self.all()) >= MAX_TABLES:
            raise InvalidInput(f"replay is at its limit of {MAX_TABLES:,} tables: delete one")
        if any(table.committer.fenced for table in self.all()):
            raise Conflict("another replay took over this one's store: connect to that one")
        self.check_store()
        contents = new_contents(name, schema, settings)
        if not (journal := self._load(name)):
            return None
        table = Table(self.store, journal, contents)
        table.save_spec(contents.settings)
        self._tables[name] = table
        return table

    def delete(self, name: str, table_id: str = "") -> None:
        with self._lock:
            if name in self._refused:
                self.store.claim(name).delete()
                del self._refused[name]
                return
            try:
                self.get(name, table_id).delete()
            except NotFound:
                # A client that names the table by id may be repeating a call whose answer was lost.
                if not table_id:
                    raise
            else:
                del self._tables[name]

    def _tend(self) -> None:
        rounds = 0
        waiting: dict[Table, threading.Thread] = {}
        while not self._closing.wait(UPKEEP_SECONDS):
            rounds += 1
            verify = rounds % _ROUNDS_PER_CHECK == 0 or self._store_problem is not None
            if verify:
                self._check_store()
            waiting = {table: thread for table, thread in waiting.items() if thread.is_alive()}
            for table in set(self.all()) - waiting.keys():
                if table.committer.ordering.locked():
                    # A long commit, such as an import's, must not delay the other tables' saves.
                    waiting[table] = threading.Thread(
                        target=self._tend_table, args=(table, verify), daemon=True
                    )
                    waiting[table].start()
                else:
                    self._tend_table(table, verify)

    def _check_store(self) -> None:
        try:
            self.store.check()
        except Error as error:
            if self._store_problem is None:
                log.error("%s", error)
            self._store_problem = error
        else:
            self._store_problem = None

    def _tend_table(self, table: Table, verify: bool) -> None:
        try:
            upkeep.tend(table)
            if verify:
                with table.committer.turn():
                    table.committer.verify()
        except Error as error:
            log.debug("upkeep will try again: %s", error)
        except Exception:
            log.exception('upkeep of table "%s" failed', table.spec.table.name)

    def close(self) -> None:
        """Saves what is behind, wakes every waiting call, and lets go of the store."""
        if self._closing.is_set():
            return
        self._closing.set()
        if self._upkeep.is_alive():
            self._upkeep.join()
        for table in self.all():
            self._tend_table(table, verify=False)
            with table.committer.ordering:
                table.committer.end(Unavailable("replay is shutting down"))
        self.store.close()


def _is_ours(problem: Error | None) -> bool:
    """One damaged table leaves replay ready for the others."""
    return problem is not None and not isinstance(problem, JournalDamaged)
