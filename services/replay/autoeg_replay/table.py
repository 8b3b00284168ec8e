"""One table of the replay service."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autoeg.errors import Conflict, Error, InvalidInput, NotFound
from autoeg.hindsight import check_goals
from autoeg.journal import Commit, Journal, Store
from autoeg.limits import MAX_CAPACITY, MAX_IMAGES, MAX_PAGE, MAX_POLICY_BYTES
from autoeg.options import TableSettings
from autoeg.schema import Schema
from autoeg.stats import Stats
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import graftings, grafts, queries, storage
from autoeg_replay.committer import Committer
from autoeg_replay.contents import Contents
from autoeg_replay.reading import Reading
from autoeg_replay.writing import Writing


def new_contents(name: str, schema: Schema, given: Mapping[str, Any]) -> Contents:
    settings = TableSettings.parse("settings", given)
    check_goals(schema, settings)
    _refuse_unused(settings)
    # Each slot for an image takes memory from the start.
    most = MAX_IMAGES // images if (images := sum(f.is_image for f in schema.fields)) else MAX_CAPACITY
    if settings.capacity_bytes:
        if settings.capacity_bytes < schema.step_bytes + schema.observation.nbytes:
            raise InvalidInput(f"capacity_bytes is {settings.capacity_bytes:,}, which is less than one step")
        if "capacity" not in given:
            # Slots for as many steps as could fit, if images shrank a hundredfold.
            smallest = sum(field.nbytes // 100 if field.is_image else field.nbytes for field in schema.fields)
            settings = settings.model_copy(
                update={"capacity": min(settings.capacity_bytes // smallest, most)}
            )
    if settings.capacity > most:
        raise InvalidInput(
            f"capacity is {settings.capacity:,}, which is past the limit of {MAX_IMAGES:,} images in a table"
        )
    table = pb.TableRef(name=name, id=secrets.token_hex(8))
    return Contents(pb.TableSpec(table=table, schema=schema.proto, settings_json=settings.model_dump_json()))


def _refuse_unused(settings: TableSettings) -> None:
    for name, sampler in (("alpha", "prioritized"), ("half_life", "recency")):
        if (
            settings.sampler != sampler
            and getattr(settings, name) != TableSettings.model_fields[name].default
        ):
            raise InvalidInput(f'{name} needs sampler="{sampler}", not "{settings.sampler}"')


class Table:
    def __init__(self, store: Store, journal: Journal, contents: Contents) -> None:
        self.committer = Committer(store, journal, contents)
        self.writing = Writing(self.committer)
        self.reading = Reading(self.committer)

    @property
    def spec(self) -> pb.TableSpec:
        return self.committer.contents.spec

    def save_spec(self, settings: TableSettings) -> None:
        with self.committer.turn() as contents:
            spec = pb.TableSpec(
                table=self.spec.table, schema=self.spec.schema, settings_json=settings.model_dump_json()
            )

            def apply() -> None:
                contents.spec, contents.settings = spec, settings
                if settings.samples_per_insert is None:
                    contents.limiter.usage.credit = contents.limiter.usage.debt = 0.0

            self.committer.commit(Commit(values={storage.SPEC: spec.SerializeToString()}), apply=apply)

    def reopen(self, schema: Schema | None, given: Mapping[str, Any]) -> None:
        """Applies the settings that can change, and refuses any other difference by name."""
        with self.committer.reading() as contents:
            stored = contents.settings
        if schema and (difference := contents.schema.difference(schema)):
            raise Conflict(f"{difference}. Use a new table name for a different environment.")
        wanted = TableSettings.parse("settings", {**stored.model_dump(), **given})
        check_goals(contents.schema, wanted)
        fixed = [
            name
            for name in given
            if name not in stored.LIVE and getattr(wanted, name) != getattr(stored, name)
        ]
        if fixed:
            differences = (
                f"{n} is {getattr(wanted, n)!r}, but the table has {getattr(stored, n)!r}" for n in fixed
            )
            raise Conflict(f"{'; '.join(differences)}. Leave it out, or use a new table name.")
        if wanted != stored:
            self.save_spec(wanted)

    def delete(self) -> None:
        with self.committer.ordering:
            self.committer.journal.delete()
            self.committer.end(NotFound("it was deleted"))

    def problem(self) -> Error | None:
        return self.committer.ended or self.committer.doubt

    def stats(self) -> Stats:
        with self.committer.reading() as contents:
            return queries.stats(contents, self.committer.store.durable)

    def _pause(self, deadline: float) -> bool:
        """Waits for a change. False once the deadline has passed."""
        left = deadline - time.monotonic()
        if left > 0:
            self.committer.changed.wait(left)
            self.committer.check()
        return left > 0

    def episodes(self, request: pb.ListEpisodesRequest, deadline: float) -> pb.ListEpisodesResponse:
        with self.committer.reading():
            while True:
                contents = self.committer.contents
                rows = queries.episode_rows(
                    contents, request.after, _page_size(request.limit), request.partial
                )
                if len(rows) or not self._pause(deadline):
                    return queries.episode_page(contents, rows, request.data)

    def add_grafts(self, request: pb.AddGraftsRequest) -> list[pb.GraftReceipt]:
        with self.committer.turn() as contents:
            staged = graftings.stage(contents, request)
            counts, position = staged.counts, contents.counts.grafts_made + 1
            if counts == contents.counts:
                return staged.receipts
            commit = Commit(
                [(grafts.STREAM, position, staged.segments.tobytes())] if len(staged.segments) else []
            )
            trimmed = contents.grafts.trim(commit, counts.oldest_graft)

            def apply() -> None:
                contents.grafts.trimmed(trimmed)
                if len(staged.segments):
                    contents.grafts.add(position, counts.grafts_made, staged.segments)
                contents.grafts.drop_before(counts.oldest_graft)

            self.committer.commit(commit, replace(counts, steps_stored=contents.steps.count), apply)
            return staged.receipts

    def grafts(self, after: int, limit: int) -> pb.ListGraftsResponse:
        with self.committer.reading() as contents:
            return contents.grafts.page(after, _page_size(limit))

    def publish_policy(self, data: bytes) -> int:
        if len(data) > MAX_POLICY_BYTES:
            raise InvalidInput(
                f"the policy takes {len(data):,} bytes, past the limit of {MAX_POLICY_BYTES:,}"
            )
        with self.committer.turn() as contents:
            policy = pb.Policy(
                version=contents.policy.version + 1, data=data, step=contents.counts.steps_written
            )
            commit = Commit(values={storage.POLICY: policy.SerializeToString()})
            self.committer.commit(commit, apply=lambda: setattr(contents, "policy", policy))
            return policy.version

    def policy(self, newer_than: int, deadline: float) -> pb.Policy | None:
        with self.committer.reading():
            while self.committer.contents.policy.version <= newer_than:
                if not self._pause(deadline):
                    return None
            return self.committer.contents.policy


def _page_size(limit: int) -> int:
    if limit > MAX_PAGE:
        raise InvalidInput(f"limit is {limit:,}, past the limit of {MAX_PAGE:,}")
    return limit or 1000
