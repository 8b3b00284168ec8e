"""How a table lies in its journal, and how it is rebuilt from there. docs/formats.md describes the format."""

import json
from collections.abc import Container, Iterator

import numpy as np
from google.protobuf.message import DecodeError
from pydantic import TypeAdapter, ValidationError

from autoeg.errors import JournalDamaged, Unavailable, invalid
from autoeg.journal import Commit, Journal
from autoeg.limits import MIB
from autoeg.v1 import journal_pb2
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import grafts, kernels, ledger, masses, soundness
from autoeg_replay.contents import Contents, Counts, WriterState
from autoeg_replay.limiter import Usage
from autoeg_replay.records import read_records
from autoeg_replay.soundness import require

SPEC, COUNTS, USAGE, POLICY, WRITER, DELIVERY = "spec", "counts", "usage", "policy", "writer:", "delivery:"
_COUNTS, _USAGE, _WRITER = TypeAdapter(Counts), TypeAdapter(Usage), TypeAdapter(WriterState)
_RANGE = TypeAdapter(tuple[int, int])


def to_json(state: Counts | Usage | WriterState) -> bytes:
    return json.dumps(vars(state)).encode()


def put_writer(commit: Commit, name: str, writer: WriterState | None) -> None:
    commit.values[WRITER + name] = None if writer is None else to_json(writer)


def _under(prefix: str, values: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    return ((key.removeprefix(prefix), data) for key, data in values.items() if key.startswith(prefix))


def load(journal: Journal) -> Contents | None:
    """None if the journal holds no table."""
    try:
        contents = _load(journal)
    except JournalDamaged:
        _check_unchanged(journal)
        raise
    if contents:
        _check_unchanged(journal)
    return contents


def _check_unchanged(journal: Journal) -> None:
    """A load takes many reads, and a failover or another owner may come between them."""
    if not journal.intact():
        raise Unavailable(f'the journal of "{journal.name}" changed while it was read')


def _load(journal: Journal) -> Contents | None:
    values = journal.values()
    if not values:
        if any(next(journal.read(part.STREAM), None) for part in (ledger, masses, grafts)):
            raise journal.damaged("it has records, but its values are gone")
        return None
    try:
        contents = _from_values(values)
        require(contents.spec.table.name == journal.name, "it holds a table of another name")
        _load_steps(contents, journal, values)
        _load_writers(contents, values)
        _load_masses(contents, journal)
        _load_grafts(contents, journal)
        contents.shed_excess()
    except ValidationError as error:
        raise journal.damaged(
            f"{invalid(error.title, error)!s:.300}. A newer release may have written it"
        ) from None
    except (DecodeError, ValueError, LookupError, OverflowError) as error:
        if isinstance(error.__context__, MemoryError):
            raise  # The journal is sound, and this machine too small.
        raise journal.damaged(f"{'it lacks ' * isinstance(error, KeyError)}{error!s:.300}") from error
    return contents


def _from_values(values: dict[str, bytes]) -> Contents:
    contents = Contents(pb.TableSpec.FromString(values[SPEC]))
    contents.counts = _COUNTS.validate_json(values[COUNTS])
    contents.limiter.usage = _USAGE.validate_json(values[USAGE])
    soundness.check_numbers(contents.counts)
    soundness.check_numbers(contents.limiter.usage)
    catch_up_credit(contents)
    contents.policy = pb.Policy.FromString(values.get(POLICY, b""))
    contents.deliveries = {
        name: journal_pb2.Delivery.FromString(data) for name, data in _under(DELIVERY, values)
    }
    return contents


def catch_up_credit(contents: Contents) -> None:
    """Credit is counted behind the steps that earn it."""
    owed = contents.counts.steps_paced - contents.limiter.usage.steps_credited
    contents.limiter.wrote(contents.settings, max(owed, 0), owed=False)


def _in_groups(
    records: Iterator[tuple[int, bytes]], alone: Container[int]
) -> Iterator[list[tuple[int, bytes]]]:
    """Small records together. One that lost steps comes alone, as later ones may have taken their slots."""
    group: list[tuple[int, bytes]] = []
    room = 0
    for position, data in records:
        if position in alone or len(data) > room:
            if group:
                yield group
            group, room = [], 0 if position in alone else MIB // 4
        group.append((position, data))
        room -= len(data)
    if group:
        yield group


def _load_steps(contents: Contents, journal: Journal, values: dict[str, bytes]) -> None:
    kept = {int(position): _RANGE.validate_json(data) for position, data in _under(ledger.KEPT, values)}
    checks, unpublished = soundness.StepChecks(contents), []
    for group in _in_groups(journal.read(ledger.STREAM), alone=kept):
        position = group[0][0]
        left = kept.get(position)
        if left and left[0] >= left[1]:
            unpublished.append(position)  # Of an import that never finished.
            continue
        record, runs = read_records(group, contents.layout)
        checks.check(record)
        contents.add(record, runs)
        if left:
            contents.remove(record.ids[record.ids >= left[1]], newest=True)
            contents.remove(record.ids[record.ids < left[0]])
    contents.ledger.saved()
    for position in unpublished:
        contents.ledger.discard(position)
    found, stored = contents.steps.count, contents.counts.steps_stored
    require(found == stored, f"it holds {found:,} steps, where {stored:,} were stored")


def _load_writers(contents: Contents, values: dict[str, bytes]) -> None:
    for name, data in _under(WRITER, values):
        contents.writers[name] = _WRITER.validate_json(data)
        soundness.check_writer(contents, name, contents.writers[name])
    present = (writer for writer in contents.writers.values() if not writer.gone)
    alive = {episode for writer in present for episode, *_ in writer.lanes.values()}
    episodes = contents.steps.episodes
    for episode in set(episodes["id"][episodes["ending"] == 0].tolist()) - alive:
        contents.abandon(episode)


def _load_masses(contents: Contents, journal: Journal) -> None:
    if contents.masses:
        contents.mass_log.next_position = contents.counts.next_mass_record
        for position, data in journal.read(masses.STREAM):
            require(position < contents.counts.next_mass_record, f"record masses/{position} is out of order")
            record = journal_pb2.MassRecord.FromString(data)
            slots = np.frombuffer(record.slots, np.uint32).astype(np.int64)
            saved = np.frombuffer(record.masses, np.float32)
            soundness.check_masses(saved)
            same_step = (contents.steps.places["row"][slots] > 0) & (contents.ids_of(slots) < record.next_id)
            contents.masses.set(slots[same_step], saved[same_step])
            contents.mass_log.loaded(position)


def _load_grafts(contents: Contents, journal: Journal) -> None:
    steps, last_graft = contents.steps, 0
    for position, data in journal.read(grafts.STREAM):
        segments = np.frombuffer(data, kernels.SEGMENT).copy()
        segments["row"] = [steps.rows_by_id.get(episode, 0) for episode in segments["episode"].tolist()]
        soundness.check_grafts(contents, position, segments, last_graft)
        last_graft = int(segments["graft"][-1])
        alive = grafts.whole_grafts(segments, steps.is_whole(segments["row"]))
        contents.grafts.add(position, last_graft, segments[alive])
    contents.grafts.drop_before(contents.counts.oldest_graft)
