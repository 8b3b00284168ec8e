"""Keeps a table's memory and its journal in step.

Two locks, always taken in this order. `ordering` is held for a whole commit, so commits happen one at
a time. `changed` guards the memory, and is let go while the journal syncs, so no sample waits for a disk.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from autoeg.errors import Conflict, Error, JournalFull, NotFound, Unauthorized, Unavailable
from autoeg.journal import Commit, Journal, Store
from autoeg_replay import masses, storage
from autoeg_replay.contents import Contents, Counts
from autoeg_replay.handover import hand_over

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
        self.must_reload = self.fenced = False
        self.full = False
        """The store refused a commit for want of room, and has taken no steps or grafts since."""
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
                self.fenced = True
                # Clients keep their steps and try again, as the new owner may get this one's address.
                self.end(Unavailable(*error.args))
                raise Unavailable(*error.args) from None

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
        adds = any(stream != masses.STREAM for stream, _, _ in commit.append)
        # A table that evicts needs no more room, though a record may go only some commits later.
        wraps = not contents.settings.is_queue and counts.steps_written > counts.steps_stored
        commit.bounded = wraps or not adds
        with self._journal_call():
            self.journal.commit(commit)
        self.full = self.full and not adds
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
        except JournalFull:
            self.full = True
            raise
        except (Unavailable, Unauthorized) as error:
            # The store's password is not the client's fault, and its writers should keep trying.
            self.doubt = Unavailable(*error.args)
            raise Unavailable(*error.args) from None

    def verify(self) -> None:
        """Within turn(): notices another owner, or a store that lost commits, without waiting for a write."""
        with self._journal_call():
            if not self.journal.intact():
                self.must_reload = True

    def _recover(self) -> None:
        self.verify()
        if self.must_reload:
            log.warning('table "%s" may differ from its journal: rebuilding it', self.journal.name)
            contents = self._reload()
            with self.changed:
                commit = hand_over(self.contents, contents)
                self.contents = contents
            self.commit(commit)
        self.doubt = None

    def _reload(self) -> Contents:
        try:
            with self._journal_call():
                contents = storage.load(self.journal)
            if contents is None:
                raise NotFound("it is gone from the store, which lost it, or where another owner deleted it")
        except (Unavailable, JournalFull):
            raise
        except Error as error:
            log.error('table "%s": %s', self.journal.name, error)
            self.end(error)
            raise
        return contents


class _Fenced(Exception):
    """The journal has another owner."""
