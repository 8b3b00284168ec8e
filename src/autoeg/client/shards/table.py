"""A table whose episodes are spread over shards. The policy lives on the first."""

import itertools
import math
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

from autoeg.client.session import NOW, RETRY_PAUSE, Session, deadline_after
from autoeg.client.shards import opening
from autoeg.client.shards.calls import STRIDE, Rounds
from autoeg.client.shards.reader import ShardedReader
from autoeg.client.shards.writer import ShardedWriter
from autoeg.client.table import Table, check_cursor
from autoeg.client.writer import Writer
from autoeg.episodes import Episode, Graft, Grafting, GraftReceipt
from autoeg.errors import Conflict, InvalidInput
from autoeg.options import Hindsight, TableSettings
from autoeg.stats import Stats
from autoeg.v1 import replay_pb2 as pb

if TYPE_CHECKING:
    from autoeg.client.connection import Client
    from autoeg.client.upload import Upload

_NOT_SUMMED = {"name", "table_id", "grafting", "oldest_episode", "policy_version", "epsilon"}
# Writers learn this often which shards are up.
_ROLL_CALL_SECONDS = 1.0


class Shard(Table):
    def __init__(self, index: int, session: Session, spec: pb.TableSpec, hindsight: Hindsight | None) -> None:
        super().__init__(session, spec, hindsight)
        self._index = index
        if not spec.table.id:
            self._idle_writers = []  # The session keeps them by id, which other tables may lack too.

    def _connector(self) -> "partial[Client]":
        to_all = super()._connector()
        return partial(to_all.func, to_all.args[0][self._index], **to_all.keywords)


