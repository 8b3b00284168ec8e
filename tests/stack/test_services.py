"""The services under their own commands, as containers run them."""

import json
import re
import ssl
from contextlib import ExitStack

import numpy as np
from gymnasium.spaces import Box

import autoeg
from tests.support.certificates import self_signed
from tests.support.commands import TINY, is_ready, run, started, survivors
from tests.support.ports import free_port


def test_five_services_set_up_by_variables_alone_train_and_stop_on_sigterm(tmp_path, redis_url):
    variables = {f"AUTOEG_{key.upper().replace('.', '__')}": value for key, value in TINY.items()}
    variables |= {"AUTOEG_TASK": "Pendulum-v1", "AUTOEG_STORE": redis_url, "AUTOEG_OUT": tmp_path}
    with ExitStack() as stack:
        replay = stack.enter_context(started("replay", AUTOEG_PORT=0, AUTOEG_HTTP_PORT=0, **variables))
        tutor = stack.enter_context(started("tutor", AUTOEG_TUTOR_PORT=0, **variables))
        variables |= {"AUTOEG_REPLAY": replay.address("replay"), "AUTOEG_TUTOR_URL": tutor.address("tutor")}
        ports = {name: free_port() for name in ("actor", "learner", "grafter")}
        workers = [
            stack.enter_context(started(name, AUTOEG_HEALTH_PORT=port, **variables))
            for name, port in ports.items()
        ]
        for worker, port in zip(workers, ports.values(), strict=True):
            worker.until(lambda port=port: is_ready(f"http://127.0.0.1:{port}"))
        with autoeg.connect(replay.address("replay")) as client:
            table = client.table("Pendulum-v1")
            replay.until(lambda: table.stats().grafts_made and table.stats().policy_version > 5)
        for service in (*workers, tutor, replay):
            service.process.terminate()
            assert "Traceback" not in service.wait(0)
    assert json.loads((tmp_path / "progress.json").read_text())["updates"] > 0
    assert (tmp_path / "checkpoint.safetensors").exists()


def test_serve_grafts_an_outside_writers_episodes_over_tls(tmp_path):
    cert, key = self_signed(tmp_path)
    flags = ("--port=0", "--http-port=0", "--tutor-port=0", "--tls-cert", cert, "--tls-key", key)
    with started("serve", *flags, cwd=tmp_path, AUTOEG_TOKEN="open-sesame") as serve:
        address = serve.address("replay")
        assert is_ready(serve.address("dashboard"), verify=ssl.create_default_context(cafile=cert))
        with autoeg.connect(address, token="open-sesame", tls_ca=cert) as client:
            table = client.table("mine", observation_space=Box(-9, 9, (2,)), action_space=Box(-1, 1, (1,)))
            for episode in range(3):
                table.add_episode(np.full((11, 2), episode, "f4"), np.zeros((10, 1), "f4"), np.ones(10))
            serve.until(lambda: table.stats().graft_cursor == 3)
        status = run("status", "--replay", address, "--tls-ca", cert, AUTOEG_TOKEN="open-sesame")
        assert re.search(r"mine +30 +3 ", status)
        assert "token" in run("status", "--replay", address, "--tls-ca", cert, status=1)
        children = serve.descendants()
        serve.process.terminate()
        assert "open-sesame" not in serve.wait(0)
        assert len(children) == 3 and survivors(children, seconds=0) == []
