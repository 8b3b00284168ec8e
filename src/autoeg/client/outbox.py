"""Steps on their way out: one thread adds them, another packs them into messages.

The two share only lists and a deque, whose appends and slices are atomic, so a step takes no lock.
"""

from bisect import bisect_right
from collections import deque
from itertools import accumulate
from typing import Any

from autoeg.schema import Encoded, Schema
from autoeg.v1 import replay_pb2 as pb

TERMINATED, TRUNCATED = 1, 2

# A block is one or more steps, as these cells. Blocks lie end to end in one flat list: a tuple for each
# would keep the garbage collector busy, and a slice of the list is a column.
_COUNT, _ENDING, _PRIORITY, _OBSERVATION, _REWARD, _ACTION, _EXTRAS, _CELLS = range(8)


class OutgoingEpisode:
    __slots__ = ("cells", "lane", "observation", "offset", "policy_version", "queued")

    def __init__(self, lane: int, observation: Encoded, policy_version: int | None) -> None:
        self.lane, self.policy_version = lane, policy_version
        self.cells: list[Any] = []
        self.queued = False
        # Both are as of the first block not yet packed.
        self.offset = 0
        self.observation = observation


class Outbox:
    def __init__(self, schema: Schema, prioritized: bool) -> None:
        self._schema, self._prioritized = schema, prioritized
        self.episodes: deque[OutgoingEpisode] = deque()

    def pack(self, request: pb.WriteRequest, room: int) -> int:
        """Moves up to `room` steps into `request`, and counts them."""
        cells: list[Any] = []
        firsts = []
        packed = 0
        # Only the episodes that wait now: one that is queued again meanwhile goes with the next message.
        for _ in range(len(self.episodes)):
            episode = self.episodes.popleft()
            episode.queued = False
            counts = episode.cells[_COUNT : (room - packed + 1) * _CELLS : _CELLS]
            blocks, length = len(counts), sum(counts)
            full = packed + length > room
            if full:
                totals = [0, *accumulate(counts)]
                blocks = bisect_right(totals, room - packed) - 1
                length = totals[blocks]
                # First in line, so that it stays ahead of its lane's next episode.
                episode.queued = True
                self.episodes.appendleft(episode)
            if blocks:
                cells += episode.cells[: blocks * _CELLS]
                del episode.cells[: blocks * _CELLS]
                last = cells[-_CELLS:]
                request.chunks.add(
                    lane=episode.lane,
                    offset=episode.offset,
                    length=length,
                    terminated=bool(last[_ENDING] & TERMINATED),
                    truncated=bool(last[_ENDING] & TRUNCATED),
                    policy_version=episode.policy_version,
                )
                firsts.append(episode.observation)
                episode.offset += length
                episode.observation = self._schema.observation.last_row(last[_OBSERVATION])
                packed += length
            if full:
                break
        if packed:
            self._add_columns(request, firsts, cells)
        return packed

    def _add_columns(self, request: pb.WriteRequest, firsts: list[Encoded], cells: list[Any]) -> None:
        schema, add = self._schema, request.columns.add
        for prefix, part, encoded in (
            ("first_", schema.observation, firsts),
            ("next_", schema.observation, cells[_OBSERVATION::_CELLS]),
            ("", schema.action, cells[_ACTION::_CELLS]),
            ("", schema.extras, cells[_EXTRAS::_CELLS] if schema.extras.fields else []),
        ):
            for name, data in part.join(encoded):
                add(name=prefix + name, data=data)
        add(name="reward", data=b"".join(cells[_REWARD::_CELLS]))
        if self._prioritized:
            add(name="priority", data=b"".join(cells[_PRIORITY::_CELLS]))
