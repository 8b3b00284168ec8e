"""Keeps a table's memory and its journal in step.

Two locks, always taken in this order. `ordering` is held for a whole commit, so commits happen one at
a time. `changed` guards the memory, and is let go while the journal syncs, so sampling never waits for a disk.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from autoeg.errors import Conflict, Error, NotFound, Unavailable
from autoeg.journal import Commit, Journal, Store
from autoeg_replay import storage
from autoeg_replay.contents import Contents, Counts

log = logging.getLogger(__name__)


class Committer:
    def __init__(self, store: Store, journal: Journal, contents: Contents) -> None:
        self.store, self.journal, self.contents = store, journal, contents
        self.ordering = threading.Lock()
        self.changed = threading.Condition(threading.Lock())
        self.ended: Error | None = None
        """Why this table is no longer served."""
        self.doubt: Error | None = None
        """Why the journal may not match the memory."""
        self.must_reload = False
        self.saved_usage = storage.to_json(contents.limiter.usage)

    def end(self, reason: Error) -> None:
        with self.changed:
            self.ended = self.ended or reason
            self.changed.notify_all()

    def check(self) -> None:
        if self.ended:
            raise type(self.ended)(*self.ended.args)

    @contextmanager
    def reading(self) -> Iterator[Contents]:
        with self.changed:
            self.check()
            yield self.contents

    @contextmanager
    def turn(self) -> Iterator[Contents]:
        """The right to commit. Only its holder changes steps, grafts, writers and counts."""
        with self.ordering:
            self.check()
            try:
                if self.doubt or self.must_reload:
                    self._recover()
                yield self.contents
            except _Fenced as error:
                log.error("%s; this replay no longer serves it", error)
                self.end(Conflict(*error.args))
                raise Conflict(*error.args) from None

    def commit(
        self, commit: Commit, counts: Counts | None = None, apply: Callable[[], None] | None = None
    ) -> None:
        """Within turn(): commits, with the counts and any evictions not yet saved, then calls `apply`."""
        contents = self.contents
        with self.changed:
            counts = counts or replace(contents.counts, steps_stored=contents.steps.count)
            usage = storage.to_json(contents.limiter.usage)
        commit.values[storage.COUNTS], commit.values[storage.USAGE] = storage.to_json(counts), usage
        contents.ledger.write_to(commit)
        with self._journal_call():
            self.journal.commit(commit)
        contents.ledger.saved()
        self.saved_usage = usage
        with self.changed:
            # If `apply` fails halfway, as when memory runs out, only the journal is right.
            self.must_reload = True
            contents.counts = counts
            if apply:
                apply()
            self.must_reload = False
            self.changed.notify_all()

    @contextmanager
    def _journal_call(self) -> Iterator[None]:
        try:
            yield
        except Conflict as error:
            raise _Fenced(*error.args) from None
        except Unavailable as error:
            self.doubt = error
            raise

    def verify(self) -> None:
        """Within turn(): notices another owner, or a store that lost commits, without waiting for a write."""
        with self._journal_call():
            if not self.journal.intact():
                self.must_reload = True

    def _recover(self) -> None:
        self.verify()
        if self.must_reload:
            name = self.journal.name
            log.warning(
                'table "%s": the journal and the memory may differ; rebuilding from the journal', name
            )
            self.journal = self.store.claim(name)
            try:
                contents = storage.load(self.journal)
            except Unavailable:
                raise
            except Error as error:
                self.end(error)
                raise
            if contents is None:
                self.end(NotFound(f'table "{name}" is gone: its store came back without it'))
                self.check()
            assert contents is not None
            with self.changed:
                # Waiting calls count themselves out on the limiter that they counted themselves in on.
                self.contents.limiter.usage = contents.limiter.usage
                contents.limiter, self.contents = self.contents.limiter, contents
                self.changed.notify_all()
        self.doubt, self.must_reload = None, False


class _Fenced(Exception):
    """The journal has another owner."""
