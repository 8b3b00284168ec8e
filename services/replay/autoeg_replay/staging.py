"""Turns waiting writes into a commit. But for eviction, the table changes only once the journal has it."""

from collections import deque
from dataclasses import replace

import numpy as np

from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.journal import Commit
from autoeg_replay import kernels, ledger, storage
from autoeg_replay.contents import Contents, WriterState
from autoeg_replay.records import Record, Write


class Staging:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.counts = replace(contents.counts)
        self.steps = self.nbytes = 0
        self._writers: dict[str, WriterState | None] = {}
        self._abandoned: list[int] = []
        self._staged: list[tuple[Write, Array]] = []
        self.records: deque[Record] = deque()
        self._paced: list[tuple[str, int]] = []

    def fits(self, write: Write) -> bool:
        """Whether `write` can share this commit."""
        settings = self._contents.settings
        return not self._writers or (
            not settings.is_queue
            and self.steps + write.steps <= self._contents.commit_steps
            and self.nbytes + write.nbytes <= min(settings.capacity_bytes or 2**25, 2**25)
        )

    def _writer(self, name: str) -> WriterState | None:
        return self._writers[name] if name in self._writers else self._contents.writers.get(name)

    def add(self, write: Write) -> None:
        """Stages `write` whole, or raises and stages nothing."""
        request = write.request
        known = self._writer(request.writer)
        if known and request.sequence <= known.sequence:
            return
        if request.close:
            self._abandoned += [episode for episode, *_ in known.lanes.values()] if known else []
            self._writers[request.writer] = None
            return
        counts, lanes = replace(self.counts), dict(known.lanes) if known else {}
        abandoned: list[int] = []
        resumed = bool(known and known.resumed)
        # A failover can lose acknowledged writes. What follows them must not join what came before.
        if request.sequence > (known.sequence if known else 0) + 1:
            abandoned, lanes, resumed = [episode for episode, *_ in lanes.values()], {}, True
        rewards = np.add.reduceat(
            write.columns["reward"], np.cumsum([0, *write.lengths[:-1]]), dtype=np.float64
        )
        chunks, lanes_seen = [], set()
        for chunk, reward in zip(request.chunks, rewards.tolist(), strict=True):
            offset, length = chunk.offset, chunk.length
            episode, expected, total, version = lanes.pop(chunk.lane, (0, 0, 0.0, 0))
            # An episode may start partway: in an import, or from a writer whose earlier writes are gone.
            may_start_partway = request.held or (resumed and chunk.lane not in lanes_seen)
            lanes_seen.add(chunk.lane)
            if offset and offset != expected and (episode or not may_start_partway):
                raise InvalidInput(
                    f"a chunk starts at step {offset} of lane {chunk.lane}, "
                    + (f"whose episode has {expected} steps" if episode else "which has no open episode")
                )
            if not offset or not episode:
                abandoned.append(episode)
                rows_sampled = self._contents.limiter.usage.rows_sampled
                total, version = (
                    0.0,
                    chunk.policy_version if chunk.HasField("policy_version") else rows_sampled,
                )
            if not offset or not episode or self._lost_its_tail(episode, offset):
                episode = counts.episodes_started = counts.episodes_started + 1
            ending = kernels.TERMINATED * chunk.terminated + kernels.TRUNCATED * chunk.truncated
            counts.steps_written += length
            number = 0
            if chunk.unfinished:
                ending = kernels.TRUNCATED
            elif ending:
                number = counts.episodes_finished = counts.episodes_finished + 1
            else:
                lanes[chunk.lane] = episode, offset + length, total + reward, version
            chunks.append(
                (episode, offset, length, ending, number, counts.steps_written, version, total + reward)
            )
        past_warm_up = max(0, counts.steps_written - self._contents.settings.min_size)
        paced = 0 if request.unpaced else min(write.steps, past_warm_up)
        counts.steps_paced += paced
        counts.steps_unpaced += write.steps * request.unpaced
        self.counts = counts
        self._writers[request.writer] = WriterState(request.sequence, lanes, resumed=resumed)
        self._abandoned += abandoned
        self._staged.append((write, np.array(chunks, kernels.CHUNK)))
        self._paced.append((request.client, paced))
        self.steps += write.steps
        self.nbytes += write.nbytes

    def _lost_its_tail(self, episode: int, offset: int) -> bool:
        """A LIFO queue hands out the newest steps, and what follows them cannot join the rest."""
        if self._contents.settings.sampler != "lifo":
            return False
        steps = self._contents.steps
        row = steps.rows_by_id.get(episode)
        return row is not None and bool(steps.episodes["stop"][row] != offset)

    def prepare(self) -> None:
        """Evicts, and gives each step its id."""
        contents = self._contents
        contents.make_room(self.steps, self.nbytes)
        ids = kernels.free_ids(contents.steps.places, self.counts.next_id, self.steps)
        if self.steps:
            self.counts.next_id = int(ids[-1]) + 1
        self.counts.steps_stored = contents.steps.count + self.steps
        for write, chunks in self._staged:
            record, ids = Record(ids[: write.steps], chunks, self._columns(write)), ids[write.steps :]
            # Where single episodes can be removed, each has records of its own.
            shared = contents.settings.eviction == "oldest" and not contents.settings.is_queue
            self.records += [record] if shared else record.by_chunk(contents.layout)
        self._staged.clear()

    def _columns(self, write: Write) -> dict[str, Array]:
        columns = dict(write.columns)
        if self._contents.masses:
            priorities = columns.pop("priority", np.full(write.steps, np.nan, np.float32))
            columns["mass"] = self._contents.masses_of_new_steps(priorities)
        return columns

    def commit(self) -> Commit | None:
        if not self._writers:
            return None
        commit = Commit([(ledger.STREAM, record.position, record.to_bytes()) for record in self.records])
        self.put_writers(commit)
        return commit

    def put_writers(self, commit: Commit) -> None:
        for name, writer in self._writers.items():
            storage.put_writer(commit, name, writer)

    def apply(self) -> None:
        contents = self._contents
        while self.records:  # Each is let go at once, so that a large import is never in memory twice.
            contents.add(self.records.popleft())
        for episode in self._abandoned:
            contents.abandon(episode)
        contents.shed_excess()
        for name, writer in self._writers.items():
            contents.writers.pop(name, None)
            if writer:
                contents.writers[name] = writer
        for client, paced in self._paced:
            contents.limiter.wrote(contents.settings, paced, contents.limiter.others_read(client))
            contents.limiter.starved = False
