"""A damaged table is refused by name, and disturbs no other."""

import json

import pytest

import autoeg
from autoeg.journal import Commit, base
from autoeg.v1 import journal_pb2
from autoeg_replay import storage
from tests.faults.journal_fuzzing import serve, sound_journal, with_number
from tests.faults.scribes import Scribe, open_table, stored_episodes
from tests.journal.tampering import tamper_with
from tests.support.restarts import Restartable


def from_a_newer_release(committer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "FORMAT_VERSION", 2)
        committer.journal.commit(Commit(values={"policy": b""}))


HARM = {
    "fails its checksum": lambda table: table.change_value(storage.SPEC, lambda data: data[:-1]),
    "records of .steps., where": lambda table: table.drop_record("steps", 0),
    "values, where": lambda table: table.drop_value(storage.USAGE),
    "were stored|values are gone": lambda table: table.drop_values(),
    "upgrade AutoEG": None,
}


@pytest.mark.parametrize("message", HARM)
def test_a_damaged_table_is_left_as_it_is_until_it_is_deleted(store, message, monkeypatch):
    with Restartable(store) as replay:
        client = replay.client
        scribes = [Scribe(open_table(client, name)).write(20) for name in ("damaged", "sound")]
        for scribe in scribes:
            scribe.writer.close()
        committer = replay.service.tables.get("damaged").committer
        with committer.turn():
            committer.end(autoeg.Unavailable("killed"))
        if HARM[message]:
            HARM[message](tamper_with(committer.store, "damaged"))
        else:
            from_a_newer_release(committer, monkeypatch)
        for _ in range(2):
            replay.restart()
            with pytest.raises(autoeg.JournalDamaged, match=f'"damaged".*({message}).*or delete the table'):
                open_table(client, "damaged")
        assert client.tables() == ["damaged", "sound"] and replay.service.tables.problem() is None
        assert stored_episodes(client.table("sound")) == scribes[1].episodes
        replay.service.tables.delete("damaged")
        assert open_table(client, "damaged").stats().steps == 0


def in_record(part, at, number):
    def change(data):
        record = journal_pb2.StepRecord.FromString(data)
        setattr(record, part, with_number(getattr(record, part), at, number))
        return record.SerializeToString()

    return change


def in_json(**changes):
    return lambda data: json.dumps(json.loads(data) | changes).encode()


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        ("steps", in_record("id_runs", 1, 2**40), "ids for steps that it does not hold"),
        ("steps", in_record("chunks", 0, 0), "chunks that do not fit"),
        ("steps", in_record("chunks", 1, 2**31), "chunks that do not fit"),
        ("steps", in_record("chunks", 1, 1000), "chunks that do not fit"),
        ("steps", in_record("chunks", 2, 2**20), "chunks that do not fit"),
        ("grafts", lambda data: with_number(data, 4, 10**6), "segments that do not fit"),
        ("grafts", lambda data: with_number(data, 5, 99), "segments that do not fit"),
        ("grafts", lambda _: b"", "ids out of order"),
        ("masses", lambda data: data[:-4] + b"\xff" * 4, "a priority is out of range"),
        ("counts", in_json(next_id=3), "ids out of order"),
        ("counts", in_json(next_id=2**63), "its next_id is"),
        ("counts", in_json(steps_written="x"), "steps_written is 'x'"),
        ("counts", in_json(steps_stored=41), "holds 40 steps, where 41"),
        ("usage", in_json(credit=float("nan")), "its credit is nan"),
        ("writer:", in_json(lanes={"1": [10, 900, 0.0, 0]}), "does not fit the steps"),
        ("spec", lambda data: data.replace(b"walker", b"talker"), "another name"),
    ],
)
def test_nonsense_under_a_valid_checksum_is_refused(place, change, message):
    journal = dict(sound_journal(0))
    *_, key = (key for key in journal if place in key)
    journal[key] = change(journal[key])
    with serve(journal) as client, pytest.raises(autoeg.JournalDamaged, match=message):
        client.table("walker")
