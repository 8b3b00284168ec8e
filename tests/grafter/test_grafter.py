from contextlib import closing

import numpy as np
import pytest
from gymnasium import spaces

import autoeg
from autoeg.journal import open_store
from autoeg_grafter.grafter import Grafter
from autoeg_grafter.settings import PAPER, GrafterSettings
from autoeg_tutor.settings import TutorSettings
from autoeg_tutor.tutors import Tutors
from tests.support.walks import SPACES, add_walks

NEAR = GrafterSettings()


@pytest.fixture
def make_tutors():
    with closing(open_store(":memory:", "tutor")) as store:
        yield lambda **settings: Tutors(TutorSettings(**settings), store)


def segments(table):
    return [graft.segments for graft in table.grafts()]


def play(table, grafter, episodes):
    """Lockstep: an episode, its updates, then grafting. Yields the table's state after each."""
    for seed in range(episodes):
        add_walks(table, 1, seed + table.stats().episodes_finished)
        table.sample(4)
        grafter.catch_up()
        yield table.stats()


@pytest.mark.parametrize("settings", [NEAR, GrafterSettings(**PAPER), GrafterSettings(max_segments=4)])
def test_replay_accepts_the_grafts_and_finds_them_no_worse_than_their_episodes(client, settings):
    table = client.table("walk", **SPACES)
    add_walks(table, 60)
    grafter = Grafter(settings, client)
    added = grafter.catch_up()
    grafts = list(table.grafts())
    assert added == len(grafts) > 100
    assert min(graft.gain for graft in grafts) >= 0
    assert max(segment.seam_error for graft in grafts for segment in graft.segments) < settings.epsilon
    assert max(len(graft.segments) for graft in grafts) == settings.max_segments
    assert (table.stats().graft_cursor, grafter.catch_up()) == (60, 0)


def test_restarts_and_page_sizes_change_no_graft(client):
    table = client.table("walk", **SPACES)
    for seed in range(4):
        add_walks(table, 15, seed)
    Grafter(NEAR, client).catch_up()
    expected = segments(table)
    table.delete()

    table = client.table("walk", **SPACES)
    for seed in range(4):
        add_walks(table, 15, seed)
        Grafter(NEAR, client).catch_up()
    assert expected and segments(table) == expected


def test_a_backlog_of_many_pages(client):
    table = client.table("walk", **SPACES)
    add_walks(table, 200, length=3)
    Grafter(GrafterSettings(theta=100, max_segments=16), client).catch_up()
    assert table.stats().graft_cursor == 200


def test_a_failed_commit_is_made_up_for(client, monkeypatch):
    table, grafter = client.table("walk", **SPACES), Grafter(NEAR, client)
    add_walks(table, 20)

    def refuse(*_):
        raise autoeg.JournalFull("no room")

    with monkeypatch.context() as patch, pytest.raises(autoeg.JournalFull):
        patch.setattr(autoeg.Table, "add_grafts", refuse)
        grafter.catch_up()
    assert grafter.catch_up() > 0
    assert (table.stats().graft_cursor, len(grafter.followers["walk"].stitcher.library)) == (20, 200)


def test_evicted_episodes_leave_the_library(client):
    table, grafter = client.table("walk", **SPACES, capacity=240), Grafter(NEAR, client)
    for seed in range(10):
        add_walks(table, 10, seed)
        added = grafter.catch_up()
    assert added > 0
    assert len(grafter.followers["walk"].stitcher.library) == 10 * len(list(table.episodes()))


def test_which_tables_are_served(client):
    grafter = Grafter(NEAR, client)
    served, off = client.table("served", **SPACES), client.table("off", **SPACES, grafting=False)
    queue = client.table("queue", **SPACES, sampler="fifo")
    grid = client.table("grid", spaces.Discrete(3), spaces.Discrete(2))
    for table in served, off, queue:
        add_walks(table, 10)
    grid.add_episode(np.array([0, 1]), np.array([0]), np.array([1.0]))
    grafter.catch_up()
    assert [table.stats().graft_cursor for table in (served, off, queue, grid)] == [10, 0, 0, 0]

    off.configure(grafting=True)
    grid.delete()
    add_walks(grid := client.table("grid", **SPACES), 10)
    served.delete()
    grafter.catch_up()
    assert off.stats().grafts > 0 and grid.stats().grafts > 0
    assert set(grafter.followers) == {"off", "grid"}


@pytest.mark.parametrize("mode", ["learned", "fixed", "scheduled"])
def test_every_tenth_episode_purges(client, make_tutors, mode):
    table, tutors = client.table("walk", **SPACES), make_tutors(mode=mode)
    seen = list(play(table, Grafter(NEAR, client, tutors), 31))
    assert [stats.horizon for stats in seen] == [0] * 9 + [1] * 10 + [2] * 10 + [3] * 2
    assert [seen[at].grafts for at in (9, 19, 29)] == [0, 0, 0]
    assert all(seen[at].grafts for at in (8, 18, 28))
    returns = [episode.total_reward for episode in table.episodes()]
    assert tutors.history("walk").decisions[-1].mean_return == pytest.approx(np.mean(returns[20:30]))


def test_purging_can_be_turned_off(client, make_tutors):
    table, tutors = client.table("walk", **SPACES), make_tutors(purge=False)
    *_, stats = play(table, Grafter(NEAR, client, tutors), 25)
    assert stats.grafts == stats.grafts_made > 0
    assert tutors.decision("walk").horizon == 2


def test_a_table_that_nobody_samples_keeps_its_grafts(client, make_tutors):
    table, grafter = client.table("walk", **SPACES), Grafter(NEAR, client, make_tutors())
    for seed in range(25):
        add_walks(table, 1, seed)
        grafter.catch_up()
    assert table.stats().grafts == table.stats().grafts_made > 0


def test_a_pin_holds_from_the_next_episode(client, make_tutors):
    table, tutors = client.table("walk", **SPACES), make_tutors()
    grafter = Grafter(NEAR, client, tutors)
    *_, before = play(table, grafter, 5)
    tutors.pin("walk", 0.0)
    *_, after = play(table, grafter, 3)
    assert (after.epsilon, after.grafts_made) == (0, before.grafts_made)


@pytest.mark.parametrize("grafter_restarts", [False, True])
def test_a_table_made_again_gets_a_new_library_and_tutor(client, make_tutors, grafter_restarts):
    table, tutors = client.table("walk", **SPACES), make_tutors()
    grafter = Grafter(NEAR, client, tutors)
    list(play(table, grafter, 15))
    table.delete()
    table = client.table("walk", **SPACES)
    grafter = Grafter(NEAR, client, tutors) if grafter_restarts else grafter
    seen = list(play(table, grafter, 12))
    assert seen[0].grafts == 0 and seen[-1].graft_cursor == 12
    assert seen[-1].horizon == seen[0].horizon + 1
    assert tutors.history("walk").decisions[0].step == 12
