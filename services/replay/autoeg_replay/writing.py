"""A table's writes: checked, held back if need be, then committed together with any others that wait."""

import time
from collections import deque
from dataclasses import dataclass

from autoeg.errors import Conflict, Error, InvalidInput, Timeout
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.committer import Committer
from autoeg_replay.contents import Contents
from autoeg_replay.imports import Imports
from autoeg_replay.records import Write, check_write
from autoeg_replay.staging import Staging

# While nobody reads, a rate-limited table still keeps its writers on a leash, since a reader may come.
_IDLE_WINDOW = 1024
# The first copy of a resent write may still be waiting when its writer closes, for a minute at most.
_CLOSED_SECONDS = 120.0


@dataclass(eq=False)
class _Pending:
    write: Write
    settled: bool = False
    stored: bool = False
    error: Error | None = None


class Writing:
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._pending: deque[_Pending] = deque()
        self.last_seen: dict[str, float] = {}
        self.imports = Imports(committer)
        # For each writer that closed lately: the sequence of its `close`, and when that came.
        self._closed: dict[str, tuple[int, float]] = {}

    def forget_closed(self) -> None:
        for writer, (_, when) in list(self._closed.items()):
            if time.monotonic() - when > _CLOSED_SECONDS:
                del self._closed[writer]

    def _came_after_close(self, request: pb.WriteRequest) -> bool:
        return request.sequence < self._closed.get(request.writer, (0, 0.0))[0]

    def write(self, request: pb.WriteRequest, deadline: float) -> pb.WriteResponse:
        contents = self._committer.contents
        settings = contents.settings
        write = check_write(request, contents.layout, contents.masses is not None)
        if request.publish and not request.held:
            raise InvalidInput("`publish` goes with `held`")
        if request.close:
            self._closed[request.writer] = request.sequence, time.monotonic()
        if request.held:
            if self._came_after_close(request):
                raise Conflict("the import was called off")
            if not request.close:
                self.imports.take(write)
                return pb.WriteResponse(durable=self._committer.store.durable and request.publish)
            self.imports.drop(request.writer)
            if request.writer not in contents.writers:
                return pb.WriteResponse()
        if write.steps > settings.capacity or write.nbytes > (settings.capacity_bytes or write.nbytes):
            raise InvalidInput(
                f"a write of {write.steps:,} steps and {write.nbytes:,} bytes is larger than the table"
            )
        self.last_seen[request.writer] = time.monotonic()
        while True:
            self._wait_for_room(write, deadline)
            if self._commit(write):
                break
        with self._committer.reading() as contents:
            window = 0 if request.unpaced else contents.settings.window
            if window and not contents.limiter.others_read(request.client):
                window = max(window, _IDLE_WINDOW)
        return pb.WriteResponse(durable=self._committer.store.durable, window=window)

    def _wait_for_room(self, write: Write, deadline: float) -> None:
        committer = self._committer
        with committer.reading() as contents:
            limiter = contents.limiter
            while obstacle := _obstacle(committer.contents, write):
                if time.monotonic() >= deadline:
                    raise Timeout(obstacle)
                limiter.waiting_writers += 1
                # Not for long: nobody signals that a reader has stopped coming.
                committer.changed.wait(min(deadline - time.monotonic(), 1.0))
                limiter.waiting_writers -= 1
                committer.check()

    def _commit(self, write: Write) -> bool:
        """Whoever gets the turn commits for all who wait. False if a queue filled up meanwhile."""
        mine = _Pending(write)
        self._pending.append(mine)
        try:
            while not mine.settled:
                with self._committer.turn() as contents:
                    if not mine.settled:
                        self._commit_group(contents)
        except Error:
            if not mine.stored:
                raise
        finally:
            mine.settled = True
        if mine.error:
            raise type(mine.error)(*mine.error.args)
        return mine.stored

    def _commit_group(self, contents: Contents) -> None:
        staging, group = Staging(contents), []
        with self._committer.changed:
            while self._pending and staging.fits(self._pending[0].write):
                pending = self._pending.popleft()
                if pending.settled:
                    continue  # Its caller gave up.
                pending.settled = True
                if self._came_after_close(pending.write.request):
                    pending.stored = True
                    continue
                if contents.settings.is_queue and _obstacle(contents, pending.write):
                    continue
                try:
                    staging.add(pending.write)
                    group.append(pending)
                except InvalidInput as error:
                    pending.error = error
            staging.prepare()
        try:
            if commit := staging.commit():
                self._committer.commit(commit, staging.counts, staging.apply)
        except Error as error:
            for pending in group:
                pending.error = error
        else:
            for pending in group:
                pending.stored = True


def _obstacle(contents: Contents, write: Write) -> str | None:
    request, settings, limiter = write.request, contents.settings, contents.limiter
    known = contents.writers.get(request.writer)
    if request.close or (known and request.sequence <= known.sequence):
        return None
    if settings.is_queue and contents.excess(write.steps, write.nbytes):
        # A reader that wants more than the queue holds would otherwise wait for this very write.
        if not (limiter.starved and not contents.excess(1, 0)):
            return f"the writer waits for a reader: the queue is full, with {contents.steps.count:,} steps"
    elif not (request.unpaced or request.hurry) and limiter.holds_back(settings, request.client):
        return (
            f"the writer waits for readers, who are {limiter.usage.debt:,.0f} rows behind "
            f"samples_per_insert={settings.samples_per_insert:g} "
            f"(the slack is {settings.slack_rows:,.0f} rows)"
        )
    return None
