"""Train with each service in its own process."""

import time
from contextlib import ExitStack, suppress
from threading import Event
from typing import TYPE_CHECKING

from pydantic import SecretStr

from autoeg.errors import Timeout, Unavailable
from autoeg_cli.processes.handle import Child
from autoeg_cli.processes.supervisor import Supervisor
from autoeg_cli.services import connect
from autoeg_cli.settings.model import Settings
from autoeg_cli.training.display import Display
from autoeg_cli.training.folder import RunFolder, Summary
from autoeg_cli.training.monitor import Monitor

if TYPE_CHECKING:
    from autoeg import Client, Table

_POLL_SECONDS = 0.25
# A call to a dead replay gives up this soon, so that the run can say what happened.
_CALL_SECONDS = 3.0
_LAST_GRAFTS_SECONDS = 30.0


def train_as_processes(
    settings: Settings, location: str, folder: RunFolder, lock: int, display: Display, stop: Event
) -> Summary | None:
    folder.logs.mkdir(exist_ok=True)
    placed = settings.model_copy(update={"store": SecretStr(location), "out": folder.path})
    grafting = settings.table.grafting
    with ExitStack() as stack:
        supervisor = stack.enter_context(Supervisor(placed, stop, display.say, folder.logs, keep_open=[lock]))
        learner = supervisor.spawn("learner")
        workers = [learner, *(supervisor.spawn("actor", f"actor {n + 1}") for n in range(settings.actors))]
        if grafting:
            workers.append(supervisor.spawn("grafter"))
        if not supervisor.start_servers(with_tutor=grafting):
            return None
        client = stack.enter_context(connect(supervisor.settings))
        monitor = Monitor(settings, folder, client, display)
        with monitor.recording(), connect(supervisor.settings, _CALL_SECONDS) as watcher:
            folder.save_identity(folder.identity().model_copy(update={"addresses": supervisor.addresses}))
            display.say(f"dashboard: {supervisor.addresses['dashboard']}")
            for worker in workers:
                worker.configure(supervisor.settings)
            _watch(watcher, settings.chosen_table(), monitor, supervisor, learner, stop)
            supervisor.stop("actor")
            supervisor.stop("learner")
            if settings.chosen_table() not in client.tables():
                return None
            table = client.table(settings.chosen_table())
            if grafting and learner.finished:
                _await_last_grafts(table, monitor, supervisor, stop)
            return monitor.conclude(table)


def _watch(
    client: "Client", name: str, monitor: Monitor, supervisor: Supervisor, learner: Child, stop: Event
) -> None:
    table = None
    while not (learner.finished or stop.wait(_POLL_SECONDS)):
        supervisor.check()
        with suppress(Timeout, Unavailable):
            if table is None and name in client.tables():
                table = client.table(name)
            if table is not None:
                monitor.episodes.follow(table)
                monitor.show(table)


def _await_last_grafts(table: "Table", monitor: Monitor, supervisor: Supervisor, stop: Event) -> None:
    deadline = time.monotonic() + _LAST_GRAFTS_SECONDS
    monitor.episodes.follow(table)
    while table.stats().graft_cursor < monitor.episodes.newest and time.monotonic() < deadline:
        supervisor.check()
        if stop.wait(_POLL_SECONDS):
            return
