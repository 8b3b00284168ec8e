"""Reading a flat file: one row per step, episodes end to end, as in D4RL."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from autoeg.client.upload import Chunk
from autoeg.datasets import layout
from autoeg.datasets.columns import FLAG, Column, block_rows
from autoeg.datasets.source import Block, Source, cut
from autoeg.errors import InvalidInput
from autoeg.fields import Array, Field
from autoeg.schema import Schema

NAMES = {
    "observations": ("observation", "obs", "states", "state"),
    "next_observations": ("next_observation", "next_obs", "next_states", "next_state"),
    "actions": ("action", "acts", "act"),
    "rewards": ("reward", "rews", "rew"),
    "terminals": ("terminal", "terminations", "terminated", "terminateds"),
    "timeouts": ("timeout", "truncations", "truncated", "truncateds"),
    "dones": ("done", "dones_float"),
    "infos": ("info",),
}
_FLAGS = ("terminals", "timeouts", "dones", layout.UNFINISHED)
_STEP = Field("the step", (), np.dtype(np.uint32), ())
_TIME_LIMIT = "Pass --time-limit with the task's most steps per episode, or 0 if it has no limit"
_NOTES = {
    "jumps": "Episodes ended as truncated, since the next row starts from another observation: {:,}.",
    "dropped": "Last steps of truncated episodes left out, since the file lacks where they led: {:,}.",
    "repeated": "Terminal steps given their own observation as the next, since the file lacks it: {:,}.",
}


def _standard_names(columns: Mapping[str, Column]) -> dict[str, Column]:
    standard = {other: name for name, others in NAMES.items() for other in (name, *others)}
    renamed: dict[str, Column] = {}
    for name, column in columns.items():
        group, slash, rest = name.partition("/")
        name = standard.get(group.lower(), group) + slash + rest
        if name in renamed:
            raise InvalidInput(f"both {renamed[name].name} and {column.name} could be its {name}: remove one")
        renamed[name] = column
    for name in ("observations", "actions", "rewards"):
        if name not in renamed and (name == "rewards" or not layout.under(name, renamed)):
            groups = sorted({each.partition("/")[0] for each in columns})
            raise InvalidInput(f"it has no array named {name}, only {groups!r:.300}")
    return renamed


class FlatSource(Source):
    def __init__(
        self, columns: Mapping[str, Column], description: str | None, time_limit: int | None
    ) -> None:
        self._columns = columns = _standard_names(columns)
        columns["rewards"].check_numbers()
        super().__init__(columns["rewards"].shape[0])
        if not self.rows:
            raise InvalidInput("it has no steps")
        self._described = layout.described_schema(description) if description else None
        self._time_limit = time_limit
        self._has_next = bool(layout.under("next_observations", columns))
        self._flags = {name: columns[name] for name in _FLAGS if name in columns}
        self._check_endings_are_known()
        self._counts: Counter[str] = Counter()
        # The steps of the open episode that came before this block.
        self._offset = 0

    def _check_endings_are_known(self) -> None:
        flags = self._flags.keys()
        if not flags & {"terminals", "dones"} and "timeouts" not in flags:
            raise InvalidInput("it has none of terminals, timeouts and dones, which say where episodes end")
        if self._time_limit is not None or "timeouts" in flags or flags >= {"terminals", "dones"}:
            return
        if "dones" in flags:
            raise InvalidInput(
                f"{self._flags['dones'].name} does not tell a termination from a time limit, and a learner "
                f"must bootstrap through just the second. {_TIME_LIMIT}"
            )
        if not self._has_next:
            raise InvalidInput(
                "it has neither timeouts nor next_observations, so nothing shows where a time limit ended "
                f"an episode. {_TIME_LIMIT}"
            )

    def schema(self) -> Schema:
        return self._described or layout.infer_schema(self._columns, (self.rows,))

    def _check(self, schema: Schema) -> int:
        """Returns the rows of the observations, which may end with the one that the last step led to."""
        columns = self._columns
        layout.check_parts(schema, columns)
        names = {layout.array_name(field): field for field in schema.observation.fields}
        one_more = not self._has_next and columns[next(iter(names))].shape[:1] == (self.rows + 1,)
        due = {name: (field, self.rows + one_more) for name, field in names.items()}
        if self._has_next:
            due |= {f"next_{name}": (field, self.rows) for name, field in names.items()}
        due |= {layout.array_name(field): (field, self.rows) for field in schema.step_fields}
        due |= dict.fromkeys(self._flags, (FLAG, self.rows))
        if layout.STEP in columns:
            due[layout.STEP] = _STEP, self.rows
        for name, (field, rows) in due.items():
            if name not in columns:
                raise InvalidInput(f"it has no {name}")
            columns[name].check(field, rows)
        self._note_losses(schema, columns, [*due, layout.EPISODE])
        return self.rows + one_more

    def blocks(self, schema: Schema) -> Iterator[Block]:
        # One behind, because a block that loses its first step moves the ending back into the one before.
        earlier = None
        for block in self._read_blocks(schema):
            if earlier and block.chunks[0].offset and not block.chunks[0].length:
                earlier.chunks[-1] = earlier.chunks[-1]._replace(truncated=True)
            block.chunks = [chunk for chunk in block.chunks if chunk.length]
            if block.chunks:
                if earlier:
                    yield earlier
                earlier = block
        if earlier:
            yield earlier
        self.notes += [note.format(self._counts[name]) for name, note in _NOTES.items() if self._counts[name]]

    def _read_blocks(self, schema: Schema) -> Iterator[Block]:
        observation_rows, size = self._check(schema), block_rows(schema)
        columns = {field: self._columns[layout.array_name(field)] for field in schema.observation.fields}
        seen = {field: column.read(field, 1) for field, column in columns.items()}
        for start in range(0, self.rows, size):
            count = min(size, self.rows - start)
            self.rows_read = start + count
            # The observations run one row past the block, where the file has one.
            ahead = min(count, observation_rows - start - 1)
            seen = {
                field: np.concatenate([seen[field][-1:], column.read(field, ahead)])
                if ahead
                else seen[field][-1:]
                for field, column in columns.items()
            }
            yield self._block(schema, seen, count, ahead)

    def _block(self, schema: Schema, seen: dict[Field, Array], count: int, ahead: int) -> Block:
        steps = {f.name: self._columns[layout.array_name(f)].read(f, count) for f in schema.step_fields}
        jumps = np.zeros(count, bool)
        for field, values in seen.items():
            if self._has_next:
                following = self._columns[f"next_{layout.array_name(field)}"].read(field, count)
                jumps[:ahead] |= (following[:ahead] != values[1:]).any(axis=tuple(range(1, values.ndim)))
            else:
                following = np.concatenate([values[1:], values[-1:]])[:count]
            steps[f"next_{field.name}"] = following
        terminated, truncated, unfinished = self._endings(count, jumps)
        firsts, lasts = cut(terminated, truncated)
        offsets, lengths = np.zeros_like(firsts), lasts - firsts + 1
        if layout.STEP in self._columns:
            offsets[:] = self._columns[layout.STEP].read(_STEP, count)[firsts]
        offsets[0] = self._offset or offsets[0]
        self._offset = 0 if terminated[-1] or truncated[-1] else int(offsets[-1] + lengths[-1])

        if not self._has_next:
            # The row after an ending belongs to another episode.
            unknown = terminated | truncated
            unknown[-1] &= not (self.rows_read == self.rows and ahead == count)
            repeated, dropped = unknown & terminated, unknown & ~terminated
            self._counts.update(repeated=int(repeated.sum()), dropped=int(dropped.sum()))
            for field, values in seen.items():
                steps[f"next_{field.name}"][repeated] = values[:count][repeated]
            steps = {name: values[~dropped] for name, values in steps.items()}
            lengths -= dropped[lasts]
        steps |= {f"first_{field.name}": values[firsts[lengths > 0]] for field, values in seen.items()}
        parts = offsets, lengths, terminated[lasts], truncated[lasts], unfinished[lasts]
        return Block(list(map(Chunk, *(part.tolist() for part in parts))), steps)

    def _endings(self, count: int, jumps: Array) -> tuple[Array, Array, Array]:
        """Which steps terminate, which are truncated, and which belong to episodes that never finished."""
        terminals, timeouts, dones, unfinished = (
            self._flags[name].read(FLAG, count) if name in self._flags else np.zeros(count, bool)
            for name in _FLAGS
        )
        ended = terminals | timeouts | dones
        at_limit = np.zeros(count, bool)
        if self._time_limit:
            rows = np.arange(1, count + 1)
            starts = np.maximum.accumulate(np.where(ended | jumps, rows, -self._offset))
            at_limit = (rows - np.append(-self._offset, starts[:-1])) % self._time_limit == 0
        if "terminals" not in self._flags:
            terminals = dones & ~(timeouts if "timeouts" in self._flags else at_limit)
        ended |= at_limit
        self._counts["jumps"] += int(np.count_nonzero(jumps & ~ended))
        ended |= jumps
        ended[-1] |= self.rows_read == self.rows
        return terminals, timeouts | (ended & ~terminals), unfinished & ended
