"""A few seeds of each fuzzer. What longer runs found is in test_damage.py and replay/test_bad_input.py."""

from tests.faults import journal_fuzzing, wire_fuzzing


def test_changed_journals_are_served_or_refused():
    assert all(journal_fuzzing.exercise(journal_fuzzing.sound_journal(kind)) for kind in range(3))
    assert {journal_fuzzing.exercise(journal_fuzzing.mutant(seed)) for seed in range(60)} == {True, False}


def test_changed_requests_are_served_or_change_nothing():
    assert {outcome for seed in range(30) for outcome in wire_fuzzing.exercise(seed)} == {"served", "refused"}
