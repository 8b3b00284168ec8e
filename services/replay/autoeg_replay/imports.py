"""Imports, which are stored whole or not at all.

Their parts wait in memory, where nothing sees them, until the last arrives. Then one turn appends them to
the journal, marked as keeping no step, and its last commit takes the marks away. So a failure or a crash
leaves only records that the next commit removes.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from autoeg.errors import Conflict, Error
from autoeg.journal import Commit
from autoeg.limits import MIB
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import ledger
from autoeg_replay.committer import Committer
from autoeg_replay.contents import Contents
from autoeg_replay.records import Write
from autoeg_replay.staging import Staging

MAX_IMPORTS = 8
SILENT_SECONDS = 60.0
COMMIT_BYTES = 8 * MIB


@dataclass(eq=False)
class _Import:
    parts: list[Write] = field(default_factory=list)
    sequence: int = 0
    steps: int = 0
    nbytes: int = 0
    last_seen: float = field(default_factory=time.monotonic)
    dropped: bool = False


class Imports:
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._lock = threading.Lock()
        self._held: dict[str, _Import] = {}

    def take(self, write: Write) -> None:
        request = write.request
        held = self._hold(write)
        if held and request.publish:
            with self._committer.turn() as contents:
                # A repeat of the request may have waited for this very turn.
                if request.writer not in contents.writers:
                    self._publish(contents, held)
            self.drop(request.writer)

    def drop(self, writer: str) -> None:
        with self._lock:
            if held := self._held.pop(writer, None):
                held.dropped = True

    def drop_silent(self) -> None:
        for writer, held in list(self._held.items()):
            if time.monotonic() - held.last_seen > SILENT_SECONDS:
                self.drop(writer)

    def _hold(self, write: Write) -> _Import | None:
        """None if the import is stored already."""
        writer, sequence = write.request.writer, write.request.sequence
        with self._lock, self._committer.reading() as contents:
            if writer in contents.writers:
                return None
            held = self._held.get(writer) or _Import()
            if sequence > held.sequence + 1:
                raise Conflict(
                    "replay no longer has the import's earlier parts, since it restarted or heard nothing "
                    f"for {SILENT_SECONDS:g} seconds. Import again."
                )
            if writer not in self._held and len(self._held) >= MAX_IMPORTS:
                raise Conflict(f"it is at its limit of {MAX_IMPORTS} imports at once. Try again in a minute.")
            if sequence > held.sequence:
                _check_room(contents, held.steps + write.steps, held.nbytes + write.nbytes)
                # The request would keep a second copy of every column.
                bare = pb.WriteRequest(
                    writer=writer, sequence=sequence, chunks=write.request.chunks, held=True, unpaced=True
                )
                held.parts.append(replace(write, request=bare))
                held.sequence = sequence
                held.steps += write.steps
                held.nbytes += write.nbytes
            held.last_seen = time.monotonic()
            self._held[writer] = held
        return held

    def _publish(self, contents: Contents, held: _Import) -> None:
        _check_room(contents, held.steps, held.nbytes)
        staging = Staging(contents)
        for write in held.parts:
            staging.add(write)
        with self._committer.changed:
            staging.prepare()

        def apply() -> None:
            held.parts.clear()
            staging.apply()

        marked: list[int] = []
        try:
            last = self._append_marked(contents, staging, held, marked)
            staging.put_writers(last)
            last.values.update({f"{ledger.KEPT}{position}": None for position in marked})
            self._committer.commit(last, staging.counts, apply)
        except Error:
            for position in marked:
                contents.ledger.discard(position)
            if not self._committer.doubt:
                with suppress(Error):  # Any later commit removes them too.
                    self._committer.commit(Commit())
            raise

    def _append_marked(
        self, contents: Contents, staging: Staging, held: _Import, marked: list[int]
    ) -> Commit:
        """Commits all records but the last few, and returns a commit with those."""
        # Their ids are spent whatever happens, since a journal's positions only rise.
        counts = replace(contents.counts, next_id=staging.counts.next_id, steps_stored=contents.steps.count)
        commit, size = Commit(), 0
        for record in staging.records:
            if held.dropped:
                raise Conflict("the import was called off")
            if size >= COMMIT_BYTES:
                for _, position, _ in commit.append:
                    commit.values[f"{ledger.KEPT}{position}"] = json.dumps([position, position]).encode()
                    marked.append(position)
                self._committer.commit(commit, counts)
                commit, size = Commit(), 0
            data = record.to_bytes()
            commit.append.append((ledger.STREAM, record.position, data))
            size += len(data)
        return commit


def _check_room(contents: Contents, steps: int, nbytes: int) -> None:
    settings, stored = contents.settings, contents.steps
    for name, unit, limit, used, wanted in (
        ("capacity", "steps", settings.capacity, stored.count, steps),
        ("capacity_bytes", "bytes", settings.capacity_bytes, stored.nbytes, nbytes),
    ):
        if limit and used + wanted > limit:
            raise Conflict(
                f"the import does not fit without evicting: its {name} of {limit:,} leaves room for "
                f"{max(0, limit - used):,} more {unit}. Import into a new table, or a larger one."
            )
