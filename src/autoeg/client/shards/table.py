"""A table whose episodes are spread over shards. The policy lives on the first."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast

from autoeg.client.session import NOW, RETRY_PAUSE, Session, deadline_after
from autoeg.client.shards.calls import STRIDE, Rounds, ask_each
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
    from autoeg.client.upload import Upload

# Settings that a user gives for the whole table, of which each shard takes an equal part.
_DIVIDED = ("capacity", "capacity_bytes", "min_size", "max_grafts", "half_life")
_OF_THE_FIRST_SHARD = {"name", "table_id", "grafting", "oldest_episode", "policy_version", "shards_down"}


def _part(given: TableSettings, shards: int) -> dict[str, Any]:
    values = given.given()
    for name in values.keys() & _DIVIDED:
        if values[name]:
            values[name] = values[name] / shards if name == "half_life" else -(-values[name] // shards)
    return values


class ShardedTable(Table):
    def __init__(self, shards: list[Table]) -> None:
        self.shards = shards
        """Each shard as a table of its own."""
        super().__init__(shards[0]._session, shards[0]._spec, shards[0]._functions)
        self._idle_writers = self._session.idle_writers.setdefault(f"all of {self._ref.id}", [])
        self._reader = ShardedReader(self.name, [shard._own_reader for shard in shards])
        self._counting = Rounds[Stats](len(shards))
        self._last_stats: dict[int, Stats] = {}
        self._add_up_settings()

    @classmethod
    def open(cls, sessions: Sequence[Session], request: pb.OpenTableRequest, given: TableSettings) -> Self:
        what = f'table "{request.table.name}"'
        if given.is_queue:
            raise InvalidInput(f'{what}: sampler="{given.sampler}" has one order, so it cannot have shards')
        request.settings_json = json.dumps(_part(given, len(sessions)))
        if request.HasField("schema") or given.model_fields_set:
            answers = [session.call("OpenTable", request) for session in sessions]
        else:
            answers = ask_each(sessions, "OpenTable", request)
        specs = [answer.spec for answer in answers if answer]
        if len({spec.table.id for spec in specs}) < len(specs):
            raise InvalidInput(f"{what}: two of the addresses reach the same replay")
        if any(
            (spec.schema, spec.settings_json) != (specs[0].schema, specs[0].settings_json) for spec in specs
        ):
            raise Conflict(f"{what}: its shards differ in their spaces or settings. Open it with both.")
        if TableSettings.model_validate_json(specs[0].settings_json).is_queue:
            raise InvalidInput(f"{what}: it is a queue, which cannot have shards")
        by_name = pb.TableSpec(
            table=request.table, schema=specs[0].schema, settings_json=specs[0].settings_json
        )
        pairs = zip(sessions, answers, strict=True)
        return cls([Table(at, answer.spec if answer else by_name, given.hindsight) for at, answer in pairs])

    def _add_up_settings(self) -> None:
        part = self.shards[0].settings
        whole = {name: getattr(part, name) * len(self.shards) for name in _DIVIDED if getattr(part, name)}
        self.settings, self._functions = part.model_copy(update=whole), self.shards[0]._functions

    def _keep_functions(self, hindsight: Hindsight | None) -> None:
        for shard in self.shards:
            shard._keep_functions(hindsight)
        self._functions = self.shards[0]._functions

    def configure(self, **settings: Any) -> None:
        part = _part(TableSettings.parse(self._what, settings), len(self.shards))
        for shard in self.shards:
            shard.configure(**settings | {name: part[name] for name in part.keys() & _DIVIDED})
        self._add_up_settings()

    def stats(self) -> Stats:
        """Counts are summed. A shard that is down counts as when it was last seen, but gives no credit."""
        calls: dict[int, Callable[[], Stats]] = {
            index: partial(shard._stats, NOW) for index, shard in enumerate(self.shards)
        }
        fresh = self._counting.ask_until_answered(calls, self._session.timeout)
        self._last_stats |= fresh
        parts = [part for _, part in sorted(self._last_stats.items())]
        summed = Stats.model_fields.keys() - _OF_THE_FIRST_SHARD - {"epsilon"}
        totals = {name: sum(getattr(part, name) for part in parts) for name in summed}
        latest = max(parts, key=lambda part: part.horizon)
        return parts[0].model_copy(
            update=totals
            | {
                "horizon": latest.horizon,
                "epsilon": latest.epsilon,
                "credit": float(sum(math.floor(part.credit + 1e-6) for part in fresh.values())),
                "policy_lag": parts[0].policy_lag * len(self.shards),
                "durable": all(part.durable for part in parts),
                "shards_down": len(self.shards) - len(fresh),
            }
        )

    def delete(self) -> None:
        for shard in self.shards:
            shard.delete()

    def writer(self, **options: Any) -> Writer:
        return cast(Writer, ShardedWriter([partial(shard.writer, **options) for shard in self.shards]))

    def upload(self) -> "Upload":
        """An import is atomic within one shard, so it goes to the emptiest."""
        return min(self.shards, key=lambda shard: shard.stats().steps).upload()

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
