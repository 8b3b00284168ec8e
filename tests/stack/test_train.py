"""`autoeg train` with every service as a process."""

import json
import os
import signal

import httpx
import pytest
import redis

import autoeg
from tests.support.commands import TINY_FLAGS, episodes_of, is_ready, run, started, survivors

ENDLESS = 10**8


def training(folder, steps, *flags, **variables):
    return started(
        "train", "Pendulum-v1", "--out", folder, "--steps", steps, *TINY_FLAGS, *flags, **variables
    )


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def addresses_of(folder):
    return json.loads((folder / "run.json").read_text())["addresses"]


def rows_in_table(folder, **options):
    with autoeg.connect(addresses_of(folder)["replay"], **options) as client:
        episodes = client.table("Pendulum-v1").episodes(data=False)
        return [(each.number, each.end_step, each.total_reward) for each in episodes]


def rows_in_file(folder):
    return [(int(row["episode"]), int(row["step"]), float(row["return"])) for row in episodes_of(folder)]


@pytest.fixture
def redis_with_password(redis_url):
    admin = redis.Redis.from_url(redis_url.partition("?")[0])
    admin.execute_command("ACL SETUSER trainer on >hunter2 ~* +@all")
    yield redis_url.replace("://", "://trainer:hunter2@")
    admin.execute_command("ACL DELUSER trainer")


def test_two_runs_share_one_redis_and_leak_no_secret(tmp_path, redis_with_password):
    secrets = {"AUTOEG_STORE": redis_with_password, "AUTOEG_TOKEN": "open-sesame"}
    with (
        training(tmp_path / "a", 3000, "--actors=2", **secrets) as first,
        training(tmp_path / "b", 1000, "--recipe=td3", **secrets) as second,
    ):
        tables = f"{first.address('dashboard')}/v1/tables"
        assert httpx.get(tables, trust_env=False, timeout=60).status_code == 401
        assert httpx.get(tables, auth=("", "open-sesame"), trust_env=False, timeout=60).status_code == 200
        children = first.descendants()
        visible = str([(child.cmdline(), child.environ()) for child in children])
        visible += first.wait() + second.wait()

    grafted, plain = summary_of(tmp_path / "a"), summary_of(tmp_path / "b")
    assert 3000 <= grafted["steps"] < 3200 and grafted["grafts"] > 0 and grafted["epsilon"] > 0
    assert grafted["updates"] == pytest.approx((grafted["steps"] - 400) / 4, abs=2)
    assert (plain["steps"], plain["episodes"], plain["updates"], plain["grafts"]) == (1000, 5, 150, 0)
    assert len(children) >= 6 and survivors(children) == []
    assert not (tmp_path / "a" / "journal").exists()
    visible += "".join(path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file())
    assert "hunter2" not in visible and "open-sesame" not in visible


def test_a_run_resumes_after_kill_and_after_ctrl_c(tmp_path):
    with training(tmp_path, ENDLESS) as command:
        command.until(
            lambda: len(episodes_of(tmp_path)) > 4 and (tmp_path / "checkpoint.safetensors").exists()
        )
        assert ": running" in run("status", tmp_path)
        children = command.descendants()
        command.process.kill()
        assert survivors(children) == []
    before_kill = rows_in_file(tmp_path)
    assert ": stopped" in run("status", tmp_path)

    with training(tmp_path, ENDLESS) as command:
        command.until(lambda: len(episodes_of(tmp_path)) > len(before_kill) + 4)
        in_table = rows_in_table(tmp_path)
        children = command.descendants()
        os.killpg(command.process.pid, signal.SIGINT)
        output = command.wait(130)
        assert survivors(children, seconds=5) == []
    assert "Resuming" in output and f"--out {tmp_path}" in output and "Traceback" not in output
    assert (tmp_path / "learning-curve.png").exists() and not (tmp_path / "summary.json").exists()

    budget = rows_in_file(tmp_path)[-1][1] + 1000
    with training(tmp_path, budget) as command:
        command.wait()
    rows = rows_in_file(tmp_path)
    assert rows[: len(before_kill)] == before_kill and rows[: len(in_table)] == in_table
    assert [number for number, _, _ in rows] == list(range(1, len(rows) + 1))
    assert [step for _, step, _ in rows] == sorted({step for _, step, _ in rows})
    assert summary_of(tmp_path)["steps"] == budget


def test_a_dead_tutor_is_restarted_and_a_dead_replay_is_named(tmp_path):
    with training(tmp_path, ENDLESS) as command:
        command.until(lambda: len(episodes_of(tmp_path)) > 3)
        command.child("tutor").kill()
        command.until(lambda: "Restarting the tutor: tutor was killed by SIGKILL" in command.output)
        seen = len(episodes_of(tmp_path))
        command.until(
            lambda: len(episodes_of(tmp_path)) > seen + 3 and is_ready(addresses_of(tmp_path)["tutor"])
        )
        children = command.descendants()
        command.child("replay").kill()
        assert command.wait(1).splitlines()[-1].startswith("autoeg: replay was killed by SIGKILL")
        assert survivors(children) == []


def test_a_task_that_fails_in_an_actor_gives_its_reason(tmp_path):
    (tmp_path / "wobbly.py").write_text(
        "import gymnasium\n"
        "from gymnasium.envs.classic_control import PendulumEnv\n"
        "class Wobbly(PendulumEnv):\n"
        "    def step(self, action):\n"
        "        print('chatter')\n"
        "        raise RuntimeError('the arm fell off')\n"
        "gymnasium.register('Wobbly-v0', Wobbly, max_episode_steps=10)\n"
    )
    output = run(
        "train", "wobbly:Wobbly-v0", "--recipe=td3", "--out=run", status=1, cwd=tmp_path, PYTHONPATH=tmp_path
    )
    assert "autoeg: actor 1 failed: RuntimeError: the arm fell off" in output and "Traceback" not in output
    assert "Traceback" in (tmp_path / "run" / "logs" / "actor-1.log").read_text()
