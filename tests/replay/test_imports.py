"""A failed import leaves the table as it was: in memory, in the journal, and for the writers that follow."""

import signal
import threading
from contextlib import ExitStack, suppress

import numpy as np
import pytest

import autoeg
from autoeg.client.upload import Chunk
from autoeg.datasets import import_dataset
from autoeg.journal import Journal, open_store
from autoeg_replay import embedded, imports
from autoeg_replay.server import ReplayServer
from tests.support.datasets import contents, save, transitions
from tests.support.redis_server import RedisServer
from tests.support.running import eventually
from tests.support.walks import SPACES, add_walks

ARRAYS = transitions((7,) * 20)


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A file that takes 14 parts, and a commit for each."""
    for module in ("autoeg.datasets.columns", "autoeg.client.upload"):
        monkeypatch.setattr(f"{module}.PART_STEPS", 10)
    monkeypatch.setattr(imports, "COMMIT_BYTES", 1)
    return save(tmp_path / "in.npz", ARRAYS)


def seeded(client, **settings):
    table = client.table("t", **SPACES, **settings)
    for seed in range(2):  # A record each.
        add_walks(table, 1, seed)
    return table


def state(table):
    return contents(table), table.stats()


def records(location):
    store = open_store(location, "replay")
    try:
        return len(list(store.claim("t").read("steps")))
    finally:
        store.close()


def on_commit(monkeypatch, number, action):
    """Runs `action` just after that commit of steps has reached the store."""
    commit, seen = Journal.commit, []

    def watched(journal, changes):
        commit(journal, changes)
        seen.extend(changes.append[:1])
        if changes.append and len(seen) == number:
            action(journal)

    monkeypatch.setattr(Journal, "commit", watched)


def lose_the_answer(journal):
    journal._tail = 0  # As if it had never heard of this commit.
    raise autoeg.Unavailable("the store went away")


@pytest.mark.parametrize(
    "settings", [{}, {"sampler": "prioritized"}, {"sampler": "fifo"}, {"eviction": "lowest_return"}], ids=str
)
def test_an_import_is_unseen_until_it_is_whole_and_then_lasts(store, path, settings):
    with embedded.connect(store) as client:
        table, seen = seeded(client, capacity=24 + 140, **settings), set()
        import_dataset(path, client, "t", progress=lambda *_: seen.add(table.stats().steps))
        assert (seen, table.stats().steps, table.stats().episodes_finished) == ({24}, 164, 22)
        after = contents(table)
    with embedded.connect(store) as client:
        assert contents(client.table("t")) == after
        assert client.table("t").sample(164).reward.max() > 100


def test_an_import_is_outside_the_limiter(server, path):
    with autoeg.connect(server.address) as learner, autoeg.connect(server.address) as client:
        table = seeded(learner, samples_per_insert=1, slack=30)
        table.sample(24)
        import_dataset(path, client, "t")
        assert (table.stats().steps, table.stats().credit) == (164, 0)
        with client.table("t").writer(timeout=5) as writer:
            writer.add_episode(np.zeros((2, 2)), np.zeros((1, 1)), [0])


def test_bad_data_in_the_last_row_changes_nothing(client, path):
    table = seeded(client)
    before = state(table)
    save(path, ARRAYS | {"rewards": np.r_[ARRAYS["rewards"][:-1], np.nan]})
    for _ in range(imports.MAX_IMPORTS + 1):
        with pytest.raises(autoeg.InvalidInput, match="row 139"):
            import_dataset(path, client, "t")
    assert state(table) == before


@pytest.mark.parametrize("limit", [{"capacity": 163}, {"capacity": 1000, "capacity_bytes": 2000}], ids=str)
def test_an_import_evicts_nothing(client, path, limit):
    table = seeded(client, **limit)
    before = state(table)
    with pytest.raises(autoeg.Conflict, match="does not fit without evicting"):
        import_dataset(path, client, "t")
    assert state(table) == before


def test_writers_go_on_meanwhile_and_may_take_the_room(client, path):
    table = seeded(client, capacity=24 + 14 * 12 + 140)
    import_dataset(path, client, "t", progress=lambda stage, *_: stage == "Sending" and add_walks(table, 1))
    assert [episode.length for episode in table.episodes()] == [12] * 16 + [7] * 20
    table.delete()

    table = seeded(client, capacity=24 + 140)
    with pytest.raises(autoeg.Conflict, match="does not fit"):
        import_dataset(
            path, client, "t", progress=lambda stage, *_: stage == "Storing" and add_walks(table, 1)
        )
    assert table.stats().steps == 36


def test_ctrl_c_while_replay_stores_it_calls_it_off(store, path, monkeypatch):
    with embedded.connect(store) as client:
        table, dropped, drop = seeded(client), threading.Event(), imports.Imports.drop
        before = state(table)

        def interrupt(_):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert dropped.wait(60)

        monkeypatch.setattr(imports.Imports, "drop", lambda *given: (drop(*given), dropped.set()))
        on_commit(monkeypatch, 5, interrupt)
        with pytest.raises(KeyboardInterrupt):
            import_dataset(path, client, "t")
        assert state(table) == before
    assert records(store) == 2


def test_a_crash_while_replay_stores_it_leaves_nothing(store, path, monkeypatch):
    def crash(_):
        raise SystemExit

    with embedded.connect(store) as client:
        before = state(seeded(client))
        on_commit(monkeypatch, 5, crash)
        with pytest.raises(SystemExit):
            import_dataset(path, client, "t")
    assert records(store) == 2 + 5
    with embedded.connect(store) as client:
        assert state(client.table("t")) == before
        add_walks(client.table("t"), 1)
    assert records(store) == 3
    with embedded.connect(store) as client:
        assert client.table("t").stats().steps == 36


@pytest.mark.parametrize("commit", [5, 14])
def test_a_lost_answer_from_the_store_never_doubles_an_import(redis_url, path, monkeypatch, commit):
    with embedded.connect(redis_url) as client:
        table = seeded(client)
        on_commit(monkeypatch, commit, lose_the_answer)
        import_dataset(path, client, "t")
        assert table.stats().steps == 164
        after = contents(table)
    assert records(redis_url) == 2 + 14
    with embedded.connect(redis_url) as client:
        assert contents(client.table("t")) == after


def test_a_full_redis_gets_its_room_back(tmp_path, monkeypatch):
    monkeypatch.setattr(imports, "COMMIT_BYTES", 1)
    path = save(tmp_path / "in.npz", transitions((100_000,) * 8))
    with RedisServer(tmp_path, "--maxmemory", "8mb") as redis:
        with embedded.connect(redis.url) as client:
            table, appended = seeded(client), threading.Event()
            before = state(table)
            on_commit(monkeypatch, 2, lambda _: appended.set())
            with pytest.raises(autoeg.JournalFull):
                import_dataset(path, client, "t")
            assert appended.is_set()
            assert state(table) == before
            add_walks(table, 1)
        assert records(redis.url) == 3


def test_a_restart_between_parts_fails_the_import(tmp_path, path):
    location = str(tmp_path / "journal")
    servers = [ReplayServer(location, port=0, http_port=0).__enter__()]

    def restart(stage, done, total):
        if done == 70:
            servers[0].__exit__()
            port = int(servers[0].address.rpartition(":")[2])
            servers[0] = ReplayServer(location, port=port, http_port=0).__enter__()

    try:
        with autoeg.connect(servers[0].address) as client:
            table = seeded(client)
            before = state(table)
            with pytest.raises(autoeg.Conflict, match="no longer has the import's earlier parts"):
                import_dataset(path, client, "t", progress=restart)
            assert state(table) == before
    finally:
        servers[0].__exit__()


def test_imports_that_went_silent_are_dropped(client, path, monkeypatch):
    table = seeded(client)
    shapes = {"first_observation": (1, 2), "next_observation": (10, 2), "action": (10, 1), "reward": 10}
    part = [Chunk(0, 10, True, False)], {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    def has_room():
        with suppress(autoeg.Conflict):
            return import_dataset(path, client, "t")

    with ExitStack() as stack:
        silent = [stack.enter_context(table.upload()) for _ in range(imports.MAX_IMPORTS)]
        for upload in silent * 3:  # The third part waits for the answer to the first.
            upload.add(*part)
        with pytest.raises(autoeg.Conflict, match="imports at once"):
            import_dataset(path, client, "t")
        monkeypatch.setattr(imports, "SILENT_SECONDS", 1)
        eventually(has_room)
        with pytest.raises(autoeg.Conflict, match="heard nothing"):
            silent[0].publish()
    assert table.stats().steps == 164
