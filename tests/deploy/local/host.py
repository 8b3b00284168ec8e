"""Runs containers as local processes.

Only host names, ports, bind addresses and paths are changed: onto loopback and a temporary folder.
"""

import os
import random
import re
import socket
import ssl
import subprocess
import sysconfig
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import httpx

from autoeg_cli.settings.load import gather, resolve
from tests.support.commands import started

ADDRESS = re.compile(r"[a-z][\w.-]*:\d{4}\b")
_OWN_PORT = re.compile(r"6379|740\d")


@dataclass
class Container:
    name: str
    service: str
    command: list
    variables: dict
    workdir: str
    mounts: dict
    """A volume's name for each path. Volumes outlive containers."""
    probes: list = field(default_factory=list)
    """Each is a command, a port to connect to, or (scheme, port, path) to get."""
    programs: str = sysconfig.get_path("scripts")
    """The folder that stands for the image's programs."""

    def addresses(self):
        """The `host:port` of all that it is told to call."""
        return set(ADDRESS.findall(" ".join(self.variables.values())))


class Host:
    """`routes` gives the (container's name, port) behind each `host:port`."""

    def __init__(self, folder, routes):
        self.folder, self.routes, self.running = folder, routes, {}
        self._ports = defaultdict(self._unused_port)
        self._stack = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def volume(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def address(self, name, port):
        return f"127.0.0.1:{self._ports[name, int(port)]}"

    def start(self, containers):
        """Launches them together, and waits until all their probes pass."""
        self.launch(containers)
        for container in containers:
            self.until(lambda container=container: self.healthy(container))

    def launch(self, containers):
        for container in containers:
            self._check_unmapped(container)
            program, *arguments = (self._mapped(container, word) for word in container.command)
            self.running[container.name] = self._stack.enter_context(
                started(
                    *arguments,
                    program=[program],
                    cwd=self._path(container, container.workdir),
                    **self._variables(container),
                )
            )

    def stop(self, containers):
        """SIGTERM, which each must answer with status 0. Returns their output."""
        commands = [self.running.pop(container.name) for container in containers]
        for command in commands:
            command.process.terminate()
        output = "".join(command.wait(0) for command in commands)
        assert "Traceback" not in output, output
        return output

    def until(self, condition):
        """Polls for a true value, and fails if a container ends first."""

        def holds():
            for name, command in self.running.items():
                assert command.process.poll() is None, f"{name} ended:\n{command.output}"
            return condition()

        return next(iter(self.running.values())).until(holds, seconds=240)

    def healthy(self, container):
        assert container.probes, f"{container.name} has no health check"
        return all(self._passes(container, probe) for probe in container.probes)

    def _passes(self, container, probe):
        with suppress(OSError, httpx.TransportError):
            # Connecting first spares the start of a probe's process while nothing listens.
            port = next(word for word in _words(probe) if _OWN_PORT.fullmatch(word))
            socket.create_connection(("127.0.0.1", self._ports[container.name, int(port)])).close()
            if isinstance(probe, tuple):
                scheme, port, path = probe
                url = f"{scheme}://{self.address(container.name, port)}{path}"
                # A kubelet checks no certificate.
                return httpx.get(url, verify=_UNCHECKED, trust_env=False).status_code == 200
            if isinstance(probe, list):
                command = [self._mapped(container, word) for word in probe]
                variables = {name: str(value) for name, value in self._variables(container).items()}
                return subprocess.run(command, env=variables, capture_output=True).returncode == 0
            return True
        return False

    def _check_unmapped(self, container):
        """On loopback a service asks for no token, so try the real bind address on the settings alone."""
        if container.service == "redis":
            assert container.command[container.command.index("--bind") + 1] == "0.0.0.0"
        else:
            assert self.settings(container).host == "0.0.0.0"

    def settings(self, container):
        """An AutoEG service's settings, with its real addresses."""
        variables = {name: str(self._path(container, text)) for name, text in container.variables.items()}
        return resolve(gather({}, variables))

    def _variables(self, container):
        mapped = {name: self._mapped(container, text) for name, text in container.variables.items()}
        return mapped | {"PATH": f"{container.programs}:{os.environ['PATH']}"}

    def _mapped(self, container, text):
        if text == "0.0.0.0":
            return "127.0.0.1"
        if _OWN_PORT.fullmatch(text):
            return str(self._ports[container.name, int(text)])
        if text.startswith("/"):
            return str(self._path(container, text))
        return ADDRESS.sub(lambda found: self.address(*self.routes[found[0]]), text)

    def _path(self, container, text):
        for path, volume in container.mounts.items():
            if f"{text}/".startswith(f"{path}/"):
                return self.volume(volume) / text.removeprefix(path).lstrip("/")
        return self.volume("unmounted") if text == container.workdir else text

    def _unused_port(self):
        """Below the ephemeral range: a port waits unbound for seconds, and across a restart."""
        while True:
            port = random.SystemRandom().randrange(20_000, 32_000)
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                if port not in self._ports.values():
                    return port


def _words(probe):
    return map(str, [probe] if isinstance(probe, int) else probe)


_UNCHECKED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_UNCHECKED.check_hostname, _UNCHECKED.verify_mode = False, ssl.CERT_NONE
