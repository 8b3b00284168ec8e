import math
import subprocess
import sys

import httpx
import numpy as np
import pytest

import autoeg
from autoeg_actor import service
from autoeg_actor.settings import ActorSettings
from tests.support.ports import free_port
from tests.support.running import eventually, running
from tests.support.slide import SLIDE, constant_policy, slide_table


@pytest.fixture
def table(server):
    with autoeg.connect(server.address) as client:
        yield slide_table(client)


def acting(server, steps, http_port=None, **settings):
    arguments = {"task": SLIDE, "table_settings": {}, "steps": steps, "http_port": http_port}
    return running(service.run, ActorSettings(**settings), server, **arguments)


def test_one_actor_meets_the_budget_exactly_and_a_restart_repeats_nothing(server, table):
    for budget in (300, 600, 600):
        with acting(server, budget) as actor:
            actor.result(120)
        assert table.stats().steps_written == budget
    assert len({episode.observations[0, 0] for episode in table.episodes()}) == 60


def test_identical_replicas_write_different_steps_and_share_the_budget(server, table):
    with acting(server, 2000, warmup_steps=5000) as first, acting(server, 2000, warmup_steps=5000) as second:
        first.result(120), second.result(120)
    assert 2000 <= table.stats().steps_written <= 2100
    episodes = list(table.episodes())
    assert len({episode.observations[0, 0] for episode in episodes}) == len(episodes)
    assert len({episode.actions[0, 0] for episode in episodes}) > 0.95 * len(episodes)


def test_an_actor_waits_for_each_policy_and_says_so(server, table):
    port = free_port()

    def waits_at(step, reason):
        eventually(lambda: table.stats().steps_written >= step)
        eventually(lambda: reason in httpx.get(f"http://127.0.0.1:{port}/readyz").text)
        assert table.stats().steps_written == step

    with acting(server, None, port, warmup_steps=50, max_policy_lag=100, noise_scale=0) as actor:
        waits_at(50, "first policy")
        table.publish_policy(constant_policy(0.5).to_bytes())
        waits_at(150, "100 steps old")
        table.publish_policy(constant_policy(-0.5).to_bytes())
        waits_at(250, "100 steps old")
        assert (
            'autoeg_actor_steps_total{table="slide"} 250'
            in httpx.get(f"http://127.0.0.1:{port}/metrics").text
        )
    actor.result()

    actions = np.concatenate([episode.actions for episode in table.episodes()])
    assert actions[:50].std() > 0.5
    assert actions[50:150] == pytest.approx(13)
    assert actions[150:] == pytest.approx(11)
    assert [episode.policy_version for episode in table.episodes()][5:] == [1] * 10 + [2] * 10


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"junk", "not a whole safetensors file"), (constant_policy(0, inputs=4).to_bytes(), "reads 4 numbers")],
    ids=["junk", "another task"],
)
def test_an_unusable_policy_ends_the_actor_with_its_cause(server, table, data, cause):
    table.publish_policy(data)
    with acting(server, None, warmup_steps=0) as actor, pytest.raises(autoeg.InvalidInput, match=cause):
        actor.result(120)
    assert table.stats().steps_written == 0


def test_the_actor_and_evaluation_need_no_torch():
    code = "import sys; sys.modules['torch'] = None; import autoeg_actor.service, autoeg_learner.evaluation"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_fast_actor_seldom_asks_for_counts_yet_flushes_every_100_steps(server, table, monkeypatch):
    monkeypatch.setattr("autoeg_actor.pace.LOOK_SECONDS", math.inf)
    call, looks, sizes = server.service.call, [], []

    def counted(method, request):
        if method == "GetStats":
            looks.append(request)
        elif method == "Write":
            sizes.append(sum(chunk.length for chunk in request.chunks))
        return call(method, request)

    monkeypatch.setattr(server.service, "call", counted)
    with acting(server, 20_000, warmup_steps=10**6) as actor:
        actor.result(120)
    assert (sum(sizes), max(sizes)) == (20_000, 100)
    assert len(looks) < 100