class ShardedTable(Table):
    def __init__(self, shards: Sequence[Table]) -> None:
        self.shards = list(shards)
        """Each shard as a table of its own."""
        super().__init__(shards[0]._session, shards[0]._spec, shards[0]._functions)
        self._rounds = Rounds(len(shards))
        self._reader = ShardedReader(self.name, [shard._own_reader for shard in shards], self._rounds)
        self._last_stats: dict[int, Stats] = {}
        self._up, self._next_roll_call = list(range(len(shards))), NOW
        self._own_turns = self._rotation()
        self._add_up_settings()

    @classmethod
    def open(cls, sessions: Sequence[Session], request: pb.OpenTableRequest, given: TableSettings) -> Self:
        specs = opening.open_on_shards(sessions, request, given)
        return cls([Shard(at, sessions[at], spec, given.hindsight) for at, spec in enumerate(specs)])

    def _add_up_settings(self) -> None:
        self.settings = opening.whole_of(self.shards[0].settings, len(self.shards))
        self._functions = self.shards[0]._functions

    def _keep_functions(self, hindsight: Hindsight | None) -> None:
        for shard in self.shards:
            shard._keep_functions(hindsight)
        self._functions = self.shards[0]._functions

    def _await_all(self) -> list[bool]:
        return opening.holders([shard._session for shard in self.shards], self.name)

    def configure(self, **settings: Any) -> None:
        part = opening.part_of(TableSettings.parse(self._what, settings), len(self.shards))
        self._await_all()
        for shard in self.shards:
            shard.configure(**settings | {name: part[name] for name in part.keys() & opening.DIVIDED})
        self._add_up_settings()

    def delete(self) -> None:
        """After a delete that was cut short, it deletes the rest."""
        for shard in list(itertools.compress(self.shards, self._await_all())) or self.shards:
            shard.delete()

    def _call_roll(self) -> Mapping[int, Stats]:
        fresh = self._rounds.ask({at: partial(shard._stats, NOW) for at, shard in enumerate(self.shards)})
        self._last_stats |= fresh
        self._up, self._next_roll_call = list(fresh) or self._up, deadline_after(_ROLL_CALL_SECONDS)
        return fresh

    def stats(self) -> Stats:
        """Counts are summed. A shard that is down counts as when it was last seen, but gives no credit."""
        fresh = self._rounds.insist(self._call_roll, self._session.timeout)
        self._check_order(fresh)
        parts = [part for _, part in sorted(self._last_stats.items())]
        summed = Stats.model_fields.keys() - _NOT_SUMMED
        totals = {name: sum(getattr(part, name) for part in parts) for name in summed}
        credit = sum(math.floor(part.credit + 1e-6) for part in fresh.values())
        latest = max(parts, key=lambda part: (part.horizon, part.epsilon is not None))
        return parts[0].model_copy(
            update=totals
            | {
                "horizon": latest.horizon,
                "epsilon": latest.epsilon,
                "credit": float(credit if totals["steps_written"] >= self.settings.min_size else 0),
                "policy_lag": parts[0].policy_lag * len(self.shards),
                "durable": all(part.durable for part in parts),
                "shards_down": len(self.shards) - len(fresh),
            }
        )

    def _check_order(self, fresh: Mapping[int, Stats]) -> None:
        """Else an actor would wait for a policy that never comes."""
        holders = [shard for shard, part in fresh.items() if part.policy_version]
        if holders and 0 in fresh and 0 not in holders:
            raise Conflict(
                f"{self._what}: its policy is at address {holders[0] + 1} of the list, not at the first: "
                "give every client the addresses in the same order"
            )

    def _rotation(self) -> Callable[[], Iterator[int]]:
        """Each call gives the shards that are up, going on from the last that was taken."""
        turn = itertools.count(secrets.randbelow(len(self.shards)))

        def turns() -> Iterator[int]:
            if time.monotonic() >= self._next_roll_call:
                self._call_roll()
            up = self._up
            return (up[next(turn) % len(up)] for _ in up)

        return turns

    def writer(self, **options: Any) -> Writer:
        openers = [partial(shard.writer, **options) for shard in self.shards]
        return cast(Writer, ShardedWriter(openers, self._rotation()))

    def add_episode(self, *episode: Any, **more: Any) -> None:
        self.shards[next(self._own_turns())].add_episode(*episode, **more)

    def upload(self) -> "Upload":
        """An import is atomic within one shard, so it goes to the emptiest."""
        fresh = self._rounds.insist(self._call_roll, self._session.timeout)
        return self.shards[min(fresh, key=lambda shard: fresh[shard].steps)].upload()

    def update_priorities(self, ids: Any, priorities: Any) -> None:
        # JAX cuts int64 to 32 bits by default, which would turn every id into one of the first shard.
        if getattr(getattr(ids, "dtype", None), "itemsize", 8) < 8:
            raise InvalidInput(f"{self._what}: the ids are {ids.dtype}, but on shards they need all 64 bits")
        super().update_priorities(ids, priorities)

    def episode_page(self, after: int = 0, *, wait: float = 0.0, **options: Any) -> list[Episode]:
        """Shard by shard, as the numbers rise."""
        if wait:
            raise InvalidInput(f"{self._what}: a page cannot wait on shards: use episodes(follow=True)")
        first, own = divmod(check_cursor("after", after), STRIDE)
        for index in range(first, len(self.shards)):
            if page := self.shards[index].episode_page(own if index == first else 0, **options):
                return [_episode_of(index, episode) for episode in page]
        return []

    def episodes(
        self, after: int = 0, *, follow: bool = False, data: bool = True, partial: bool = False
    ) -> Iterator[Episode]:
        if not follow:
            yield from super().episodes(after, data=data, partial=partial)
            return
        if after:
            raise InvalidInput(
                f"{self._what}: one number is no cursor for all shards: follow each of .shards"
            )
        cursors = [0] * len(self.shards)
        while True:
            idle_until = deadline_after(RETRY_PAUSE)
            for index, shard in enumerate(self.shards):
                for episode in shard.episode_page(cursors[index], data=data, partial=partial):
                    cursors[index], idle_until = episode.id if partial else episode.number, NOW
                    yield _episode_of(index, episode)
            time.sleep(max(0.0, idle_until - time.monotonic()))

    def add_grafts(self, graftings: Iterable[Grafting]) -> list[GraftReceipt]:
        raise InvalidInput(f"{self._what}: a graft lives on one shard: add it through one of .shards")

    def grafts(self, after: int = 0) -> Iterator[Graft]:
        first, own = divmod(check_cursor("after", after), STRIDE)
        for index in range(first, len(self.shards)):
            for graft in self.shards[index].grafts(own if index == first else 0):
                segments = tuple(replace(s, episode=s.episode + index * STRIDE) for s in graft.segments)
                yield replace(graft, id=graft.id + index * STRIDE, segments=segments)


def _episode_of(shard: int, episode: Episode) -> Episode:
    shift = shard * STRIDE
    return replace(episode, id=episode.id + shift, number=episode.number and episode.number + shift)
