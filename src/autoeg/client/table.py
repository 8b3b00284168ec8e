"""A table, as its users call it."""

import json
import math
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate, pairwise
from multiprocessing.context import get_spawning_popen
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from autoeg.batch import Batch
from autoeg.client.batches import BatchStream
from autoeg.client.reader import Reader, Source, check_priorities
from autoeg.client.sender import FLUSH_SECONDS
from autoeg.client.session import Session, deadline_after
from autoeg.client.transport import check_size
from autoeg.client.writer import Writer
from autoeg.episodes import Episode, Graft, Grafting, GraftReceipt, Policy, read_episodes
from autoeg.errors import Error, InvalidInput
from autoeg.limits import MAX_PAGE, MAX_POLICY_BYTES
from autoeg.options import Hindsight, SampleOptions, TableSettings, UnjudgedOptions
from autoeg.schema import Schema
from autoeg.stats import Stats
from autoeg.v1 import replay_pb2 as pb

if TYPE_CHECKING:
    from autoeg.client.connection import Client
    from autoeg.client.upload import Upload


class Table:
    """Made by Client.table(). Safe to share between threads."""

    def __init__(self, session: Session, spec: pb.TableSpec, hindsight: Hindsight | None = None) -> None:
        self.name = spec.table.name
        self.schema = Schema.from_proto(spec.schema)
        self.observation_space = self.schema.observation.space
        self.action_space = self.schema.action.space
        self.settings = TableSettings.model_validate_json(spec.settings_json)
        self._session, self._ref, self._what = session, spec.table, f'table "{self.name}"'
        self._spec = spec
        self._own_reader = Reader(session, spec.table, self.schema, self.settings)
        self._reader: Source = self._own_reader
        self._keep_functions(hindsight)
        self._idle_writers = session.idle_writers.setdefault(spec.table.id, [])

    def __repr__(self) -> str:
        return f"Table({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy connects by itself. Only a spawned child gets the token: a pickle may be a file."""
        connect = self._connector()
        return _reopen, (
            connect if get_spawning_popen() else partial(connect, token=None),
            self.name,
            self._functions,
        )

    def _connector(self) -> "partial[Client]":
        if self._session.reconnect is None:
            raise Error(f"{self._what}: it lives inside this process, so no other can reach it")
        return self._session.reconnect

    def _keep_functions(self, hindsight: Hindsight | None) -> None:
        self._functions = self._own_reader.functions = (
            hindsight if hindsight and hindsight.compute_reward else None
        )

    def configure(self, **settings: Any) -> None:
        """Changes samples_per_insert, min_size, slack, grafting or hindsight, for every client, at once."""
        given = TableSettings.parse(self._what, settings)
        request = pb.OpenTableRequest(table=self._ref, settings_json=json.dumps(given.given()))
        self.settings = TableSettings.model_validate_json(
            self._session.call("OpenTable", request).spec.settings_json
        )
        if "hindsight" in settings:
            self._keep_functions(given.hindsight)

    def stats(self) -> Stats:
        return self._stats(None)

    def _stats(self, deadline: float | None) -> Stats:
        response = self._session.call("GetStats", pb.GetStatsRequest(table=self._ref), deadline)
        return Stats.model_validate_json(response.stats_json)

    def delete(self) -> None:
        self._session.call("DeleteTable", pb.DeleteTableRequest(table=self._ref))
        with suppress(IndexError):
            while writer := self._idle_writers.pop():
                with suppress(Error):  # Steps that it still holds have no table to go to.
                    writer.close()

    def writer(
        self, *, paced: bool = True, timeout: float | None = None, flush_seconds: float = FLUSH_SECONDS
    ) -> Writer:
        """`paced=False` is for imports, outside the rate limiter. `timeout` defaults to the client's.

        A step waits at most `flush_seconds` before it is sent.
        """
        if not (isinstance(flush_seconds, float | Real) and 0.001 <= flush_seconds <= 10):
            raise InvalidInput(f"{self._what}: flush_seconds is {flush_seconds}: use 0.001 to 10")
        patience = self._session.timeout if timeout is None else timeout
        deadline_after(patience)
        return Writer(self._session, self._ref, self.schema, self.settings, paced, patience, flush_seconds)

    def add_episode(
        self, observations: Any, actions: Any, rewards: Any, terminated: bool = False, **more: Any
    ) -> None:
        """Writer.add_episode, then a wait for the acknowledgement."""
        try:
            writer = self._idle_writers.pop()
        except IndexError:
            writer = self.writer()
        try:
            writer.add_episode(observations, actions, rewards, terminated, **more)
            writer.flush()
        finally:
            if writer.failed:
                self._session.writers.discard(writer)
            else:
                self._idle_writers.append(writer)

    def upload(self) -> "Upload":
        """All-or-nothing writing, for imports."""
        from autoeg.client.upload import Upload

        return Upload(self._session, self._ref, self.schema)

    def sample(self, batch_size: int, *, timeout: float | None = 30.0, **options: Any) -> Batch:
        """One batch. `options` are SampleOptions: n_step, gamma, beta, seed, stack, synthetic and others."""
        return self._sample(self._options(batch_size, options), timeout)[0]

    def sample_sequences(
        self, batch_size: int, length: int, *, timeout: float | None = 30.0, **options: Any
    ) -> Batch:
        """Runs of `length` steps from within single episodes. Every field has the axes (sequence, time)."""
        return self.sample(batch_size, length=length, timeout=timeout, **options)

    def sample_episodes(self, count: int, *, timeout: float | None = 30.0, **options: Any) -> list[Batch]:
        """Whole, finished episodes, each a batch of its steps in order."""
        steps, lengths = self._sample(self._options(count, options, whole_episodes=True), timeout)
        return [steps[start:stop] for start, stop in pairwise([0, *accumulate(lengths)])]

    def batches(
        self, batch_size: int, *, prefetch: int = 192, timeout: float | None = 30.0, **options: Any
    ) -> BatchStream:
        """Batches as from sample(), fetched up to `prefetch` ahead. A queue is never read ahead."""
        ahead = 0 if self.settings.is_queue else prefetch
        return BatchStream(self._reader, self.schema, self._options(batch_size, options), ahead, timeout)

    def _options(
        self, batch_size: int, options: dict[str, Any], whole_episodes: bool = False
    ) -> SampleOptions:
        if "whole_episodes" in options:
            raise InvalidInput(f"{self._what}: call sample_episodes() for whole episodes")
        return (UnjudgedOptions if self._functions else SampleOptions).parse(
            self._what, {**options, "batch_size": batch_size, "whole_episodes": whole_episodes}
        )

    def _sample(self, options: SampleOptions, timeout: float | None) -> tuple[Batch, Iterable[int]]:
        fetched = self._reader.fetch(options, 1, deadline_after(timeout))
        if self._reader.prioritized:
            fetched.columns["weight"] **= options.beta
        return Batch.from_columns(self.schema, fetched.columns), fetched.episode_lengths

    def update_priorities(self, ids: Any, priorities: Any) -> None:
        """Ids of evicted or grafted rows are ignored. A priority of 0 is never drawn."""
        try:
            if not self._reader.prioritized:
                raise InvalidInput(f'priorities need sampler="prioritized", not "{self.settings.sampler}"')
            update = check_priorities(ids, priorities)
        except InvalidInput as error:
            raise InvalidInput(f"{self._what}: {error}") from None
        self._reader.update_priorities(*update)

    def episode_page(
        self,
        after: int = 0,
        *,
        wait: float = 0.0,
        limit: int = 1000,
        data: bool = True,
        partial: bool = False,
    ) -> list[Episode]:
        """The next whole, finished episodes by number; with `partial`, all that are stored, by id."""
        if not 1 <= check_cursor("limit", limit) <= MAX_PAGE:
            raise InvalidInput(f"{self._what}: limit is {limit}: use 1 to {MAX_PAGE:,}")
        request = pb.ListEpisodesRequest(
            table=self._ref, after=check_cursor("after", after), limit=limit, data=data, partial=partial
        )
        return read_episodes(self.schema, self._session.poll("ListEpisodes", request, wait))

    def episodes(
        self, after: int = 0, *, follow: bool = False, data: bool = True, partial: bool = False
    ) -> Iterator[Episode]:
        """Every page's episodes. With `follow`, it goes on to wait for new ones."""
        while page := self.episode_page(after, wait=math.inf if follow else 0.0, data=data, partial=partial):
            yield from page
            after = page[-1].id if partial else page[-1].number

    def add_grafts(self, graftings: Iterable[Grafting]) -> list[GraftReceipt]:
        request = pb.AddGraftsRequest(table=self._ref, id=secrets.randbits(64))
        try:
            for grafting in graftings:
                grafting.add_to(request)
        except (TypeError, ValueError, AttributeError) as error:
            raise InvalidInput(f"{self._what}: add_grafts() takes a list of Grafting: {error}") from None
        check_size(f"{self._what}: the grafts' message", request.ByteSize())
        receipts = self._session.call("AddGrafts", request).receipts
        return [GraftReceipt(receipt.added, receipt.graft_steps, receipt.steps) for receipt in receipts]

    def grafts(self, after: int = 0) -> Iterator[Graft]:
        request = pb.ListGraftsRequest(table=self._ref, after=check_cursor("after", after), limit=1000)
        while page := self._session.call("ListGrafts", request).grafts:
            yield from map(Graft.from_proto, page)
            request.after = page[-1].id

    def publish_policy(self, data: bytes) -> int:
        """Stores the table's latest policy, and returns its version."""
        if not isinstance(data, bytes):
            raise InvalidInput(f"{self._what}: a policy is bytes, not {type(data).__name__}")
        check_size(f"{self._what}: the policy", len(data), MAX_POLICY_BYTES)
        return int(
            self._session.call("PublishPolicy", pb.PublishPolicyRequest(table=self._ref, data=data)).version
        )

    def policy(self, newer_than: int = 0, *, wait: float = 0.0) -> Policy | None:
        request = pb.GetPolicyRequest(table=self._ref, newer_than=check_cursor("newer_than", newer_than))
        policy = self._session.poll("GetPolicy", request, wait).policy
        return Policy(policy.version, policy.data, policy.step) if policy.version else None


@cache
def _shared_client(
    _process: int, connect: Callable[..., "Client"], *address: Any, **options: Any
) -> "Client":
    """Nobody can close a copy's client, and a pool's worker may be sent the table with every task."""
    return connect(*address, **options)


def _reopen(connect: "partial[Client]", name: str, functions: Hindsight | None) -> Table:
    table = _shared_client(os.getpid(), connect.func, *connect.args, **connect.keywords).table(name)
    table._keep_functions(functions)
    return table


def check_cursor(name: str, value: Any) -> int:
    if not (isinstance(value, Integral) and 0 <= int(value) < 2**63):
        raise InvalidInput(f"{name} is {value!r}: give a whole number, 0 or more")
    return int(value)
