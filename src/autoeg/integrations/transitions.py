"""Libraries hand over loose transitions, but a table stores episodes. This joins the one into the other."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autoeg.client.sender import FLUSH_SECONDS
from autoeg.client.table import Table
from autoeg.schema import Part


class TransitionWriter:
    """A transition continues its lane's episode if it starts where the last led, and else begins one.

    Libraries reset their environments without telling the buffer, so the observations are the only evidence.
    """

    def __init__(self, table: Table, flush_seconds: float = FLUSH_SECONDS) -> None:
        self.writer = table.writer(flush_seconds=flush_seconds)
        self._observation = table.schema.observation
        self._led_to: dict[int, object] = {}

    def add(
        self,
        lane: int,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        extras: Mapping[str, Any] | None = None,
        priority: float | None = None,
    ) -> None:
        """Never waits: call `writer.make_room()` before each group of transitions."""
        if self._led_to.pop(lane, None) != _fingerprint(self._observation, observation):
            self.writer.reset(observation, lane=lane)
        self.writer.step(
            action,
            reward,
            next_observation,
            terminated,
            truncated,
            extras=extras,
            priority=priority,
            lane=lane,
            wait=False,
        )
        if not (terminated or truncated):
            self._led_to[lane] = _fingerprint(self._observation, next_observation)


def _fingerprint(part: Part, value: Any) -> object:
    return value.tobytes() if type(value) is np.ndarray else [leaf.tobytes() for leaf in part.flatten(value)]
