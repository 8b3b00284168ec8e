"""How each service starts from the settings, alike for its own command and as a child of another.

Each imports its service only when it runs, so a process loads nothing but its own part.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from threading import Event

import autoeg
from autoeg.serving import stop_on_signals
from autoeg_cli.faults import require_train_extra
from autoeg_cli.settings.model import Settings

# A server calls this once it listens, with its addresses by name.
Announce = Callable[[Mapping[str, str]], None]


def connect(settings: Settings, timeout: float = 30) -> "autoeg.Client":
    return autoeg.connect(
        settings.replay, timeout=timeout, token=settings.plain_token, tls_ca=settings.tls_ca
    )


def _replay(settings: Settings, stop: Event, announce: Announce) -> None:
    from autoeg_replay.server import ReplayServer

    with (
        _tutor_client(settings, timeout=1) as tutor,
        ReplayServer(settings.location, settings, settings.port, settings.http_port, tutor=tutor) as server,
    ):
        announce({"replay": server.address, "dashboard": server.url})
        stop.wait()


def _tutor(settings: Settings, stop: Event, announce: Announce) -> None:
    from autoeg_tutor.server import TutorServer

    with TutorServer(
        settings.tutor, settings.location, settings, settings.tutor_port, settings.seed
    ) as server:
        announce({"tutor": server.url})
        stop.wait()


def _grafter(settings: Settings, stop: Event, _: Announce) -> None:
    from autoeg_grafter.service import run

    run(
        settings.grafter,
        replay=settings.replay,
        tutor=settings.tutor_url,
        stop=stop,
        seed=settings.seed,
        source=settings.shard,
        listen=settings,
        port=settings.health_port,
        token=settings.plain_token,
        tls_ca=settings.tls_ca,
    )


def _actor(settings: Settings, stop: Event, _: Announce) -> None:
    from autoeg_actor.service import run

    with connect(settings) as client:
        run(
            settings.actor,
            client=client,
            table=settings.chosen_table(),
            task=settings.chosen_task(),
            hindsight=settings.hindsight,
            table_settings=settings.table_settings(),
            steps=settings.steps,
            seed=settings.seed,
            stop=stop,
            listen=settings,
            http_port=settings.health_port,
        )


def _learner(settings: Settings, stop: Event, _: Announce) -> None:
    require_train_extra("torch")
    from autoeg_learner.service import run

    table = settings.chosen_table()
    with connect(settings) as client, _tutor_client(settings, timeout=5) as tutor:
        run(
            settings.learner,
            client=client,
            table=table,
            task=settings.chosen_task() if settings.task else None,
            folder=settings.out or Path("runs", table),
            steps=settings.steps,
            seed=settings.seed,
            stop=stop,
            tutor=tutor,
            listen=settings,
            http_port=settings.health_port,
        )


def _tutor_client(settings: Settings, timeout: float) -> "AbstractContextManager[autoeg.Tutor | None]":
    if settings.tutor_url is None or not settings.table.grafting:
        return nullcontext()
    return autoeg.Tutor(settings.tutor_url, settings.plain_token, settings.tls_ca, timeout)


_SERVICES = {"replay": _replay, "tutor": _tutor, "grafter": _grafter, "actor": _actor, "learner": _learner}


def run_service(name: str, settings: Settings, announce: Announce | None = None) -> bool:
    """Run a service in this process. True if it finished its work, False if a signal stopped it."""
    logging.basicConfig(format=f"%(asctime)s {name} %(levelname)s %(message)s", level=logging.INFO)
    logging.getLogger("httpx").setLevel(logging.WARNING)
    stop = stop_on_signals()
    _SERVICES[name](settings, stop, announce or print_addresses)
    finished = not stop.is_set()
    if finished and settings.linger:
        _linger(name, settings, stop)
    return finished


def _linger(name: str, settings: Settings, stop: Event) -> None:
    """For an orchestrator that restarts whatever exits. Its metrics are gone, which tells alerts."""
    from autoeg.serving.probes import serve_probes

    logging.getLogger(__name__).info("finished, and idle until stopped")
    with serve_probes(name, settings, settings.health_port, lambda: None):
        stop.wait()


def print_addresses(addresses: Mapping[str, str]) -> None:
    for name, address in addresses.items():
        print(f"{name}: {address}", flush=True)
