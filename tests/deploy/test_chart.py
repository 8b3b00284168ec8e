import json
import re
import ssl
import subprocess
import tomllib
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
import yaml

import autoeg
from autoeg_cli.settings.keys import nest
from tests.deploy.local.chart import CHART, Release, selects, template
from tests.deploy.local.dockerfile import ROOT
from tests.deploy.local.host import Host
from tests.support.certificates import self_signed
from tests.support.commands import TINY


@pytest.fixture(scope="module")
def release():
    return Release({"replay": {"shards": 2}})


def settings_of(release, service, folder):
    return [Host(folder, {}).settings(container) for container in release.containers(service)]


def test_the_chart_lints_and_has_the_packages_version():
    subprocess.run(["helm", "lint", "--strict", CHART], check=True, capture_output=True)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    images = yaml.safe_load((CHART / "values.yaml").read_text())["images"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    assert (images["server"], images["train"]) == (f"autoeg-server:{version}", f"autoeg-train:{version}")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"actors": 4}, "actors"),
        ({"replay": {"shards": 0}}, "shards"),
        ({"learner": {"gpus": 1}}, "learner.image"),
        ({"settings": {"token": "hunter2"}}, "settings.token"),
        ({"redis": {"url": "redis://:hunter2@cache"}}, "redis.passwordSecret"),
        ({"redis": {"url": "redis+sentinel://a:26379/m?sentinel_password=hunter2"}}, "redis.passwordSecret"),
        ({"redis": {"url": "cache:6379"}}, "redis.url is no URL"),
        ({"redis": {"url": "redis://cache?prefix=mine"}}, "each shard its own"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    result = template(values)
    assert result.returncode and cause in result.stderr and "hunter2" not in result.stderr


def test_each_shard_has_its_own_journal_and_grafter(release, tmp_path):
    stores = [each.location for name in ("replay", "tutor") for each in settings_of(release, name, tmp_path)]
    assert len(set(stores)) == 3
    grafters = settings_of(release, "grafter", tmp_path)
    assert [release.routes()[each.replay][0] for each in grafters] == ["demo-replay-0", "demo-replay-1"]
    assert [each.shard for each in grafters] == ["0", "1"]
    assert settings_of(release, "actor", tmp_path)[0].replay.split(",") == [each.replay for each in grafters]


def test_the_tutor_answers_to_the_name_that_its_callers_use(release, tmp_path):
    (tutor,), (learner,) = (settings_of(release, name, tmp_path) for name in ("tutor", "learner"))
    assert tutor.answers_to(urlsplit(learner.tutor_url).hostname)
    assert not tutor.answers_to("rebound.example")


def test_the_network_policies_open_what_each_pod_calls_and_no_more(release):
    labels = {name: labels for name, _, labels in release.pods()}
    services = {container.name: container.service for container in release.containers()}
    called = {
        (container.service, services[release.routes()[address][0]])
        for container in release.containers()
        for address in container.addresses()
    }
    opened = {(services[a], services[b]) for a in labels for b in labels if release.admits(b, labels[a])}
    assert opened == called
    assert not any(release.admits(pod, {}) for pod in labels)
    assert {services[b] for b in labels if release.admits(b, {"autoeg-client": "true"})} == {
        "replay",
        "tutor",
    }


def test_empty_lists_of_peers_open_nothing():
    release = Release({"networkPolicy": {"clients": [], "monitoring": []}})
    assert not any(release.admits(pod, {"autoeg-client": "true"}) for pod, _, _ in release.pods())


def test_settings_arrive_as_they_were_written(tmp_path):
    learner = {"hidden_sizes": [64, 64], "actor_learning_rate": 1e-7, "layer_norm": False}
    settings = {"table": {"capacity": 20_000_000}, "learner": learner, "out": 'a "$(HOME)" $$ b: c'}
    release = Release({"steps": 3_000_000, "task": "my.tasks:Arm-v0", "settings": settings})
    (got,) = settings_of(release, "learner", tmp_path)
    assert (got.steps, got.task, got.table.capacity) == (3_000_000, "my.tasks:Arm-v0", 20_000_000)
    assert got.learner.model_dump(mode="json", include=set(learner)) == learner
    assert str(got.out) == settings["out"]


@pytest.mark.parametrize(
    ("redis", "store"),
    [
        ({"url": "redis://cache:6379/2"}, "redis://cache:6379/2?"),
        ({"url": "rediss://me@cache", "passwordSecret": "mine"}, "rediss://me:p4ss@cache?"),
        (
            {"url": "redis+sentinel://a:26379,b:26379/main?replicas=2", "passwordSecret": "mine"},
            "redis+sentinel://:p4ss@a:26379,b:26379/main?replicas=2&",
        ),
    ],
)
def test_an_outside_redis_replaces_the_charts_own(redis, store, tmp_path):
    release = Release({"redis": redis}, mine={"password": "p4ss"})
    assert settings_of(release, "replay", tmp_path)[0].location == f"{store}prefix=lab.demo-replay-0"
    assert "demo-redis" not in {each["metadata"]["name"] for each in release.objects}


def test_the_learner_can_be_left_out_or_given_a_gpu():
    without = Release({"learner": {"enabled": False}})
    assert "demo-learner" not in {each["metadata"]["name"] for each in without.objects}
    learner = Release({"learner": {"gpus": 1, "image": "cuda:1"}}).of("StatefulSet")["demo-learner"]
    (container,) = learner["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "cuda:1"
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 1, "memory": "4Gi"}


def scrape(release, host, authority):
    """The metrics of each pod that the ServiceMonitor finds, got as it says."""
    (monitor,) = (each["spec"] for each in release.of("ServiceMonitor").values())
    (endpoint,) = monitor["endpoints"]
    credentials = endpoint["authorization"]["credentials"]
    headers = {"authorization": f"Bearer {release.secrets[credentials['name']][credentials['key']]}"}
    pages = {}
    for service in release.of("Service").values():
        port = next((p["port"] for p in service["spec"]["ports"] if p["name"] == endpoint["port"]), None)
        if port and selects(monitor["selector"]["matchLabels"], service["metadata"]["labels"]):
            for pod, _, labels in release.pods():
                if selects(service["spec"]["selector"], labels):
                    url = f"{endpoint['scheme']}://{host.address(pod, port)}{endpoint['path']}"
                    response = httpx.get(url, headers=headers, verify=authority, trust_env=False)
                    pages[pod] = response.raise_for_status().text
    return pages


def test_two_shards_train_over_tls_and_the_finished_pods_stay_healthy(tmp_path):
    settings = nest(TINY | {"tutor.horizon": 1})
    values = {"replay": {"shards": 2}, "steps": 2000, "settings": settings, "tlsSecret": "tls"}
    release = Release(values | {"serviceMonitor": {"enabled": True}})
    token, password = release.secrets["demo-token"]["token"], release.secrets["demo-redis"]["password"]
    with Host(tmp_path, release.routes()) as host:
        cert, key = self_signed(host.volume("tls"))
        key.rename(key.with_name("tls.key"))
        for name in ("tls.crt", "ca.crt"):
            cert.with_name(name).write_bytes(cert.read_bytes())
        authority = ssl.create_default_context(cafile=cert)
        waves = [("redis",), ("replay", "tutor"), ("grafter", "actor", "learner")]
        for wave in waves:
            host.start(release.containers(*wave))
        for container in release.containers("actor", "learner"):
            host.until(lambda name=container.name: "finished, and idle" in host.running[name].output)
        host.until(lambda: all(map(host.healthy, release.containers())))

        written = []
        for replay in release.containers("replay"):
            with autoeg.connect(host.address(replay.name, 7400), token=token, tls_ca=cert) as client:
                table = client.table("Hopper-v5")
                host.until(lambda table=table: table.stats().grafts_made)
                assert table.stats().durable and table.stats().rows_sampled
                # Only the one tutor moves a table to a new horizon.
                host.until(lambda table=table: table.stats().horizon)
                written.append(table.stats().steps_written)
        assert len(written) == 2 and sum(written) >= 2000 and min(written) > 600

        pages = scrape(release, host, authority)
        assert pages.keys() == {each.name for each in release.containers() if each.service != "redis"}
        for metric in re.findall(r"autoeg_replay_\w+", (CHART / "files/alerts.yaml").read_text()):
            assert f'{metric}{{table="Hopper-v5"}}' in pages["demo-replay-0"]
        assert "autoeg_actor_steps" not in pages["demo-actor-0"]
        assert 'autoeg_tutor_epsilon{table="Hopper-v5"}' in pages["demo-tutor-0"]

        processes = [psutil.Process(command.process.pid) for command in host.running.values()]
        seen = str([process.cmdline() for process in processes]) + "".join(pages.values())
        seen += "".join(host.stop(release.containers(*wave)) for wave in reversed(waves))

    folder = tmp_path / "data-demo-learner-0/runs/Hopper-v5"
    progress = json.loads((folder / "progress.json").read_text())
    assert progress["finished"] and progress["updates"] > 300
    seen += "".join(path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file())
    assert token not in seen and password not in seen
