"""What docs/security.md promises, tried on real services as their users reach them."""

import ast
import pickle
import re
import ssl
import traceback
from contextlib import suppress

import grpc
import httpx
import numpy as np
import psutil
import pytest
from gymnasium.spaces import Box

import autoeg
from autoeg.client.transport import SERVICE
from autoeg.policy import Policy
from tests.deploy.local.dockerfile import ROOT
from tests.support.certificates import self_signed
from tests.support.commands import run, started
from tests.support.redis_server import RedisServer

TOKEN, PASSWORD = "open-sesame", "hun/ter#2@?"
FREE_PORTS = ("--port=0", "--http-port=0", "--tutor-port=0")


def listening(command):
    return {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in [psutil.Process(command.process.pid), *command.descendants()]
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


def check_grpc(address, cert):
    for token in (None, "open-sesamf"):
        with autoeg.connect(address, token=token, tls_ca=cert) as client, pytest.raises(autoeg.Unauthorized):
            client.tables()
    with autoeg.connect(address, token=TOKEN, timeout=0.5) as plain, pytest.raises(autoeg.Unavailable):
        plain.tables()
    methods = [f"/{SERVICE.full_name}/{method.name}" for method in SERVICE.methods]
    with grpc.secure_channel(address, grpc.ssl_channel_credentials(cert.read_bytes())) as channel:
        for method in [*methods, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"]:
            with pytest.raises(grpc.RpcError) as refused:
                list(channel.stream_stream(method)(iter([b""]), timeout=60))
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED, method


def check_http(url, cert, *pages):
    """Returns the text of all that it was shown."""
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{url.replace('https', 'http')}/healthz", trust_env=False)
    authority, shown = ssl.create_default_context(cafile=cert), ""
    with httpx.Client(base_url=url, verify=authority, trust_env=False, timeout=60) as http:
        bearer = {"authorization": f"Bearer {TOKEN}"}
        described = http.get("/openapi.json", headers=bearer).json()["paths"]
        routes = [(method, re.sub(r"{\w+}", "1", path)) for path in described for method in described[path]]
        routes = [route for route in routes if route[1] not in ("/healthz", "/readyz")]
        assert len(routes) > 3
        for method, path in routes + [("get", page) for page in pages]:
            for headers, status in (
                ({}, 401),
                ({"authorization": "Bearer open-sesamf"}, 401),
                (bearer | {"host": "rebound.example"}, 403),
                (bearer | {"origin": "https://page.example"}, 403),
            ):
                response = http.request(method, path, headers=headers)
                assert response.status_code == status, (method, path, headers)
                shown += response.text
        for page in (*pages, "/metrics", "/docs", "/openapi.json"):
            shown += http.get(page, auth=("anyone", TOKEN)).raise_for_status().text
    return shown


def test_a_token_and_tls_guard_every_route_and_no_secret_shows_even_when_redis_dies(tmp_path):
    cert, key = self_signed(tmp_path)
    flags = (*FREE_PORTS, "--tls-cert", cert, "--tls-key", key)
    redis = RedisServer(tmp_path, "--requirepass", PASSWORD)
    store = redis.url.replace("://", f"://:{PASSWORD}@")
    with redis, started("serve", *flags, cwd=tmp_path, AUTOEG_TOKEN=TOKEN, AUTOEG_STORE=store) as serve:
        address, dashboard, tutor = (serve.address(name) for name in ("replay", "dashboard", "tutor"))
        assert listening(serve) == {"127.0.0.1"}
        check_grpc(address, cert)
        with autoeg.connect(address, token=TOKEN, tls_ca=cert, timeout=60) as client:
            table = client.table("mine", observation_space=Box(-9, 9, (2,)), action_space=Box(-1, 1, (1,)))
            table.add_episode(np.zeros((11, 2), "f4"), np.zeros((10, 1), "f4"), np.ones(10))
        pages = ("/", "/dashboard/tables/mine", "/v1/tables/mine")
        shown = check_http(dashboard, cert, *pages) + check_http(tutor, cert, "/v1/tables/mine/epsilon")
        shown += str([(child.cmdline(), child.environ()) for child in serve.descendants()])

        redis.kill()
        with autoeg.connect(address, token=TOKEN, tls_ca=cert, timeout=3) as client:
            with pytest.raises(autoeg.Unavailable) as refused:
                client.table("other", observation_space=Box(-9, 9, (2,)), action_space=Box(-1, 1, (1,)))
            shown += str(refused.value)
        browser = {"verify": ssl.create_default_context(cafile=cert), "trust_env": False, "timeout": 60}
        for url in (dashboard, tutor):
            problem = httpx.get(f"{url}/readyz", **browser).text
            assert "Redis" in problem
            shown += problem
        shown += httpx.get(dashboard + pages[1], auth=("", TOKEN), **browser).text
        serve.process.terminate()
        shown += serve.wait(0)
    shown += "".join(path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file())
    assert TOKEN not in shown and "hun/ter" not in shown and "hun%2Fter" not in shown and "ter#2" not in shown


def test_a_command_refuses_to_bind_wide_without_a_token(tmp_path):
    output = run("serve", "--host=0.0.0.0", *FREE_PORTS, cwd=tmp_path, status=1)
    assert "AUTOEG_TOKEN" in output and "--insecure" in output


@pytest.mark.parametrize("token", ["open\nsesame", "open-sesame\n", "open-sesamé", "open\0sesame"])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_mistyped_token_is_not_quoted_in_a_clients_error(server, protocol, token):
    try:
        with suppress(autoeg.NotFound):
            if protocol == "grpc":
                with autoeg.connect(server.address, token=token) as client:
                    client.table("absent")
            else:
                with autoeg.Tutor(server.url, token=token) as tutor:
                    tutor.epsilon("absent")
    except Exception as error:
        assert "sesam" not in "".join(traceback.format_exception(error))
        assert isinstance(error, autoeg.InvalidInput) and "token" in str(error) and token != "open-sesame\n"


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_in_place_of_a_policy_or_a_checkpoint_is_refused_unopened(tmp_path):
    from autoeg_learner import checkpoint

    file, touched = tmp_path / "checkpoint.safetensors", tmp_path / "touched"
    file.write_bytes(pickle.dumps(Touch(touched)))
    for load in (lambda: Policy.from_bytes(file.read_bytes()), lambda: checkpoint.restore(None, file)):
        with pytest.raises(autoeg.InvalidInput):
            load()
    assert not touched.exists()


def unpickles(node):
    match node:
        case ast.Import(names=[ast.alias(name=module)]) | ast.ImportFrom(module=module):
            return module in ("pickle", "cloudpickle", "dill", "joblib", "marshal", "shelve")
        case ast.keyword(arg="allow_pickle", value=value):
            return ast.unparse(value) != "False"
        case ast.Call(func=ast.Attribute(attr=method) as function, args=arguments):
            # A multiprocessing pipe's recv() unpickles. A socket's takes a size.
            return ast.unparse(function) == "torch.load" or (method == "recv" and not arguments)
    return False


def test_the_only_pickles_in_the_source_pass_between_a_learner_and_its_own_child():
    found = {
        str(path.relative_to(ROOT))
        for folder in ("src", "services")
        for path in (ROOT / folder).rglob("*.py")
        if any(map(unpickles, ast.walk(ast.parse(path.read_text()))))
    }
    assert found == {"src/autoeg/integrations/fetching.py"}
