import random
import sqlite3
from contextlib import closing, suppress

import pytest

from autoeg.errors import Conflict, InvalidInput, JournalDamaged, JournalFull, Unavailable
from autoeg.journal import Commit, open_store


def test_a_file_has_one_user_at_a_time(tmp_path):
    with closing(open_store(str(tmp_path), "replay")), pytest.raises(Conflict, match="in use by another"):
        open_store(str(tmp_path), "replay")
    open_store(str(tmp_path), "replay").close()


def test_memory_is_not_durable():
    with closing(open_store(":memory:", "replay")) as store:
        assert not store.durable


def test_a_full_file_takes_nothing_of_a_commit_and_reuses_what_is_removed(tmp_path):
    with closing(open_store(str(tmp_path), "replay")) as store:
        journal, record = store.claim("walker"), bytes(100_000)
        journal.commit(Commit([("steps", 0, record)]))
        with store.transaction() as db:
            db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(JournalFull, match="is full"):
            journal.commit(Commit([("steps", 1, b""), ("steps", 2, record)], values={"a": b""}))
        journal.commit(Commit([("steps", 1, record)], [("steps", 0)]))
        assert (journal.values(), list(journal.read("steps"))) == ({}, [(1, record)])


def change_database(path, statement):
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)


def newer_layout(path):
    open_store(str(path), "replay").close()
    change_database(path, "PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda path: path.write_text("my notes\n" * 100), JournalDamaged, "not a database"),
        (lambda path: change_database(path, "CREATE TABLE mine (a)"), InvalidInput, "of another program"),
        (newer_layout, JournalDamaged, "has layout 2, .* upgrade AutoEG"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(tmp_path, make, error, message):
    make(path := tmp_path / "mine.db")
    before = path.read_bytes()
    with pytest.raises(error, match=message):
        open_store(str(path), "replay")
    assert path.read_bytes() == before


def fuzz_file(folder, seeds):
    """Each damaged file gives the right contents or an error of ours. Returns how many gave an error."""
    records = [(at, bytes([at]) * 3000) for at in range(12)]
    values = {"spec": b"abc", "counts": b"12"}
    path = folder / "journal.db"
    with closing(open_store(str(path), "replay")) as store:
        store.claim("walker").commit(Commit([("steps", *record) for record in records], values=values))
    sound, refused = path.read_bytes(), len(seeds)
    # Not the free space, and few of the payloads' bytes.
    places = [at for at in range(1, len(sound)) if sound[at] != sound[at - 1]]
    for seed in seeds:
        rng, damaged = random.Random(seed), bytearray(sound)
        damaged[rng.choice(places)] ^= 1 << rng.randrange(8)
        path = folder / f"{seed}.db"
        path.write_bytes(damaged if seed % 10 else sound[: rng.randrange(2, len(sound))])
        errors = JournalDamaged, InvalidInput, Unavailable, Conflict
        with suppress(*errors), closing(open_store(str(path), "replay")) as store:
            assert "walker" in store.names(), seed
            journal = store.claim("walker")
            assert (journal.values(), list(journal.read("steps"))) == (values, records), seed
            refused -= 1
        path.unlink()
    return refused


def test_a_damaged_file_never_gives_wrong_contents(tmp_path):
    assert fuzz_file(tmp_path, range(100)) > 30
