"""What all formats share: the names of their arrays, and the description that our exports carry."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf import json_format
from gymnasium import spaces

from autoeg.errors import InvalidInput
from autoeg.fields import Field, widest_bounds
from autoeg.schema import Schema, Space
from autoeg.spaces import DTYPES
from autoeg.v1 import replay_pb2 as pb

if TYPE_CHECKING:
    from autoeg.datasets.columns import Column

VERSION = 1
GROUPS = {"observation": "observations", "action": "actions", "reward": "rewards", "extras": "infos"}
# Minari's name for an element of a tuple.
INDEX = "_index_"
# In a flat file: the description, then for each step its episode, its place there, and how that ended.
DESCRIPTION, EPISODE, STEP, UNFINISHED = (
    "metadata/autoeg",
    "autoeg/episode",
    "autoeg/step",
    "autoeg/unfinished",
)


def array_name(field: Field) -> str:
    keys = (f"{INDEX}{key}" if isinstance(key, int) else key for key in field.keys)
    return "/".join((GROUPS[field.role], *keys))


def describe(schema: Schema) -> str:
    return json.dumps({"version": VERSION, "schema": json_format.MessageToDict(schema.proto)})


def described_schema(description: str) -> Schema:
    fields = json.loads(description)
    if fields["version"] != VERSION:
        raise InvalidInput(
            f"it has export format {fields['version']!r:.20}, but this release reads {VERSION}: "
            "upgrade AutoEG"
        )
    return Schema.from_proto(json_format.ParseDict(fields["schema"], pb.Schema()))


def under(group: str, columns: Mapping[str, "Column"]) -> dict[str, "Column"]:
    return {name: column for name, column in columns.items() if f"{name}/".startswith(f"{group}/")}


def is_storable(column: "Column") -> bool:
    return column.holds_numbers and bool(column.shape) and math.prod(column.shape[1:]) > 0


def infer_space(group: str, columns: Mapping[str, "Column"]) -> Space:
    """The widest space of the arrays' types and shapes. The values in a file say nothing sure of bounds."""
    if group in columns:
        column = columns[group]
        column.check_numbers()
        dtype = DTYPES[column.dtype.name]
        low, high = widest_bounds(dtype)
        return spaces.Box(low, high, column.shape[1:], dtype.type)
    keys = {name.removeprefix(f"{group}/").partition("/")[0] for name in under(group, columns)}
    indices = [f"{INDEX}{index}" for index in range(len(keys))]
    if keys and keys == set(indices):
        return spaces.Tuple(infer_space(f"{group}/{key}", columns) for key in indices)
    return spaces.Dict({key: infer_space(f"{group}/{key}", columns) for key in keys})


def infer_schema(
    columns: Mapping[str, "Column"],
    info_rows: tuple[int, ...],
    observation_space: Space | None = None,
    action_space: Space | None = None,
) -> Schema:
    """The infos that are numbers, in any of `info_rows` rows, become extras."""
    infos = {
        name: column
        for name, column in under("infos", columns).items()
        if name != "infos" and is_storable(column) and column.shape[0] in info_rows
    }
    columns["rewards"].check_numbers()
    return Schema(
        infer_space("observations", columns) if observation_space is None else observation_space,
        infer_space("actions", columns) if action_space is None else action_space,
        infer_space("infos", infos),
        np.result_type(columns["rewards"].dtype, np.float32).name,
    )


def check_parts(schema: Schema, columns: Mapping[str, Any]) -> None:
    """A table may do without some infos, but an observation or an action must match it whole."""
    for part in (schema.observation, schema.action):
        wanted, given = sorted(map(array_name, part.fields)), sorted(under(GROUPS[part.role], columns))
        if wanted != given:
            raise InvalidInput(f"it has {given!r:.300}, but the table stores {wanted!r:.300}")
    for name in map(array_name, schema.extras.fields):
        if name not in columns:
            raise InvalidInput(f"it has no {name}, which the table stores among its extras")


@contextmanager
def data_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InvalidInput(
            f'HDF5 and Minari need the [data] extra ({error}). Run: pip install "autoeg[data]"'
        ) from None
