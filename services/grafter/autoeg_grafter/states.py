"""Which observations can be compared, and how they become rows of numbers."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from autoeg.schema import Part

States = NDArray[np.float64]
MAX_COORDINATES = 4096
# A matrix this large on both sides is taken for a picture; a smaller one for a stack of vectors.
_IMAGE_SIDE = 24


class StateReader:
    """Lays all of an observation's fields side by side, so a goal is compared like any other coordinate."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._part = Part("observation", space)
        self.coordinates = sum(math.prod(field.shape) for field in self._part.fields)

    def obstacle(self) -> str | None:
        """Why these observations have no useful distance, if so."""
        for field in self._part.fields:
            if len(field.shape) > 2 or (len(field.shape) == 2 and min(field.shape) >= _IMAGE_SIDE):
                return f"{field.name} is an image"
            if field.dtype.kind != "f":
                return f"{field.name} is discrete"
        if self.coordinates > MAX_COORDINATES:
            return f"an observation has {self.coordinates:,} floats, past the limit of {MAX_COORDINATES:,}"
        return None

    def read(self, observations: Any, positions: NDArray[np.int64]) -> States:
        """The states at some of an episode's positions, as (positions, coordinates)."""
        columns = [leaf[positions].reshape(len(positions), -1) for leaf in self._part.flatten(observations)]
        return np.concatenate(columns, axis=1, dtype=np.float64)
