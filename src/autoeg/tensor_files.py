"""safetensors files that describe themselves, as policies and checkpoints do."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from autoeg.errors import InvalidInput
from autoeg.fields import Array


def pack(tensors: dict[str, Array], key: str, description: dict[str, Any]) -> bytes:
    """A safetensors file whose metadata holds `description` as JSON under `key`."""
    # safetensors writes an array's memory as it lies, which would scramble a transposed one.
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    return safetensors.numpy.save(contiguous, metadata={key: json.dumps(description)})


def unpack(data: bytes, key: str, what: str, known_format: int) -> tuple[dict[str, Array], dict[str, Any]]:
    """The reverse of `pack`, for a description whose `format` is `known_format`."""
    try:
        tensors = safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise InvalidInput(f"{what} is not a whole safetensors file: {error}") from None
    except KeyError as error:
        raise InvalidInput(f"{what} has tensors of type {error}. Save them as float32.") from None
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        description = json.loads(header["__metadata__"][key])
        found_format = description["format"]
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InvalidInput(f'{what} lacks the metadata "{key}": a JSON object with a "format"') from None
    if found_format != known_format:
        raise InvalidInput(
            f"{what} has format {found_format!r}, but this release reads {known_format}. Upgrade autoeg."
        )
    return tensors, description
