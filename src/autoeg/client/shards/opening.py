"""Opening a table on every shard, each with its part of the settings."""

import json
from collections.abc import Sequence
from typing import Any

from autoeg.client.session import Session
from autoeg.client.shards.calls import ask_each
from autoeg.errors import Conflict, InvalidInput, NotFound
from autoeg.options import TableSettings
from autoeg.v1 import replay_pb2 as pb

# Settings that a user gives for the whole table, of which each shard takes an equal part.
DIVIDED = frozenset({"capacity", "capacity_bytes", "min_size", "max_grafts", "half_life"})


def part_of(given: TableSettings, shards: int) -> dict[str, Any]:
    values = given.given()
    for name in values.keys() & DIVIDED:
        if values[name]:
            values[name] = values[name] / shards if name == "half_life" else -(-values[name] // shards)
    return values


def whole_of(part: TableSettings, shards: int) -> TableSettings:
    return part.model_copy(
        update={name: getattr(part, name) * shards for name in DIVIDED if getattr(part, name)}
    )


def holders(sessions: Sequence[Session], name: str) -> list[bool]:
    """Which shards have the table. It waits for all, so that a change begins only if all can take it."""
    return [name in session.call("ListTables", pb.ListTablesRequest()).names for session in sessions]


def open_on_shards(
    sessions: Sequence[Session], request: pb.OpenTableRequest, given: TableSettings
) -> list[pb.TableSpec]:
    """Each shard's table. That of a shard that is down is taken to be like the others, and has no id."""
    what, part = f'table "{request.table.name}"', part_of(given, len(sessions))
    _refuse_queue(what, given)
    try:
        answers = ask_each(sessions, "OpenTable", pb.OpenTableRequest(table=request.table))
    except NotFound:
        if not request.HasField("schema"):
            raise
        answers = []
    specs = [answer.spec for answer in answers if answer]
    if not (specs and all(_suits(spec, request, part) for spec in specs)):
        answers = _apply_everywhere(sessions, request, part)
        specs = [answer.spec for answer in answers]
    if len({spec.table.id for spec in specs}) < len(specs):
        raise InvalidInput(f"{what}: two of the addresses reach the same replay")
    if any(_fixed(spec) != _fixed(specs[0]) for spec in specs):
        raise Conflict(f"{what}: its shards differ in their spaces or settings, so they are not of one table")
    _refuse_queue(what, TableSettings.model_validate_json(specs[0].settings_json))
    unseen = pb.TableSpec(table=request.table, schema=specs[0].schema, settings_json=specs[0].settings_json)
    return [answer.spec if answer else unseen for answer in answers]


def _refuse_queue(what: str, settings: TableSettings) -> None:
    if settings.is_queue:
        raise InvalidInput(f'{what}: sampler="{settings.sampler}" has one order, so it cannot have shards')


def _suits(spec: pb.TableSpec, request: pb.OpenTableRequest, part: dict[str, Any]) -> bool:
    same_spaces = not request.HasField("schema") or spec.schema == request.schema
    return same_spaces and part.items() <= json.loads(spec.settings_json).items()


def _fixed(spec: pb.TableSpec) -> tuple[pb.Schema, dict[str, Any]]:
    settings = json.loads(spec.settings_json)
    return spec.schema, {name: settings[name] for name in settings.keys() - TableSettings.LIVE}


def _apply_everywhere(
    sessions: Sequence[Session], request: pb.OpenTableRequest, part: dict[str, Any]
) -> list[pb.OpenTableResponse]:
    """A shard that has the table goes first, and the others take all their settings from it."""
    held = holders(sessions, request.table.name)
    request.settings_json, answers = json.dumps(part), {}
    for shard in sorted(range(len(sessions)), key=lambda shard: not held[shard]):
        try:
            answers[shard] = sessions[shard].call("OpenTable", request)
        except Conflict as error:
            if any(f"{name} is " in str(error) for name in DIVIDED):
                raise Conflict(f"{error} These figures are for each of the {len(sessions)} shards.") from None
            raise
        request.settings_json = answers[shard].spec.settings_json
    return [answers[shard] for shard in range(len(sessions))]
