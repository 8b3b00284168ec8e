"""The chart as Helm renders it, and as containers."""

import base64
import json
import re
import subprocess

import yaml

from tests.deploy.local.dockerfile import ROOT, Image, image
from tests.deploy.local.host import Container

CHART = ROOT / "deploy/chart"
_IMAGES = {"autoeg-server": image("server"), "autoeg-train": image("train"), "redis": Image(workdir="/data")}


def template(values):
    command = ["helm", "template", "demo", CHART, "--namespace", "lab", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


class Release:
    """`secrets` are those that the user made, each a dict of text."""

    def __init__(self, values, **secrets):
        result = template(values)
        assert result.returncode == 0, result.stderr
        self.objects = list(filter(None, yaml.safe_load_all(result.stdout)))
        self.secrets = secrets | {
            name: {key: base64.b64decode(data).decode() for key, data in secret["data"].items()}
            for name, secret in self.of("Secret").items()
        }

    def of(self, *kinds):
        return {each["metadata"]["name"]: each for each in self.objects if each["kind"] in kinds}

    def pods(self):
        """Each pod's name, its workload and its labels."""
        for name, workload in self.of("StatefulSet", "Deployment").items():
            for index in range(workload["spec"]["replicas"]):
                labels = workload["spec"]["template"]["metadata"]["labels"]
                if workload["kind"] == "StatefulSet":
                    labels = labels | {"apps.kubernetes.io/pod-index": str(index)}
                yield f"{name}-{index}", workload, labels

    def containers(self, *services):
        every = [self._container(*pod) for pod in self.pods()]
        return [container for container in every if not services or container.service in services]

    def routes(self):
        """What the cluster's DNS and Services would do."""
        routes = {}
        for name, service in self.of("Service").items():
            host, spec = f"{name}.{service['metadata']['namespace']}.svc", service["spec"]
            for pod, workload, labels in self.pods():
                if selects(spec["selector"], labels):
                    named = _named_ports(workload)
                    for port in spec["ports"]:
                        routes[f"{host}:{port['port']}"] = pod, named[port["targetPort"]]
                    if spec.get("clusterIP") == "None" and workload["spec"].get("serviceName") == name:
                        routes |= {f"{pod}.{host}:{port}": (pod, port) for port in named.values()}
        return routes

    def admits(self, pod, caller_labels):
        """Whether the network policies open a pod to one of its own namespace with these labels."""
        labels = next(labels for name, _, labels in self.pods() if name == pod)
        policies = [
            policy["spec"]
            for policy in self.of("NetworkPolicy").values()
            if selects(policy["spec"]["podSelector"]["matchLabels"], labels)
        ]
        rules = [rule for policy in policies for rule in policy.get("ingress", [])]
        return not policies or any(
            not rule["from"]
            or any(
                "podSelector" in peer and selects(peer["podSelector"]["matchLabels"], caller_labels)
                for peer in rule["from"]
            )
            for rule in rules
        )

    def _container(self, pod, workload, labels):
        template = workload["spec"]["template"]["spec"]
        (spec,) = template["containers"]
        built = _IMAGES[spec["image"].partition(":")[0]]
        variables = {}
        for variable in spec["env"]:
            variables[variable["name"]] = self._value(variable, variables, labels)
        command = spec.get("command", built.entrypoint) + spec["args"]
        shared = {v["name"]: v["secret"]["secretName"] for v in template.get("volumes", []) if "secret" in v}
        return Container(
            name=pod,
            service=spec["name"],
            command=[_expand(word, variables) for word in command],
            variables=built.variables | variables,
            workdir=built.workdir,
            mounts={
                m["mountPath"]: shared.get(m["name"], f"{m['name']}-{pod}") for m in spec["volumeMounts"]
            },
            probes=[_probe(spec[key], _named_ports(workload)) for key in spec if key.endswith("Probe")],
        )

    def _value(self, variable, earlier, labels):
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.secrets[name][key]
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                return labels[re.fullmatch(r"metadata\.labels\['(.+)']", path)[1]]
        return _expand(variable["value"], earlier)


def selects(selector, labels):
    return selector.items() <= labels.items()


def _expand(text, variables):
    """As the kubelet does: $(NAME) is an earlier variable, and $$ is a $."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables[found[1]] if found[1] else "$", text)


def _named_ports(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return {port["name"]: port["containerPort"] for port in container["ports"]}


def _probe(probe, ports):
    match probe:
        case {"httpGet": {"scheme": scheme, "port": port, "path": path}}:
            return scheme.lower(), ports[port], path
        case {"tcpSocket": {"port": port}}:
            return ports[port]
    return probe["exec"]["command"]
