"""What a table's steps hold: nested spaces, flattened into named fields."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from autoeg.errors import InvalidInput
from autoeg.fields import Array, Field
from autoeg.spaces import check_extent, discrete_bounds, from_proto, to_proto
from autoeg.v1 import replay_pb2 as pb

Space = spaces.Space[Any]
# The bytes of a Part's only field or, if its space is nested, those of each.
Encoded = bytes | tuple[bytes, ...]


def _children(space: Space) -> Mapping[Any, Space] | None:
    if isinstance(space, spaces.Dict):
        return space.spaces
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def _fields(role: str, space: Space, keys: tuple[str | int, ...] = ()) -> Iterator[Field]:
    children = _children(space)
    if children is None:
        yield Field(role, keys, np.dtype(space.dtype), space.shape or (), discrete_bounds(space))
    else:
        for key, child in children.items():
            yield from _fields(role, child, (*keys, key))


def _leaves(space: Space, value: Any, name: str) -> Iterator[Any]:
    children = _children(space)
    if children is None:
        yield value
        return
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or value.keys() != children.keys():
            given = (
                f"the keys {list(value)}" if isinstance(value, Mapping) else f"type {type(value).__name__}"
            )
            raise InvalidInput(
                f"{name} has {given}, but the table stores a dict with the keys {list(children)}"
            )
    elif not isinstance(value, tuple | list) or len(value) != len(children):
        raise InvalidInput(f"{name} is {value!r:.60}, but the table stores a tuple of {len(children)}")
    for key, child in children.items():
        yield from _leaves(child, value[key], f"{name}/{key}")


def _nest(space: Space, columns: Mapping[str, Array], name: str) -> Any:
    children = _children(space)
    if children is None:
        return columns[name]
    nested = {key: _nest(child, columns, f"{name}/{key}") for key, child in children.items()}
    return nested if isinstance(space, spaces.Dict) else tuple(nested.values())


def rows_of(nested: Any, rows: Any) -> Any:
    """Indexes every array of a nested value along its first axis."""
    if isinstance(nested, dict):
        return {key: rows_of(child, rows) for key, child in nested.items()}
    if isinstance(nested, tuple):
        return tuple(rows_of(child, rows) for child in nested)
    return nested[rows]


class Part:
    """The observation, the action or the extras of a step."""

    def __init__(self, role: str, space: Space) -> None:
        self.role, self.space = role, space
        self.fields = tuple(_fields(role, space))
        self.nbytes = sum(field.nbytes for field in self.fields)
        self.is_nested = _children(space) is not None

    def flatten(self, value: Any) -> list[Any]:
        return list(_leaves(self.space, value, self.role))

    def nest(self, columns: Mapping[str, Array], role: str | None = None) -> Any:
        return _nest(self.space, columns, role or self.role)

    def encoder(self) -> Callable[[Any], Encoded]:
        """Checks and copies one value."""
        encoders = [field.encoder() for field in self.fields]
        if not self.is_nested:
            return encoders[0]
        return lambda value: tuple(map(operator.call, encoders, self.flatten(value)))

    def encode_rows(self, columns: list[Array], rows: slice) -> Encoded:
        """Some rows of what convert() gave."""
        pairs = zip(self.fields, columns, strict=True)
        encoded = tuple(field.encode_rows(values[rows]) for field, values in pairs)
        return encoded if self.is_nested else encoded[0]

    def last_row(self, encoded: Any) -> Encoded:
        if self.is_nested:
            return tuple(map(Field.last_row, self.fields, encoded))
        return self.fields[0].last_row(encoded)

    def join(self, encoded: list[Any]) -> Iterator[tuple[str, bytes]]:
        """The name and the bytes of each field, over many encoded values."""
        by_field = zip(*encoded, strict=True) if self.is_nested else [encoded]
        return ((field.name, b"".join(rows)) for field, rows in zip(self.fields, by_field, strict=True))

    def convert(self, values: Any, rows: int) -> list[Array]:
        """Checks `rows` values, given with that axis first or as a list of nested values."""
        if self._is_by_step(values, rows):
            leaves = list(zip(*map(self.flatten, values), strict=True))
        else:
            leaves = self.flatten(values)
        return [field.convert(leaf, (rows,)) for field, leaf in zip(self.fields, leaves, strict=True)]

    def _is_by_step(self, values: Any, rows: int) -> bool:
        children = _children(self.space)
        if children is None or not isinstance(values, list | tuple) or not values:
            return False
        if isinstance(values, list) or isinstance(self.space, spaces.Dict) or len(values) != len(children):
            return not isinstance(values[0], np.ndarray)
        if rows == len(children) and all(isinstance(value, tuple) and len(value) == rows for value in values):
            raise InvalidInput(
                f"{self.role} can be read two ways: give a list of steps, or a tuple of arrays"
            )
        return False


def _extras_space(extras: Any) -> spaces.Dict:
    if isinstance(extras, spaces.Dict):
        return extras
    if not isinstance(extras, Mapping) or not all(isinstance(e, spaces.Space) for e in extras.values()):
        raise InvalidInput(f"extras is {extras!r:.80}: give a dict of spaces, by name")
    return spaces.Dict(dict(extras))


class Schema:
    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        extras: Mapping[str, Space] | Space | None = None,
        reward_dtype: str = "float32",
    ) -> None:
        if reward_dtype not in ("float32", "float64"):
            raise InvalidInput(f'reward_dtype is {reward_dtype!r:.40}: use "float32" or "float64"')
        extras_space = _extras_space({} if extras is None else extras)
        self.proto = pb.Schema(
            observation=to_proto(observation_space),
            action=to_proto(action_space),
            extras=to_proto(extras_space),
            reward_dtype=reward_dtype,
        )
        check_extent(self.proto.observation, self.proto.action, self.proto.extras)
        self.observation = Part("observation", observation_space)
        self.action = Part("action", action_space)
        self.extras = Part("extras", extras_space)
        self.reward = Field("reward", (), np.dtype(reward_dtype), ())
        # Everything that a step holds besides the observation that it leads to.
        self.step_fields = (self.reward, *self.action.fields, *self.extras.fields)
        self.fields = (*self.observation.fields, *self.step_fields)
        self.step_bytes = sum(field.nbytes for field in self.fields)
        if not self.observation.fields:
            raise InvalidInput("the observation space is empty")
        if len({field.name for field in self.fields}) < len(self.fields):
            raise InvalidInput('two fields get the same name when their keys are joined with "/": rename one')

    def row_bytes(self, stack: int | None) -> int:
        """Of one sampled row: a step, with both of its observations."""
        return self.step_bytes + (2 * (stack or 1) - 1) * self.observation.nbytes

    @classmethod
    def from_proto(cls, message: pb.Schema) -> Self:
        check_extent(message.observation, message.action, message.extras)
        return cls(
            from_proto(message.observation),
            from_proto(message.action),
            from_proto(message.extras) if message.HasField("extras") else None,
            message.reward_dtype or "float32",
        )

    def difference(self, wanted: "Schema") -> str | None:
        """How `wanted` differs from this stored schema, in words."""
        for stored, given in (
            (self.observation, wanted.observation),
            (self.action, wanted.action),
            (self.extras, wanted.extras),
        ):
            if stored.space != given.space:
                return f"{stored.role} is {given.space!r:.300}, but the table stores {stored.space!r:.300}"
        if self.reward.dtype != wanted.reward.dtype:
            return f"reward_dtype is {wanted.reward.dtype}, but the table stores {self.reward.dtype}"
        return None
