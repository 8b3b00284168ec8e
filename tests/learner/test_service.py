from contextlib import ExitStack

import httpx
import pytest

import autoeg
import autoeg_actor.service
import autoeg_learner.service
from autoeg import Graft, Grafting, Segment
from autoeg_actor.settings import ActorSettings
from autoeg_learner import records
from autoeg_learner.settings import LearnerSettings
from autoeg_replay.server import ReplayServer
from autoeg_tutor.server import TutorServer
from autoeg_tutor.settings import TutorSettings
from tests.support.ports import free_port
from tests.support.running import eventually, running
from tests.support.slide import SLIDE

WARMUP = 100
PACED = {"samples_per_insert": 32, "min_size": WARMUP, "slack": 32 * 200}


@pytest.fixture
def onlooker(server):
    with autoeg.connect(server.address) as client:
        yield client


def acting(server, steps, table_settings=PACED, **settings):
    arguments = {"task": SLIDE, "table_settings": table_settings, "steps": steps}
    return running(
        autoeg_actor.service.run, ActorSettings(warmup_steps=WARMUP, **settings), server, **arguments
    )


def learning(server, folder, steps, task=None, tutor=None, http_port=None, **settings):
    arguments = {"task": task, "folder": folder, "steps": steps, "tutor": tutor, "http_port": http_port}
    chosen = LearnerSettings(hidden_sizes=(32, 32), batch_size=32, **settings)
    return running(autoeg_learner.service.run, chosen, server, **arguments)


def text_of(url):
    try:
        return httpx.get(url).text
    except httpx.ConnectError:
        return ""


def updates(folder):
    progress = records.read_progress(folder)
    return progress.updates if progress else 0


def test_a_learner_that_starts_first_learns_and_makes_every_due_update(server, tmp_path):
    port = free_port()
    with learning(server, tmp_path, 3000, SLIDE, http_port=port, eval_every=1000) as learner:
        eventually(lambda: "waiting for an actor" in text_of(f"http://127.0.0.1:{port}/readyz"))
        with acting(server, 3000) as actor:
            actor.result(240), learner.result(240)
    progress, evaluations = records.read_progress(tmp_path), records.read_evaluations(tmp_path)
    assert (progress.step, progress.updates, progress.finished) == (3000, 3000 - WARMUP, True)
    assert 0 < progress.service_share < 1
    assert len(evaluations) > 1
    assert (evaluations[-1].step, evaluations[-1].episodes) == (3000, 10)
    assert evaluations[-1].mean_return > -1.5  # Standing still returns -5.


def test_an_actor_that_starts_first_outlasts_a_stopped_learner(server, onlooker, tmp_path):
    with acting(server, 1500, max_policy_lag=150) as actor:
        eventually(lambda: onlooker.tables() and onlooker.table("slide").stats().steps_written == WARMUP)
        with learning(server, tmp_path, None) as learner:
            eventually(lambda: onlooker.table("slide").stats().steps_written > 400)
        learner.result()
        stopped = records.read_progress(tmp_path)
        assert stopped.updates > 0 and not stopped.finished
        with learning(server, tmp_path, 1500) as learner:
            actor.result(240), learner.result(240)
    finished = records.read_progress(tmp_path)
    assert finished.finished and finished.step == 1500
    assert 1500 - WARMUP - 200 <= finished.updates <= 1500 - WARMUP  # Prefetched batches were dropped.


def test_a_policy_lag_shorter_than_the_publishing_interval_is_no_deadlock(server, tmp_path):
    with (
        acting(server, 160, max_policy_lag=20),
        learning(server, tmp_path, 160, publish_every=1000) as learner,
    ):
        learner.result(240)
    assert updates(tmp_path) == 60


def test_without_a_limiter_the_learner_ends_with_the_budget(server, tmp_path):
    with (
        acting(server, 600, {"min_size": WARMUP}, max_policy_lag=100),
        learning(server, tmp_path, 600) as learner,
    ):
        learner.result(240)
    assert records.read_progress(tmp_path).finished and updates(tmp_path) > 0


def test_grafts_earn_extra_updates(server, onlooker, tmp_path):
    with acting(server, 150), learning(server, tmp_path, None, updates_per_graft=2) as learner:
        eventually(lambda: updates(tmp_path) == 50)
        table = onlooker.table("slide")
        first, second = table.episode_page(limit=2)
        grafts = tuple(
            Graft((Segment(first.id, 0, seam), Segment(second.id, seam, 10))) for seam in (3, 5, 7)
        )
        table.add_grafts([Grafting(first.number, 1.0, 0, grafts)])
        eventually(lambda: updates(tmp_path) > 55)
    learner.result()
    assert updates(tmp_path) == 56


def test_the_learner_follows_the_tutor_and_outlives_it(server, tmp_path):
    with TutorServer(TutorSettings(mode="fixed", epsilon=0.3), ":memory:", port=0) as tutor_server:
        url = tutor_server.url
        tutor = autoeg.Tutor(url)
        assert tutor.epsilon("slide") == 0.3
    with tutor, acting(server, 300), learning(server, tmp_path, 300, tutor=tutor) as learner:
        learner.result(240)
    progress = records.read_progress(tmp_path)
    assert (progress.epsilon, progress.updates) == (0.3, 200)


def test_a_tutor_that_never_answers_stops_nothing(server, tmp_path):
    tutor = autoeg.Tutor(f"http://127.0.0.1:{free_port()}")
    with tutor, acting(server, 200), learning(server, tmp_path, 200, tutor=tutor) as learner:
        learner.result(240)
    assert (records.read_progress(tmp_path).epsilon, updates(tmp_path)) == (None, 100)


def test_a_learner_outlasts_a_restart_of_replay_and_reports_metrics(tmp_path):
    store, port, http_port = str(tmp_path / "journal"), free_port(), free_port()
    url = f"http://127.0.0.1:{http_port}"
    with ExitStack() as stack:
        with ReplayServer(store, port=port, http_port=0) as server:
            learner = stack.enter_context(learning(server, tmp_path, 200, http_port=http_port))
            with acting(server, 150) as actor:
                actor.result(240)
            eventually(lambda: "autoeg_learner_updates 50.0" in text_of(f"{url}/metrics"))
        eventually(lambda: "cannot reach" in text_of(f"{url}/readyz"))
        with ReplayServer(store, port=port, http_port=0) as server, acting(server, 200):
            learner.result(240)
    assert updates(tmp_path) >= 100


def test_a_learner_whose_table_goes_saves_before_it_ends(server, onlooker, tmp_path):
    with acting(server, 150) as actor, learning(server, tmp_path, None, checkpoint_seconds=1e6) as learner:
        actor.result(240)
        eventually(lambda: updates(tmp_path) == 50)
        onlooker.table("slide").delete()
        with pytest.raises(autoeg.NotFound):
            learner.result(240)
    assert (tmp_path / records.CHECKPOINT).exists()
