"""The grafter as a service."""

import logging
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event

from prometheus_client import CollectorRegistry

import autoeg
from autoeg.serving import Listen
from autoeg.serving.probes import serve_probes
from autoeg_grafter.grafter import Grafter
from autoeg_grafter.metrics import GrafterMetrics
from autoeg_grafter.settings import GrafterSettings

logger = logging.getLogger(__name__)
# Each round costs several calls whatever its size, so episodes are left to gather between rounds.
_BUSY_PAUSE, _IDLE_PAUSE, _FAULT_PAUSE = 0.05, 0.25, 1.0
# Short, so that a stop is seen while replay or the tutor is down. Every call is safe to repeat.
_REPLAY_TIMEOUT, _TUTOR_TIMEOUT = 1.0, 2.0
_START_TIMEOUT = 30.0


def run(
    settings: GrafterSettings,
    *,
    replay: str,
    tutor: str | None,
    stop: Event,
    seed: int = 0,
    source: str = "0",
    listen: Listen | None = None,
    port: int | None = 7403,
    token: str | None = None,
    tls_ca: str | Path | None = None,
) -> None:
    """Grafts until `stop` is set. Once it has reached replay, it outlasts any outage."""
    metrics = GrafterMetrics()
    problem: str | None = f"has not reached replay at {replay} yet"
    with ExitStack() as stack:
        registry = CollectorRegistry()
        registry.register(metrics)
        stack.enter_context(serve_probes("grafter", listen, port, lambda: problem, registry))
        client = stack.enter_context(
            autoeg.connect(replay, timeout=_REPLAY_TIMEOUT, token=token, tls_ca=tls_ca)
        )
        advisor = stack.enter_context(autoeg.Tutor(tutor, token, tls_ca, _TUTOR_TIMEOUT)) if tutor else None
        metrics.grafter = grafter = Grafter(settings, client, advisor, seed, source)

        _reach(client, stop)
        pause = 0.0
        while not stop.wait(pause):
            try:
                episodes = grafter.step()
            except autoeg.Unauthorized:
                raise
            except autoeg.Error as error:
                if problem != str(error):
                    logger.warning("will try again: %s", error)
                problem, pause = str(error), _FAULT_PAUSE
            else:
                problem = None
                pause = 0.0 if grafter.behind else _BUSY_PAUSE if episodes else min(pause + 0.02, _IDLE_PAUSE)


def _reach(client: autoeg.Client, stop: Event) -> None:
    deadline = time.monotonic() + _START_TIMEOUT
    while not stop.is_set():
        try:
            client.tables()
            return
        except autoeg.Unavailable:
            if time.monotonic() > deadline:
                raise
