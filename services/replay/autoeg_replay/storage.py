"""How a table lies in its journal, and how it is rebuilt from there. docs/formats.md describes the format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from google.protobuf.message import DecodeError

from autoeg.errors import JournalDamaged
from autoeg.journal import Commit, Journal
from autoeg.v1 import journal_pb2
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import grafts, kernels, ledger, masses
from autoeg_replay.contents import Contents, Counts, WriterState
from autoeg_replay.limiter import Usage
from autoeg_replay.records import Record

SPEC, COUNTS, USAGE, POLICY, WRITER, DELIVERY = "spec", "counts", "usage", "policy", "writer:", "delivery:"


def to_json(state: Counts | Usage | WriterState) -> bytes:
    return json.dumps(vars(state)).encode()


def put_writer(commit: Commit, name: str, writer: WriterState | None) -> None:
    commit.values[WRITER + name] = None if writer is None else to_json(writer)


def _under(prefix: str, values: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
    return ((key.removeprefix(prefix), data) for key, data in values.items() if key.startswith(prefix))


@contextmanager
def _damage_of(journal: Journal) -> Iterator[None]:
    try:
        yield
    except (DecodeError, ValueError, KeyError, TypeError, IndexError) as error:
        raise JournalDamaged(f'the journal of "{journal.name}" is damaged: {error}') from error


def load(journal: Journal) -> Contents | None:
    """None if the journal holds no table."""
    values = journal.values()
    if not values:
        return None
    with _damage_of(journal):
        contents = Contents(pb.TableSpec.FromString(values[SPEC]))
        contents.counts = Counts(**json.loads(values[COUNTS]))
        contents.limiter.usage = usage = Usage(**json.loads(values[USAGE]))
        # Credit is saved behind the steps that earn it.
        contents.limiter.wrote(
            contents.settings, contents.counts.steps_paced - usage.steps_credited, owed=False
        )
        contents.policy = pb.Policy.FromString(values.get(POLICY, b""))
        contents.deliveries = {
            name: journal_pb2.Delivery.FromString(data) for name, data in _under(DELIVERY, values)
        }
        _load_steps(
            contents, journal, {int(at): json.loads(data) for at, data in _under(ledger.KEPT, values)}
        )
        _load_writers(contents, values)
        _load_masses(contents, journal)
        _load_grafts(contents, journal)
    return contents


def _load_steps(contents: Contents, journal: Journal, kept: dict[int, tuple[int, int]]) -> None:
    for position, data in journal.read(ledger.STREAM):
        record = Record.from_bytes(data, contents.layout)
        contents.add(record)
        if position in kept:
            low, high = kept[position]
            contents.remove(record.ids[record.ids >= high], newest=True)
            contents.remove(record.ids[record.ids < low])
    contents.ledger.saved()
    if contents.steps.count != contents.counts.steps_stored:
        raise ValueError(f"it holds {contents.steps.count:,} of its {contents.counts.steps_stored:,} steps")


def _load_writers(contents: Contents, values: dict[str, bytes]) -> None:
    for name, data in _under(WRITER, values):
        writer = contents.writers[name] = WriterState(**json.loads(data))
        writer.lanes = {int(lane): (*state,) for lane, state in writer.lanes.items()}
    # A LIFO queue leaves an episode unended when it hands out the tail, so there this says nothing.
    if contents.settings.sampler != "lifo":
        alive = {
            lane[0]
            for writer in contents.writers.values()
            if not writer.gone
            for lane in writer.lanes.values()
        }
        episodes = contents.steps.episodes
        for episode in set(episodes["id"][episodes["ending"] == 0].tolist()) - alive:
            contents.steps.abandon(episode)


def _load_masses(contents: Contents, journal: Journal) -> None:
    if contents.masses:
        contents.mass_log.next_position = contents.counts.next_mass_record
        for position, data in journal.read(masses.STREAM):
            record = journal_pb2.MassRecord.FromString(data)
            slots = np.frombuffer(record.slots, np.uint32).astype(np.int64)
            same_step = (contents.steps.places["row"][slots] > 0) & (contents.ids_of(slots) < record.next_id)
            contents.masses.set(slots[same_step], np.frombuffer(record.masses, np.float32)[same_step])
            contents.mass_log.loaded(position)


def _load_grafts(contents: Contents, journal: Journal) -> None:
    steps = contents.steps
    for position, data in journal.read(grafts.STREAM):
        segments = np.frombuffer(data, kernels.SEGMENT).copy()
        segments["row"] = [steps.rows_by_id.get(episode, 0) for episode in segments["episode"].tolist()]
        alive = grafts.whole_grafts(segments, steps.is_whole(segments["row"]))
        contents.grafts.add(position, int(segments["graft"][-1]), segments[alive])
    contents.grafts.drop_before(contents.counts.oldest_graft)
