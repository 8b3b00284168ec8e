"""What a user can get wrong ends in one line, with nothing left behind."""

import socket
import sys
import tomllib

import pytest

import autoeg
from tests.support.commands import run
from tests.support.pages import ROOT
from tests.support.ports import free_port
from tests.support.walks import SPACES


def fault(*arguments, **options):
    output = run(*arguments, status=1, **options)
    assert output.startswith("autoeg: ") and output.count("\n") == 1, output
    return output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "Pendulm-v1"], 'Did you mean "Pendulum-v1"?'),
        (["train", "CartPole-v1"], "Discrete"),
        (["train"], "name a task"),
        (["train", "Pendulum-v1", "--set", "learner.gama=1"], "Did you mean learner.gamma?"),
        (["train", "Pendulum-v1", "--config", "absent.toml"], "absent.toml: No such file"),
        (["train", "Pendulum-v1", "--lockstep", "--actors", "2"], "one actor"),
        (["replay", "--host", "0.0.0.0"], "AUTOEG_TOKEN"),
        (["train", "--out", "absent"], "name a task"),
        (["train", "Pendulum-v1", "--steps", "50k"], "steps = '50k'"),
        (["eval", "."], "not a run folder"),
        (["status", "--replay", "localhost"], "write HOST:PORT"),
    ],
)
def test_a_wrong_command(tmp_path, arguments, message):
    assert message in fault(*arguments, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", [["train", "Pendulum-v1"], ["replay"]])
def test_an_unreachable_redis_is_named_without_its_password(tmp_path, command):
    port = free_port()
    line = fault(*command, "--store", f"redis://:hunter2@127.0.0.1:{port}", cwd=tmp_path)
    assert f"cannot reach Redis at redis://127.0.0.1:{port}" in line
    assert "hunter2" not in line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flag", ["--port", "--tutor-port"])
def test_a_busy_port(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ports = {"--port": 0, "--http-port": 0, "--tutor-port": 0, flag: port}
        assert str(port) in fault(
            "serve", *(f"{name}={value}" for name, value in ports.items()), cwd=tmp_path
        )


def test_status_with_no_replay():
    address = f"127.0.0.1:{free_port()}"
    assert f"{address}: connection refused. Is `autoeg serve` running" in fault("status", "--replay", address)


def test_a_mistyped_table_brings_up_those_that_exist(server, tmp_path):
    with autoeg.connect(server.address) as client:
        client.table("walks", **SPACES)
    assert "Replay has walks." in fault(
        "export", tmp_path / "a.npz", "--table=wlaks", "--replay", server.address
    )


@pytest.mark.parametrize(
    ("task", "advice"),
    [
        ("mine:Mine-v0", "put PYTHONPATH=. before"),
        ("mine.py:Mine-v0", "not its file"),
        ("Zzz-v0", "MODULE:Name-v0"),
    ],
)
def test_a_task_of_ones_own_that_is_named_wrongly(tmp_path, task, advice):
    (tmp_path / "mine.py").touch()
    assert advice in fault("train", task, cwd=tmp_path, PYTHONPATH="")


def test_eval_asks_for_the_task_of_a_lone_learners_folder(tmp_path):
    (tmp_path / "policy.safetensors").touch()
    assert "give --task" in fault("eval", tmp_path)


@pytest.mark.parametrize("command", ["train", "learner"])
def test_a_command_that_needs_the_train_extra_says_so(tmp_path, command):
    without_torch = "import sys; sys.modules['torch'] = None; from autoeg_cli.main import main; main()"
    assert "[train]" in fault(
        command, "Pendulum-v1", program=(sys.executable, "-c", without_torch), cwd=tmp_path
    )


def test_help_loads_no_heavy_library():
    output = run("--help", program=(sys.executable, "-X", "importtime", "-m", "autoeg_cli"))
    loaded = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "typer" in loaded and "Commands:" in output
    assert not loaded & {"numpy", "pydantic", "grpc", "fastapi", "torch", "gymnasium"}


def test_version_is_that_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert run("--version") == f"autoeg {project['version']}\n"
