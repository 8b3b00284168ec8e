import json
import re

import httpx
import pytest

import autoeg
from autoeg_cli.settings.sources import variable_for
from tests.deploy.local import compose
from tests.deploy.local.dockerfile import ROOT, image
from tests.deploy.local.host import Host
from tests.support.commands import TINY


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return compose.render(tmp_path_factory.mktemp("project"))


def test_ports_are_published_on_loopback_alone_and_redis_not_at_all(services):
    published = {
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {
        ("replay", "127.0.0.1", "7400"),
        ("replay", "127.0.0.1", "7401"),
        ("tutor", "127.0.0.1", "7402"),
    }
    beside_redis = {name for name, service in services.items() if "journal" in service["networks"]}
    assert beside_redis == {"redis", "replay", "tutor"}


def test_each_service_shares_a_network_with_all_that_it_calls(services):
    for wave in compose.waves(services):
        for container in wave:
            for address in container.addresses():
                callee = services[address.partition(":")[0]]
                assert callee["networks"].keys() & services[container.service]["networks"].keys()


def test_nothing_runs_as_root_and_only_training_gets_the_large_image(services):
    builds = {name: service["build"] for name, service in services.items() if "build" in service}
    assert {name for name in builds if builds[name]["target"] == "train"} == {"actor", "learner"}
    for build in builds.values():
        assert (ROOT / build["dockerfile"]).is_file()
        assert int(image(build["target"]).user) > 0
    assert services["redis"]["user"] == "redis"


def test_one_variable_changes_the_task(tmp_path):
    services = compose.render(tmp_path, AUTOEG_TASK="Walker2d-v5")
    assert {services[name]["environment"]["AUTOEG_TASK"] for name in ("actor", "learner")} == {"Walker2d-v5"}


def test_the_documented_command_starts_only_the_servers(tmp_path):
    named = re.search(r"docker compose up (replay[a-z ]*[a-z])", (ROOT / "docs/deployment.md").read_text())
    assert compose.render(tmp_path, *named[1].split()).keys() == {"redis", "replay", "grafter", "tutor"}


def steps_taken(host, actor):
    metrics = httpx.get(f"http://{host.address(actor.name, 7403)}/metrics", trust_env=False).text
    return float(re.search(r'autoeg_actor_steps_total{table="Hopper-v5"} (\S+)', metrics)[1])


def test_four_actors_train_hopper_then_down_and_up_resumes_and_finishes(tmp_path):
    (tmp_path / ".env").write_text("".join(f"{variable_for(key)}={value}\n" for key, value in TINY.items()))
    services = compose.render(tmp_path)
    progress = tmp_path / "runs/runs/Hopper-v5/progress.json"
    with Host(tmp_path, compose.routes(services)) as host:
        waves = compose.waves(services, actor=4)
        for wave in waves:
            host.start(wave)
        actors = [container for container in waves[-1] if container.service == "actor"]
        with autoeg.connect(host.address("replay-1", 7400)) as client:
            host.until(client.tables)
            table = client.table("Hopper-v5")
            host.until(lambda: table.stats().grafts_made and table.stats().policy_version > 5)
            assert len(actors) == 4
            host.until(lambda: all(steps_taken(host, actor) > 100 for actor in actors))
            dashboard = httpx.get(f"http://{host.address('replay-1', 7401)}", trust_env=False)
            assert "doctype" in dashboard.text
            host.stop(waves[-1])
            starts = [episode.observations[0].tobytes() for episode in table.episodes()]
            before = table.stats()
        assert len(set(starts)) == len(starts) > 4
        assert before.durable
        for wave in reversed(waves[:-1]):
            host.stop(wave)
        stopped = json.loads(progress.read_text())
        assert stopped["updates"] > 0 and not stopped["finished"]

        budget = before.steps_written + 400
        waves = compose.waves(compose.render(tmp_path, AUTOEG_STEPS=str(budget)))
        for wave in waves[:-1]:
            host.start(wave)
        with autoeg.connect(host.address("replay-1", 7400)) as client:
            table = client.table("Hopper-v5")
            assert table.stats().steps_written == before.steps_written
            host.launch(waves[-1])
            for name in ("actor-1", "learner-1"):
                assert "Traceback" not in host.running.pop(name).wait(0)
            after = table.stats()
        assert (after.table_id, after.steps_written) == (before.table_id, budget)
        finished = json.loads(progress.read_text())
        assert finished["finished"] and finished["updates"] > stopped["updates"]
        host.until(
            lambda: all(host.healthy(each) for wave in waves for each in wave if each.name in host.running)
        )
