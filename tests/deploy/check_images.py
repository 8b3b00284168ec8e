"""Runs the Dockerfile's install steps without a container engine, and trains with what they install.

`make check-deploy` runs this. Each stage gets an empty folder for its root, this Python for the base image's,
and only the files that it copies. TORCH_INDEX in the environment replaces that build argument.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import httpx
import pytest

from tests.deploy.local import compose
from tests.deploy.local.dockerfile import ROOT, assignments, instructions
from tests.deploy.local.host import Host

pytestmark = pytest.mark.timeout(1800)
PREFIX = "/opt/autoeg"


def ignored(path):
    """By .dockerignore, in which the last line that matches a path or one of its folders decides."""
    lines = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    names = [str(each) for each in (path, *path.parents[:-1])]
    matching = [line for line in lines if any(fnmatch(name, line.removeprefix("!")) for name in names)]
    return bool(matching) and not matching[-1].startswith("!")


def copy(source, destination):
    files = [path for path in (ROOT / source, *(ROOT / source).rglob("*")) if path.is_file()]
    files = [path for path in files if not ignored(path.relative_to(ROOT))]
    assert files, f"{source} is missing from the build context"
    for path in files:
        target = destination / (path.relative_to(ROOT / source) if path != ROOT / source else path.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def build(target, root):
    """Returns the folder of the target's programs. The sources are gone by then, as in the image."""
    (taken,) = (text for keyword, text in instructions(target) if keyword == "COPY")
    stage, *paths = taken.removeprefix("--from=").split()
    assert paths == [PREFIX, PREFIX]
    (root / "base").mkdir(parents=True)
    (root / "base/python").symlink_to(Path(sys.executable).resolve())
    # pip's own settings stay, so that it uses this machine's package index.
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL"))
    }
    variables["PATH"], workdir = f"{root}/base:/usr/bin:/bin", root
    for keyword, text in instructions(stage):
        text = text.replace(PREFIX, f"{root}{PREFIX}")
        match keyword:
            case "ARG":
                variables = assignments(text) | variables
            case "ENV":
                variables |= assignments(text.replace("$PATH", variables["PATH"]))
            case "WORKDIR":
                workdir = root / text.lstrip("/")
            case "COPY":
                *sources, destination = shlex.split(text)
                for source in sources:
                    copy(source, workdir / destination)
            case "RUN":
                subprocess.run(["sh", "-c", text], cwd=workdir, env=variables, check=True)
            case _:
                raise AssertionError(f"this check does not know {keyword}")
    shutil.rmtree(workdir)
    return Path(f"{root}{PREFIX}/bin")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    yield {target: build(target, folder / target) for target in ("server", "train")}
    shutil.rmtree(folder)


def packages(programs):
    listing = subprocess.check_output([programs / "pip", "list", "--format=json"])
    return {package["name"].lower() for package in json.loads(listing)}


def test_the_server_has_no_torch_or_mujoco_and_training_has_no_cuda(programs):
    server, train = packages(programs["server"]), packages(programs["train"])
    assert "autoeg" in server and not {"torch", "mujoco"} & server
    assert {"torch", "mujoco"} <= train and not any(name.startswith("nvidia") for name in train)


def test_compose_trains_to_the_end_on_those_installs_and_a_second_up_ends_too(programs, tmp_path):
    services = compose.render(tmp_path, AUTOEG_STEPS="3000")

    def installed(container):
        target = services[container.service].get("build", {}).get("target")
        return replace(container, programs=programs[target]) if target else container

    *servers, workers = ([installed(container) for container in wave] for wave in compose.waves(services))
    finishing = [container for container in workers if container.service != "grafter"]
    with Host(tmp_path, compose.routes(services)) as host:
        for wave in (*servers, [container for container in workers if container not in finishing]):
            host.start(wave)
        for _ in range(2):
            host.launch(finishing)
            for container in finishing:
                assert "Traceback" not in host.running.pop(container.name).wait(0)
        with httpx.Client(base_url=f"http://{host.address('replay-1', 7401)}", trust_env=False) as http:
            assert "AutoEG" in http.get("/").text
            assert http.get("/v1/tables/Hopper-v5").json()["steps_written"] == 3000
            host.until(lambda: http.get("/v1/tables/Hopper-v5").json()["grafts_made"])
    progress = json.loads((tmp_path / "runs/runs/Hopper-v5/progress.json").read_text())
    assert progress["finished"] and progress["updates"] == 2000
