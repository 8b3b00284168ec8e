"""What a stored table must satisfy besides its checksums. Each check raises ValueError.

The compiled loops check no bounds, so nothing that they would index with goes in unchecked.
"""

import math

import numpy as np

from autoeg.fields import Array
from autoeg.limits import MAX_EPISODE_STEPS
from autoeg_replay.contents import Contents, Counts, WriterState
from autoeg_replay.kernels import TERMINATED, TRUNCATED
from autoeg_replay.limiter import Usage
from autoeg_replay.records import Record


def require(sound: object, otherwise: str) -> None:
    if not sound:
        raise ValueError(otherwise)


def check_numbers(state: Counts | Usage) -> None:
    for name, value in vars(state).items():
        if isinstance(value, float):
            require(math.isfinite(value) and (value >= 0 or name == "credit"), f"its {name} is {value}")
        elif isinstance(value, int):
            # The horizon is a client's number, where a count must have room to rise.
            require(0 <= value < (2**63 if name == "horizon" else 2**62), f"its {name} is {value}")


class StepChecks:
    """For the records of one table, in order, each before it is added. One may stand for several."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._next_id = self._last_number = 0
        self._per_step = [*contents.layout.per_step, *(["mass"] if contents.masses else [])]

    def check(self, record: Record) -> None:
        steps, counts, ids = self._contents.steps, self._contents.counts, record.ids
        position, where = record.position, f"a record from steps/{record.position} on"
        require(
            self._next_id <= position and ids[-1] < counts.next_id and (ids[1:] > ids[:-1]).all(),
            f"{where} has ids out of order",
        )
        self._next_id = int(ids[-1]) + 1
        slots = ids % steps.slots
        distinct = ids[-1] - position < steps.slots or len(np.unique(slots)) == len(slots)
        require(distinct and not steps.places["row"][slots].any(), f"{where} overlaps other steps")
        rows = dict.fromkeys(self._per_step, len(ids))
        rows |= dict.fromkeys(self._contents.layout.per_chunk, len(record.chunks))
        require(
            rows == {name: len(values) for name, values in record.columns.items()},
            f"{where} has columns that do not fit the table",
        )
        if self._contents.masses:
            check_masses(record.columns["mass"])
        require(self._chunks_fit(record), f"{where} has chunks that do not fit their episodes")

    def _chunks_fit(self, record: Record) -> bool:
        steps, counts, total = self._contents.steps, self._contents.counts, 0
        stops: dict[int, int] = {}
        for episode, offset, length, ending, number, end_step, version, _ in record.chunks.tolist():
            if episode not in stops and (row := steps.rows_by_id.get(episode)):
                stops[episode] = -1 if steps.episodes["number"][row] else int(steps.episodes["stop"][row])
            if not (
                0 < episode <= counts.episodes_started
                and 0 <= offset < offset + length <= MAX_EPISODE_STEPS
                and offset == stops.get(episode, offset)
                and 0 <= ending <= TERMINATED | TRUNCATED
                and (not number or (ending and self._last_number < number <= counts.episodes_finished))
                and min(end_step, version) >= 0
            ):
                return False
            stops[episode] = -1 if number else offset + length
            self._last_number = number or self._last_number
            total += length
        return total == len(record.ids)


def check_masses(masses: Array) -> None:
    require(not len(masses) or 0 <= masses.min() <= masses.max() < np.inf, "a priority is out of range")


def check_writer(contents: Contents, name: str, writer: WriterState) -> None:
    steps = contents.steps
    for episode, length, _, version in writer.lanes.values():
        row = steps.rows_by_id.get(episode)
        # A LIFO queue may have handed out the episode's end.
        joins = not row or contents.settings.sampler == "lifo" or steps.episodes["stop"][row] == length
        require(
            joins and 0 < episode <= contents.counts.episodes_started and 0 <= version < 2**63,
            f'writer "{name}" has an episode that does not fit the steps',
        )


def check_grafts(contents: Contents, position: int, segments: Array, last_graft: int) -> None:
    """`segments` have their rows, which are 0 for episodes that are gone."""
    episodes, where = contents.steps.episodes, f"record grafts/{position}"
    grafts, following, start, stop = (segments[name] for name in ("graft", "following", "start", "stop"))
    require(
        len(segments)
        and last_graft < position == grafts[0]
        and grafts[-1] <= contents.counts.grafts_made
        and (grafts[1:] == grafts[:-1] + (following[:-1] == 0)).all(),
        f"{where} has ids out of order",
    )
    rows = segments["row"]
    limit = np.where(contents.steps.is_whole(rows), episodes["stop"][rows], MAX_EPISODE_STEPS)
    rest = (following + stop - start)[1:] * (grafts[1:] == grafts[:-1])
    require(
        ((start >= 0) & (start < stop) & (stop <= limit) & (following == np.r_[rest, 0])).all(),
        f"{where} has segments that do not fit their episodes",
    )
    require((segments["horizon"] >= 0).all(), f"{where} has a negative horizon")
