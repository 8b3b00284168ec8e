from contextlib import closing

import pytest

import autoeg
from autoeg.journal import Commit, open_store
from autoeg_tutor import tutor
from autoeg_tutor.settings import TutorSettings
from autoeg_tutor.tutors import Tutors
from tests.support.tutoring import Shard

SETTINGS = TutorSettings(warmup=20, memory=50, hidden=(8, 8), batch_size=8)


@pytest.fixture
def store():
    with closing(open_store(":memory:", "tutor")) as store:
        yield store


def test_restarts_change_nothing(store):
    with closing(open_store(":memory:", "tutor")) as other:
        steady = Shard(Tutors(SETTINGS, other))
        expected = [steady.play(episode % 7) for episode in range(330)]
    shard, decisions = Shard(Tutors(SETTINGS, store)), []
    for episode in range(330):
        if episode % 47 == 5:
            shard.tutor = Tutors(SETTINGS, store)
        decisions.append(shard.play(episode % 7))
    assert decisions == expected
    assert [past.epsilon for past in shard.tutor.history("walker").decisions] == [d.epsilon for d in expected]


def test_the_journal_stays_bounded(store, monkeypatch):
    monkeypatch.setattr(tutor, "HISTORY", 30)
    shard = Shard(Tutors(SETTINGS, store))
    for episode in range(450):
        if episode == 220:
            shard.tutor = Tutors(SETTINGS, store)
        decision = shard.play()
    journal = store.claim("walker")
    assert [version for version, _ in journal.read("history")] == list(range(decision.version + 1))[-30:]
    assert [position for position, _ in journal.read("transitions")] == list(range(350, 451))


def test_a_decision_that_was_not_stored_is_not_shown(store, monkeypatch):
    shard = Shard(Tutors(SETTINGS, store))
    before = shard.play()
    outcome = shard.outcome()
    shard.rows_sampled += 1

    def refuse(*_):
        raise autoeg.JournalFull("no room")

    with monkeypatch.context() as patch, pytest.raises(autoeg.JournalFull):
        patch.setattr(autoeg.journal.Journal, "commit", refuse)
        shard.report(outcome)
    assert shard.tutor.decision("walker") == before
    shard.report(outcome)
    assert [past.episodes for past in shard.tutor.history("walker").decisions] == [1, 2]


def test_a_second_owner_keeps_the_journal(store):
    shard = Shard(Tutors(SETTINGS, store))
    shard.play()
    successor = Tutors(SETTINGS, store)
    for _ in range(2):
        with pytest.raises(autoeg.Conflict):
            shard.play()
    assert successor.pin("walker", 0.2).epsilon == 0.2


def test_a_table_made_again_starts_afresh(store):
    tutors = Tutors(SETTINGS, store)
    old, new = Shard(tutors), Shard(tutors, table_id="second")
    for _ in range(15):
        old.play()
    assert new.play(horizon=0).horizon == 0
    assert [past.episodes for past in tutors.history("walker").decisions] == [1]


def test_a_pin_outlives_its_table(store):
    tutors = Tutors(SETTINGS, store)
    tutors.pin("walker", 0.125)
    tutors.forget("walker")
    tutors = Tutors(SETTINGS, store)
    assert tutors.epsilon("walker") == 0.125
    tutors.release("walker")
    tutors.forget("walker")
    assert store.names() == []


def test_new_settings_apply_after_a_restart(store):
    shard = Shard(Tutors(SETTINGS, store))
    for _ in range(120):
        last = shard.play()
    shard.tutor = Tutors(SETTINGS.model_copy(update={"hidden": (4, 4), "memory": 10}), store)
    assert shard.play().horizon == 12
    fixed = Tutors(TutorSettings(mode="fixed", epsilon=0.9), store).decision("walker")
    assert fixed.epsilon == 0.9 and fixed.version > last.version


def test_a_newer_format_is_refused_by_name(store):
    store.claim("walker").commit(Commit(values={"progress": b'{"format": 2}'}))
    with pytest.raises(autoeg.JournalDamaged, match=r"walker.*format is 2.*newer release"):
        Tutors(SETTINGS, store)
