"""Start services as children, wire them to each other, notice when one dies, and stop them in order."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Self
from urllib.parse import urlsplit

from autoeg.errors import Unavailable
from autoeg_cli.processes.handle import Child
from autoeg_cli.settings.model import Settings

# Each stage needs the later ones to hand in its last work.
_STOP_ORDER = (("actor",), ("learner", "grafter"), ("tutor", "replay"))
_GRACE_SECONDS = 10.0
_TUTOR_RESTARTS = 3


class Supervisor:
    def __init__(
        self,
        settings: Settings,
        stop: Event,
        say: Callable[[str], None],
        logs: Path | None = None,
        keep_open: Sequence[int] = (),
    ) -> None:
        """Children log to files in `logs`, else to our standard error, and inherit `keep_open`."""
        # `settings` is what a child is given: it gains the servers' addresses as they come up.
        self.settings = settings
        self._tell_children(
            tutor_url=None, health_port=None, linger=False, tls_ca=settings.tls_ca or settings.tls_cert
        )
        self.addresses: dict[str, str] = {}
        self._stop = stop
        self._say = say
        self._logs = logs
        self._keep_open = keep_open
        self._children: list[Child] = []
        self._tutor_restarts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for stage in _STOP_ORDER:
            self.stop(*stage)

    def spawn(self, service: str, name: str | None = None) -> Child:
        """A child that loads its code now, and starts work once it is configured."""
        child = Child(service, name or service, self._logs, self._keep_open)
        self._children.append(child)
        return child

    def start(self, service: str) -> Child:
        child = self.spawn(service)
        child.configure(self.settings)
        return child

    def start_servers(self, with_tutor: bool) -> bool:
        """Start replay, and wait until it listens. False if told to stop first."""
        replay = self.spawn("replay")
        if with_tutor:  # First, since replay's dashboard needs its address.
            if not self._await_addresses(self.start("tutor")):
                return False
            url = self.addresses["tutor"]
            self._tell_children(tutor_url=url, tutor_port=urlsplit(url).port)
        replay.configure(self.settings)
        if not self._await_addresses(replay):
            return False
        self._tell_children(replay=self.addresses["replay"])
        return True

    def check(self) -> None:
        """Raise if a child has died. The tutor is restarted: the others carry on with its last epsilon."""
        for child in list(self._children):
            if child.service == "tutor" and child.dead and self._tutor_restarts < _TUTOR_RESTARTS:
                self._say(f"Restarting the tutor: {child.obituary()}")
                child.reap(0)
                self._children.remove(child)
                self._tutor_restarts += 1
                self.start("tutor")
        self._raise_for_dead()

    def stop(self, *services: str) -> None:
        children = [child for child in self._children if child.service in services]
        # Without replay an actor has nowhere to send its last steps, and would only wait.
        stranded = "actor" in services and any(c.service == "replay" and c.dead for c in self._children)
        deadline = time.monotonic() + (0 if stranded else _GRACE_SECONDS)
        for child in children:
            child.process.terminate()
        for child in children:
            child.reap(max(0.0, deadline - time.monotonic()))
            self._children.remove(child)

    def _tell_children(self, **values: object) -> None:
        self.settings = self.settings.model_copy(update=values)

    def _await_addresses(self, server: Child) -> bool:
        while not server.addresses:
            self._raise_for_dead()
            if self._stop.wait(0.02):
                return False
        self.addresses = server.addresses | self.addresses
        return True

    def _raise_for_dead(self) -> None:
        dead = [child for child in self._children if child.dead]
        if dead:
            # Replay's death takes others with it, so it is the one to name.
            raise Unavailable(min(dead, key=lambda child: child.service != "replay").obituary())
