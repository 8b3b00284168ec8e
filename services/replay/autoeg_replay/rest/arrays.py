"""Arrays as a reply: JSON nested like the table's spaces, or an npz file with one array per field."""

import io
import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from fastapi import Response
from pydantic import BaseModel, Field

from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.schema import Schema
from autoeg.v1 import replay_pb2 as pb

# Encoding holds the interpreter's lock, which the table's writers and readers need too.
MAX_JSON_NUMBERS = 2_000_000
NPZ = "application/x-npz"

Format = Annotated[Literal["json", "npz"], Field(description="An npz file keeps types, and is quicker.")]
Nested = Annotated[Any, Field(description="Rows first; an object for a Dict space, a list for a Tuple.")]


def either_format(model: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    return {200: {"model": model, "content": {NPZ: {"schema": {"type": "string", "format": "binary"}}}}}


def numbers_in(columns: Iterable[pb.Column]) -> int:
    return sum(math.prod(column.shape) for column in columns)


def check_fits(format: Format, numbers: int) -> None:
    if format == "json" and numbers > MAX_JSON_NUMBERS:
        raise InvalidInput(
            f"{numbers:,} numbers are past the limit of {MAX_JSON_NUMBERS:,} in JSON: ask for format=npz"
        )


def as_json(schema: Schema, arrays: Mapping[str, Array], about: Mapping[str, Any] = {}) -> Response:
    parts = {"observation": schema.observation, "action": schema.action, "extras": schema.extras}
    if any(name.startswith("next_observation") for name in arrays):
        parts["next_observation"] = schema.observation
    body = {
        **about,
        **{role: part.nest(arrays, role) for role, part in parts.items()},
        **{name: values for name, values in arrays.items() if name.partition("/")[0] not in parts},
    }
    return Response(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


def as_npz(stem: str, arrays: Mapping[str, Array]) -> Response:
    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    headers = {"Content-Disposition": f'attachment; filename="{stem}.npz"'}
    return Response(file.getbuffer(), media_type=NPZ, headers=headers)
