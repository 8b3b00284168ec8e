"""Episodes, the grafts stitched from them, and the policy, as a client sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from autoeg import columns
from autoeg.schema import Schema, rows_of
from autoeg.v1 import replay_pb2 as pb


@dataclass(frozen=True, slots=True, eq=False)
class Episode:
    id: int
    number: int
    """1, 2, ... in order of finishing; 0 if it never finished."""
    length: int
    total_reward: float
    terminated: bool
    end_step: int
    """The steps ever written to the table, up to this episode's last."""
    policy_version: int
    observations: Any = None
    """One more than there are actions."""
    actions: Any = None
    rewards: Any = None
    extras: Any = None
    truncated: bool = False
    evicted: int = 0
    """Its first steps that are no longer stored."""


def read_episodes(schema: Schema, page: pb.ListEpisodesResponse) -> list[Episode]:
    arrays = columns.decode(page.columns)
    observations = schema.observation.nest(arrays) if arrays else None
    per_step = (schema.action.nest(arrays), arrays["reward"], schema.extras.nest(arrays)) if arrays else None
    episodes, at = [], 0
    for index, e in enumerate(page.episodes):
        stop = at + e.length
        data = (None, None, None, None)
        if per_step:
            data = (
                rows_of(observations, slice(at + index, stop + index + 1)),
                *rows_of(per_step, slice(at, stop)),
            )
        head = e.id, e.number, e.length, e.total_reward, e.terminated, e.end_step, e.policy_version
        episodes.append(Episode(*head, *data, e.truncated, e.evicted))
        at = stop
    return episodes


@dataclass(frozen=True, slots=True)
class Segment:
    """Steps [start, stop) of an episode. `seam_error` is of the seam before it."""

    episode: int
    start: int
    stop: int
    seam_error: float = 0.0


@dataclass(frozen=True, slots=True)
class Graft:
    """A synthetic episode, by reference. Replay fills in all but the segments."""

    segments: tuple[Segment, ...]
    id: int = 0
    total_reward: float = 0.0
    gain: float = 0.0
    """Over the return of the first segment's episode."""
    epsilon: float = 0.0
    horizon: int = 0

    @classmethod
    def from_proto(cls, graft: pb.Graft) -> Self:
        segments = tuple(Segment(s.episode, s.start, s.stop, s.seam_error) for s in graft.segments)
        return cls(segments, graft.id, graft.total_reward, graft.gain, graft.epsilon, graft.horizon)


@dataclass(frozen=True, slots=True)
class Grafting:
    """What grafting one episode gave. Episode number 0 leaves the table's cursor where it is."""

    episode_number: int
    epsilon: float
    horizon: int
    grafts: Sequence[Graft] = ()

    def add_to(self, request: pb.AddGraftsRequest) -> None:
        message = request.graftings.add(
            episode_number=self.episode_number, epsilon=self.epsilon, horizon=self.horizon
        )
        for graft in self.grafts:
            add = message.grafts.add().segments.add
            for segment in graft.segments:
                add(
                    episode=segment.episode,
                    start=segment.start,
                    stop=segment.stop,
                    seam_error=segment.seam_error,
                )


@dataclass(frozen=True, slots=True)
class GraftReceipt:
    """The grafts that one grafting added, and the table's grafted and real steps after it."""

    added: int
    graft_steps: int
    steps: int


@dataclass(frozen=True, slots=True)
class Policy:
    version: int
    data: bytes
    step: int
    """The steps ever written to the table when it was published."""
