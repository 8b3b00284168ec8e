"""Steps on their way out: one thread adds them, another packs them into messages.

The two share only lists and a deque, whose appends and slices are atomic, so a step takes no lock.
"""

from bisect import bisect_right
from collections import deque
from itertools import accumulate
from operator import itemgetter
from typing import Any

from autoeg.schema import Schema
from autoeg.v1 import replay_pb2 as pb

TERMINATED, TRUNCATED = 1, 2

# One or more steps: their count, how the last ended, then bytes: the priorities, and each of Schema.fields.
Block = tuple[Any, ...]
_COUNT, _ENDING, _PRIORITY, _FIELDS = 0, 1, 2, 3


class OutgoingEpisode:
    __slots__ = ("blocks", "lane", "observation", "offset", "policy_version", "queued")

    def __init__(self, lane: int, observation: tuple[bytes, ...], policy_version: int | None) -> None:
        self.lane, self.policy_version = lane, policy_version
        self.blocks: list[Block] = []
        self.queued = False
        # Both are as of the first block not yet packed.
        self.offset = 0
        self.observation = observation


class Outbox:
    def __init__(self, schema: Schema, prioritized: bool) -> None:
        self._schema = schema
        self._names = ["priority" if prioritized else None]
        self._names += [f"next_{field.name}" for field in schema.observation.fields]
        self._names += [field.name for field in schema.step_fields]
        self.episodes: deque[OutgoingEpisode] = deque()

    def pack(self, request: pb.WriteRequest, room: int) -> int:
        """Moves up to `room` steps into `request`, and counts them."""
        observation_fields = self._schema.observation.fields
        blocks: list[Block] = []
        firsts = []
        packed = 0
        # Only the episodes that wait now: one that is queued again meanwhile goes with the next message.
        for _ in range(len(self.episodes)):
            episode = self.episodes.popleft()
            episode.queued = False
            taken = episode.blocks[: room - packed + 1]
            length = sum(map(itemgetter(_COUNT), taken))
            full = packed + length > room
            if full:
                totals = [0, *accumulate(map(itemgetter(_COUNT), taken))]
                fitting = bisect_right(totals, room - packed) - 1
                taken, length = taken[:fitting], totals[fitting]
                # First in line, so that it stays ahead of its lane's next episode.
                episode.queued = True
                self.episodes.appendleft(episode)
            if taken:
                del episode.blocks[: len(taken)]
                last = taken[-1]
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
                episode.observation = tuple(
                    field.last_row(last[at]) for at, field in enumerate(observation_fields, _FIELDS)
                )
                blocks += taken
                packed += length
            if full:
                break
        if packed:
            for at, field in enumerate(observation_fields):
                request.columns.add(name=f"first_{field.name}", data=b"".join(map(itemgetter(at), firsts)))
            for at, name in enumerate(self._names, _PRIORITY):
                if name:
                    request.columns.add(name=name, data=b"".join(map(itemgetter(at), blocks)))
        return packed
