"""The steps of one table, in columns.

- A step's slot is its id modulo the number of slots. Ids rise, and skip slots that are taken.
- A slot holds the observation that its step led to. Each episode's first stored observation sits past
  the slots, at `slots + row`. So every observation is stored once.
- An episode's path lists where its observations are, in order. Writers can interleave freely.
"""

from bisect import bisect_right

import numpy as np

from autoeg import images
from autoeg.errors import InvalidInput
from autoeg.fields import Array, Field
from autoeg.schema import Schema
from autoeg_replay import kernels
from autoeg_replay.records import Record
from autoeg_replay.rows import Rows, ranges

_FINISHED = np.dtype([("number", np.int64), ("row", np.int64)])


def _new_column(field: Field, rows: int) -> Array:
    """Zeros take no memory until they are written."""
    return np.full(rows, b"", object) if field.is_image else np.zeros((rows, *field.shape), field.dtype)


def image_bytes(frames: Array) -> int:
    sizes = list(map(len, frames.tolist()))
    return sum(sizes) - images.HEADER * (len(sizes) - sizes.count(0))


class Steps:
    def __init__(self, schema: Schema, slots: int) -> None:
        self.schema, self.slots = schema, slots
        self.episodes = np.zeros(64, kernels.EPISODE)
        self.rows_by_id: dict[int, int] = {}
        self.count = 0
        self.ended = 0
        """Ended episodes with steps stored."""
        self._oldest_whole = 1
        # Enough for a table full of episodes of four steps.
        self._first_observations = len(self.episodes) + slots // 4
        self._free_rows = list(range(len(self.episodes) - 1, 0, -1))
        self._finished = Rows(_FINISHED, self._still_whole)
        self._path_entries = 0
        self._image_bytes = 0
        self._plain_observation = sum(f.nbytes for f in schema.observation.fields if not f.is_image)
        self._plain_step = sum(field.nbytes for field in schema.fields if not field.is_image)
        try:
            self.paths = np.zeros(1024, np.int32)
            self.places = np.zeros(slots, kernels.PLACE)
            self.columns = {field.name: _new_column(field, slots) for field in schema.step_fields}
            for field in schema.observation.fields:
                self.columns[field.name] = _new_column(field, slots + self._first_observations)
        except MemoryError:
            raise InvalidInput(
                f"{slots:,} steps of {self._plain_step:,} bytes do not fit in replay's memory: "
                "use a smaller capacity"
            ) from None

    @property
    def nbytes(self) -> int:
        rows = len(self.episodes) - 1 - len(self._free_rows)
        return self.count * self._plain_step + rows * self._plain_observation + self._image_bytes

    def add(self, record: Record) -> Array:
        """Returns the slots that the record's steps took."""
        chunks, slots = record.chunks, record.ids % self.slots
        rows, fresh = self._rows_for(chunks)
        touched = rows if len(fresh) == len(rows) or len(rows) == 1 else np.unique(rows)
        self.ended -= self._ended_among(touched)
        self._link(chunks, rows, record.ids)
        self.ended += self._ended_among(touched)
        # Ids mostly run on without a gap, and a slice copies much faster.
        contiguous = record.ids[-1] - record.ids[0] == slots[-1] - slots[0] == len(slots) - 1
        at = slice(slots[0], slots[-1] + 1) if contiguous else slots
        for field in self.schema.step_fields:
            self._put(field, at, record.columns[field.name])
        for field in self.schema.observation.fields:
            self._put(field, at, record.columns[f"next_{field.name}"])
            if fresh:
                self._put(field, self.slots + rows[fresh], record.columns[f"first_{field.name}"][fresh])
        self.count += len(slots)
        ended = np.flatnonzero(chunks["number"])
        if len(ended):
            finished = np.empty(len(ended), _FINISHED)
            finished["number"], finished["row"] = chunks["number"][ended], rows[ended]
            self._finished.extend(finished)
        return slots

    def _rows_for(self, chunks: Array) -> tuple[Array, list[int]]:
        rows, fresh = [], []
        for index, episode in enumerate(chunks["episode"].tolist()):
            if episode not in self.rows_by_id:
                if not self._free_rows:
                    self._grow_episodes()
                self.rows_by_id[episode] = self._free_rows.pop()
                fresh.append(index)
            rows.append(self.rows_by_id[episode])
        return np.array(rows), fresh

    def _grow_episodes(self) -> None:
        old = len(self.episodes)
        new = old + old // 2
        self.episodes = np.concatenate([self.episodes, np.zeros(new - old, kernels.EPISODE)])
        self._free_rows = list(range(new - 1, old - 1, -1))
        if new > self._first_observations:
            self._first_observations = 2 * new + self.slots // 2
            # Only what was written, since a copy of the rest would take memory.
            used = np.flatnonzero(self.places["row"]).max(initial=0) + 1
            for field in self.schema.observation.fields:
                column = _new_column(field, self.slots + self._first_observations)
                for rows in (slice(used), slice(self.slots, self.slots + old)):
                    column[rows] = self.columns[field.name][rows]
                self.columns[field.name] = column

    def _ended_among(self, rows: Array) -> int:
        return int(np.count_nonzero(self.episodes["ending"][rows]))

    def _link(self, chunks: Array, rows: Array, ids: Array) -> None:
        while True:
            done, self._path_entries, lacking = kernels.extend_paths(
                self.paths, self._path_entries, self.places, self.episodes, chunks, rows, ids
            )
            if not lacking:
                return
            chunks, rows, ids = chunks[done:], rows[done:], ids[chunks["length"][:done].sum() :]
            needed = int((self.episodes["room"] - self.episodes["start"]).sum()) + lacking
            compacted = np.empty(needed + needed // 4 + 2 * len(self.episodes) + 1024, np.int32)
            self._path_entries = kernels.compact_paths(self.paths, compacted, self.episodes)
            self.paths = compacted

    def _put(self, field: Field, at: Array | slice, values: Array) -> None:
        column = self.columns[field.name]
        if field.is_image:
            self._image_bytes += image_bytes(values) - image_bytes(column[at])
        column[at] = values

    def remove(self, slots: Array, newest: bool = False) -> Array:
        """Removes steps that are the oldest, or the newest, of their episodes. Returns the episodes' rows."""
        episodes = self.episodes
        rows, counts = np.unique(self.places["row"][slots], return_counts=True)
        self.ended -= self._ended_among(rows)
        if newest:
            episodes["stop"][rows] -= counts
            episodes["ending"][rows] = episodes["number"][rows] = 0
        else:
            episodes["start"][rows] += counts
            heads = episodes["base"][rows] + episodes["start"][rows]
            for field in self.schema.observation.fields:
                self._put(field, self.slots + rows, self.columns[field.name][self.paths[heads]])
            self.paths[heads] = self.slots + rows
        emptied = rows[episodes["start"][rows] == episodes["stop"][rows]]
        for field in self.schema.fields:
            if field.is_image:
                at = np.concatenate([slots, self.slots + emptied]) if field.role == "observation" else slots
                self._put(field, at, np.full(len(at), b"", object))
        for episode in episodes["id"][emptied].tolist():
            self._free_rows.append(self.rows_by_id.pop(episode))
        episodes[emptied] = 0
        self.ended += self._ended_among(rows)
        self.places["row"][slots] = 0
        self.count -= len(slots)
        return rows

    def abandon(self, episode: int) -> None:
        """Closes an episode that its writer left. Without a number, it stays hidden from the grafter."""
        row = self.rows_by_id.get(episode)
        if row and not self.episodes["ending"][row]:
            self.episodes["ending"][row] = kernels.TRUNCATED
            self.ended += 1

    def oldest_whole(self, next_episode: int) -> int:
        """The least id of an episode that still has its first step, or else `next_episode`."""
        starts = self.episodes["start"]
        # It only ever rises, and seldom by much.
        for episode in range(self._oldest_whole, min(self._oldest_whole + 256, next_episode)):
            if (row := self.rows_by_id.get(episode)) and not starts[row]:
                break
        else:
            ids = self.episodes["id"]
            episode = int(ids.min(initial=next_episode, where=(ids > 0) & (starts == 0)))
        self._oldest_whole = episode
        return episode

    def ids_of(self, slots: Array, next_id: int) -> Array:
        newest_lap = next_id // self.slots
        # A slot keeps only the low 32 bits of its lap.
        laps_ago = np.uint32(newest_lap % 2**32) - self.places["lap"][slots]
        ids: Array = (newest_lap - laps_ago.astype(np.int64)) * self.slots + slots
        return ids

    def slots_of(self, rows: Array, starts: Array, lengths: Array) -> Array:
        """The slots of runs of steps, end to end."""
        return self.paths[ranges(self.episodes["base"][rows] + starts + 1, lengths)].astype(np.int64)

    def slots_of_episodes(self, rows: Array) -> Array:
        starts = self.episodes["start"][rows]
        return self.slots_of(rows, starts, self.episodes["stop"][rows] - starts)

    def whole_rows(self, after: int = 0, limit: int | None = None) -> Array:
        """The rows of whole, finished episodes numbered above `after`, in that order."""
        finished = self._finished.all
        finished = finished[bisect_right(finished["number"], after) :]
        span = limit or len(finished)
        while True:
            rows = finished["row"][:span][self._still_whole(finished[:span])]
            if limit is None or len(rows) >= limit or span >= len(finished):
                return rows[:limit]
            span *= 4

    def is_whole(self, rows: Array) -> Array:
        return (self.episodes["number"][rows] > 0) & (self.episodes["start"][rows] == 0)  # type: ignore[no-any-return]

    def _still_whole(self, finished: Array) -> Array:
        rows = finished["row"]
        return (self.episodes["number"][rows] == finished["number"]) & (self.episodes["start"][rows] == 0)  # type: ignore[no-any-return]
