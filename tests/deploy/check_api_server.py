"""Has a real kube-apiserver on loopback judge the chart. No pod runs. `make check-deploy` runs this."""

import json
import secrets
import subprocess

import pytest
import yaml

from tests.deploy.local.chart import CHART, Release
from tests.support.certificates import self_signed
from tests.support.commands import started
from tests.support.ports import free_port

EVERYTHING = {
    "replay": {"shards": 3, "nodeSelector": {"disk": "fast"}},
    "learner": {
        "gpus": 1,
        "image": "autoeg-cuda:0.1.0",
        "storage": {"class": "fast"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
    },
    "images": {"pullSecrets": ["registry"]},
    "steps": 1_000_000,
    "settings": {"seed": 1, "learner": {"hidden_sizes": [256, 256]}},
    "tlsSecret": "tls",
    "allowedHosts": ["replay.example.org"],
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
}
SERVERS_ONLY = {
    "learner": {"enabled": False},
    "actor": {"replicas": 0},
    "tokenSecret": "mine",
    "redis": {"url": "redis://cache:6379", "passwordSecret": "cache"},
    "networkPolicy": {"enabled": False},
}


class Cluster:
    def __init__(self, config):
        self._config = config

    def attempt(self, program, *arguments, given=None):
        command = [program, "--kubeconfig", self._config, "--namespace", "lab", *arguments]
        return subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)

    def run(self, *command, given=None):
        result = self.attempt(*command, given=given)
        assert result.returncode == 0 and "warning" not in result.stderr.lower(), result.stderr
        return result.stdout

    def judge(self, objects):
        flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
        return self.attempt(
            "kubectl", "create", *flags, given={"apiVersion": "v1", "kind": "List", "items": objects}
        )


def open_definition(kind):
    """Stands in for one of the Prometheus Operator's kinds, and takes any `spec`."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, token, port = tmp_path_factory.mktemp("cluster"), secrets.token_hex(16), free_port()
    cert, key = self_signed(folder)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(cert)}
    config = {
        "clusters": [{"name": "local", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        "current-context": "local",
    }
    (folder / "config").touch(0o600)
    (folder / "config").write_text(yaml.safe_dump(config))
    clients = f"http://127.0.0.1:{free_port()}"
    etcd = (
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    )
    api = (
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        f"--tls-cert-file={cert}",
        f"--tls-private-key-file={key}",
        "--endpoint-reconciler-type=none",
        "--token-auth-file=tokens.csv",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    )
    with (
        started(*etcd, program=["etcd"], cwd=folder),
        started(*api, program=["kube-apiserver"], cwd=folder) as running,
    ):
        cluster = Cluster(folder / "config")
        running.until(lambda: cluster.attempt("kubectl", "get", "--raw=/readyz").returncode == 0)
        cluster.run("kubectl", "create", "namespace", "lab")
        levels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        cluster.run("kubectl", "label", "namespace", "lab", *levels)
        cluster.run("kubectl", "create", "serviceaccount", "default")
        for kind in ("ServiceMonitor", "PrometheusRule"):
            cluster.run("kubectl", "create", "--filename=-", given=open_definition(kind))
        cluster.run("kubectl", "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        yield cluster


def pod_of(workload):
    """As its controller would make it. A pod is held to the level, where a workload only draws a warning."""
    template, claims = workload["spec"]["template"], workload["spec"].get("volumeClaimTemplates", [])
    volumes = [{**claim["metadata"], "persistentVolumeClaim": {"claimName": "data"}} for claim in claims]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | {"name": workload["metadata"]["name"]},
        "spec": template["spec"] | {"volumes": template["spec"].get("volumes", []) + volumes},
    }


@pytest.mark.parametrize("values", [{}, EVERYTHING, SERVERS_ONLY], ids=["defaults", "everything", "servers"])
def test_the_chart_and_its_pods_pass_the_restricted_level_without_a_warning(cluster, values):
    release = Release(values)
    objects = release.objects + [pod_of(each) for each in release.of("StatefulSet", "Deployment").values()]
    result = cluster.judge(objects)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("created") == len(objects)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"securityContext": {}}, "PodSecurity"), ({"readinesProbe": {}}, "unknown field")],
)
def test_the_server_refuses_a_spoilt_chart(cluster, change, complaint):
    actor = Release({}).of("Deployment")["demo-actor"]
    actor["spec"]["template"]["spec"]["containers"][0] |= change
    result = cluster.judge([actor])
    assert result.returncode and complaint in result.stderr


def test_an_upgrade_keeps_the_token_and_the_password_and_a_second_release_gets_its_own(cluster):
    def secrets_of(name):
        found = cluster.run("kubectl", "get", "secrets", f"{name}-token", f"{name}-redis", "--output=json")
        return {value for secret in json.loads(found)["items"] for value in secret["data"].values()}

    cluster.run("helm", "install", "first", CHART)
    installed = secrets_of("first")
    grown = {"replay": {"shards": 2}, "actor": {"replicas": 50}, "task": "Ant-v5", "tlsSecret": "tls"}
    cluster.run("helm", "upgrade", "first", CHART, "--values=-", given=grown)
    assert secrets_of("first") == installed
    assert (
        cluster.run("kubectl", "get", "statefulset/first-grafter", "--output=jsonpath={.spec.replicas}")
        == "2"
    )
    cluster.run("helm", "install", "second", CHART)
    assert len(installed | secrets_of("second")) == 4
