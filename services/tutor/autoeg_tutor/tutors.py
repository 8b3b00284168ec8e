"""Every table's tutor, kept in a store. Lockstep calls this as a grafter calls `autoeg.Tutor`."""

import threading
from collections.abc import Callable
from itertools import islice

from autoeg.errors import Conflict, Error, InvalidInput
from autoeg.journal import Store
from autoeg.limits import MAX_TABLES, check_name
from autoeg.tutor import Decision, History, Report
from autoeg_tutor.saved import SavedTutor
from autoeg_tutor.settings import TutorSettings
from autoeg_tutor.tutor import TableTutor


class Tutors:
    """A decision is shown only once it is stored. Reading one never waits for the store."""

    def __init__(self, settings: TutorSettings, store: Store, seed: int = 0) -> None:
        self._settings, self._store, self._seed = settings, store, seed
        self._lock = threading.RLock()
        self._loaded: dict[str, SavedTutor] = {}
        self._opening = TableTutor(settings, seed).decide().model_copy(update={"version": 0})
        self.decisions: dict[str, Decision] = {}
        for table in store.names():
            self._change(table, lambda _: None)

    def decision(self, table: str) -> Decision:
        return self.decisions.get(table, self._opening)

    def epsilon(self, table: str) -> float:
        return self.decision(table).epsilon

    def history(self, table: str, after: int = 0, limit: int = 1000) -> History:
        with self._lock:
            stored = self._load(table).tutor.history if table in self.decisions else ()
            page = list(islice((past for past in stored if past.version > after), limit + 1))
        return History(decisions=page[:limit], next=page[limit - 1].version if len(page) > limit else None)

    def report(self, table: str, report: Report) -> Decision:
        with self._lock:
            if self._load(table).tutor.progress.horizon.is_another_table(report):
                self.forget(table)
            return self._change(table, lambda tutor: tutor.observe(report))

    def pin(self, table: str, epsilon: float) -> Decision:
        return self._change(table, lambda tutor: setattr(tutor.progress, "pin", epsilon))

    def release(self, table: str) -> Decision:
        if table not in self.decisions:
            return self._opening
        return self._change(table, lambda tutor: setattr(tutor.progress, "pin", None))

    def forget(self, table: str) -> None:
        """A pin stays: it is a user's order, and may be meant for the next table of this name."""
        with self._lock:
            if table not in self.decisions:
                return
            saved = self._load(table)
            del self._loaded[table]
            saved.journal.delete()
            if (pin := saved.tutor.progress.pin) is None:
                del self.decisions[table]
            else:
                self.pin(table, pin)

    def _load(self, table: str) -> SavedTutor:
        if table not in self._loaded:
            if table not in self.decisions and len(self.decisions) >= MAX_TABLES:
                raise InvalidInput(f'table "{table}" is past the limit of {MAX_TABLES} tables for one tutor')
            journal = self._store.claim(check_name("the table name", table))
            self._loaded[table] = SavedTutor(journal, self._settings, self._seed)
        return self._loaded[table]

    def _change(self, table: str, change: Callable[[TableTutor], None]) -> Decision:
        with self._lock:
            saved = self._load(table)
            try:
                change(saved.tutor)
                decision = saved.tutor.decide()
                saved.save()
            except Conflict:
                raise  # loading again would take the journal back from its new owner
            except Error:
                del self._loaded[table]
                raise
            self.decisions[table] = decision
            return decision
