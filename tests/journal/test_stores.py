"""One suite for every store."""

import random
import secrets
from contextlib import closing

import pytest

from autoeg.errors import Conflict, InvalidInput, JournalDamaged, Unavailable
from autoeg.journal import Commit, base, open_store, part_of
from tests.journal.tampering import tamper_with
from tests.support.redis_server import RedisServer, cluster_group, sentinel_group


@pytest.fixture(scope="module", params=["sqlite", "redis", "valkey", "sentinel", "cluster"])
def root(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "sqlite":
        yield str(folder)
        return
    start = {
        "redis": lambda: RedisServer(folder),
        "valkey": lambda: RedisServer(folder, program="valkey-server"),
        "sentinel": lambda: sentinel_group(folder, "secret"),
        "cluster": lambda: cluster_group(folder, "secret"),
    }
    with start[request.param]() as servers:
        yield servers.url


@pytest.fixture
def location(root):
    return part_of(root, secrets.token_hex(6))


@pytest.fixture
def opened(location):
    with closing(open_store(location, "replay")) as store:
        yield store


def filled(store, name="walker"):
    journal = store.claim(name)
    records = [("steps", position, b"step %d" % position) for position in (0, 5, 9)]
    journal.commit(Commit(records, values={"spec": b"the spec", "counts": b"3"}))
    return journal


def everything(journal):
    return journal.values(), list(journal.read("steps"))


def test_random_commits_match_plain_dicts_also_after_reopening(location):
    rng, values, streams, position = random.Random(0), {}, {"a": {}, "b": {}}, 0
    for _ in range(3):
        with closing(open_store(location, "replay")) as store:
            assert store.durable
            journal = store.claim("walker")
            assert journal.values() == values
            assert {name: list(journal.read(name)) for name in streams} == {
                name: list(records.items()) for name, records in streams.items()
            }
            for _ in range(20):
                commit = Commit()
                for name, records in streams.items():
                    for gone in rng.sample([*records, 2**50], rng.randint(0, 1)):
                        commit.remove.append((name, gone))
                        records.pop(gone, None)
                    for _ in range(rng.randint(0, 3)):
                        records[position] = rng.randbytes(rng.choice([0, 1, 300, 70_000]))
                        commit.append.append((name, position, records[position]))
                        position += rng.choice([1, 7, 2**40])
                commit.values = {rng.choice("wxyz"): rng.choice([None, b"", rng.randbytes(9)]) for _ in "12"}
                values = {key: data for key, data in (values | commit.values).items() if data is not None}
                journal.commit(commit)
            assert journal.intact()
    assert values and all(len(records) > 20 for records in streams.values())


def test_large_records_and_large_commits_come_back_whole(opened):
    journal = opened.claim("walker")
    records = [(at, bytes([at % 251]) * (5_000_000 if at in (1, 2) else 3)) for at in range(3000)]
    journal.commit(Commit([("steps", *record) for record in records]))
    assert list(journal.read("steps")) == records


def test_names_and_deletion_touch_one_journal_alone(location, opened):
    journals = {name: filled(opened, name) for name in ("a", "a.b", "A", "a-steps", "x" * 128)}
    with (
        closing(open_store(location, "tutor")) as tutor,
        closing(open_store(part_of(location, "x"), "replay")) as part,
    ):
        assert tutor.names() == part.names() == []
    before = everything(journals["a.b"])
    journals.pop("a").delete()
    assert opened.names() == sorted(journals)
    assert all(everything(journal) == before for journal in journals.values())
    assert everything(opened.claim("a")) == ({}, [])
    assert everything(filled(opened, "a")) == before


@pytest.mark.parametrize("name", ["", "a{b}", "a*", "../a", "a:b", "é"])
def test_an_odd_name_is_refused(opened, name):
    with pytest.raises(InvalidInput, match="not allowed"):
        opened.claim(name)
    assert opened.names() == []


@pytest.mark.parametrize("made_again", [False, True])
def test_an_old_owner_can_do_nothing(opened, made_again):
    old = filled(opened)
    new = opened.claim("walker")
    if made_again:
        new.delete()
        new = filled(opened)
    before = everything(new)
    for attempt in (lambda: old.commit(Commit([("steps", 20, b"")])), old.intact, old.delete):
        with pytest.raises(Conflict, match='another owner took over the journal of "walker"'):
            attempt()
    assert new.intact() and everything(new) == before


def test_an_old_owner_does_not_bring_a_deleted_journal_back(opened):
    old = filled(opened)
    opened.claim("walker").delete()
    with pytest.raises(Unavailable, match="changed under its owner"):
        old.commit(Commit(values={"counts": b"4"}))
    assert not old.intact()
    assert opened.names() == []


def test_a_newer_format_asks_for_an_upgrade(opened, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "FORMAT_VERSION", 2)
        journal = filled(opened)
    for read in (journal.values, lambda: list(journal.read("steps"))):
        with pytest.raises(JournalDamaged, match=r"has format 2 .* upgrade AutoEG"):
            read()


def flip(at):
    return lambda data: data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :]


DAMAGE = {
    "format byte": (lambda store: store.change_value("spec", flip(0)), "'spec' fails its checksum"),
    "checksum": (lambda store: store.change_value("spec", flip(4)), "'spec' fails its checksum"),
    "payload": (lambda store: store.change_value("spec", flip(12)), "'spec' fails its checksum"),
    "emptied": (lambda store: store.change_value("spec", lambda _: b""), "'spec' fails its checksum"),
    "value gone": (lambda store: store.drop_value("spec"), "holds 1 values, where 2 were stored"),
    "record gone": (lambda store: store.drop_record("steps", 5), 'holds 2 records of "steps", where 3'),
    "record moved": (lambda store: store.move_record("steps", 9, 10), "'steps/10' fails its checksum"),
    "values gone": (lambda store: store.drop_values(), "where [02] were stored"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_named_even_after_more_commits_and_the_journal_can_be_deleted(opened, kind):
    harm, message = DAMAGE[kind]
    filled(opened)
    harm(tamper_with(opened, "walker"))
    assert opened.names() == ["walker"]
    journal = opened.claim("walker")
    if kind == "record gone":
        journal.commit(Commit([("steps", 11, b"")], [("steps", 0)]))
    with pytest.raises(JournalDamaged, match=f'the journal of "walker" is damaged: .*{message}'):
        everything(journal)
    journal.delete()
    assert opened.names() == []
