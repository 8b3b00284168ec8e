"""compose.yaml as Compose renders it, and as containers."""

import json
import os
import shutil
import subprocess
from graphlib import TopologicalSorter

from tests.deploy.local.dockerfile import ROOT, Image, image
from tests.deploy.local.host import Container


def render(project, *services, **variables):
    """From a copy in the folder `project`, so that the checkout's own .env plays no part."""
    shutil.copy(ROOT / "compose.yaml", project)
    command = ["docker-compose", "config", "--format", "json", *services]
    output = subprocess.check_output(command, cwd=project, env={"PATH": os.environ["PATH"], **variables})
    return json.loads(output)["services"]


def routes(services):
    ports = {"redis": [6379]} | {
        name: [port["target"] for port in service["ports"]]
        for name, service in services.items()
        if "ports" in service
    }
    return {f"{name}:{port}": (f"{name}-1", port) for name in ports for port in ports[name]}


def waves(services, **scale):
    """The containers, in the groups that `depends_on` lets start together."""
    order = TopologicalSorter({name: service.get("depends_on", {}) for name, service in services.items()})
    order.prepare()
    groups = []
    while ready := order.get_ready():
        groups.append(
            [
                _container(name, number + 1, services[name])
                for name in ready
                for number in range(scale.get(name, 1))
            ]
        )
        order.done(*ready)
    return groups


def _container(name, number, service):
    built = image(service["build"]["target"]) if "build" in service else Image(workdir="/data")
    form, *probe = service["healthcheck"]["test"]
    assert form == "CMD"
    return Container(
        name=f"{name}-{number}",
        service=name,
        command=built.entrypoint + service["command"],
        variables=built.variables | service.get("environment", {}),
        workdir=built.workdir,
        mounts=dict.fromkeys(service.get("tmpfs", []), f"{name}-{number}-tmp")
        | {volume["target"]: volume["source"] for volume in service.get("volumes", [])},
        probes=[probe],
    )
