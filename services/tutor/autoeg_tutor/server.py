"""The tutor as a service."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Self

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from autoeg.errors import Error
from autoeg.journal import Store, open_store
from autoeg.serving import Listen
from autoeg.serving.app import create_app
from autoeg.serving.http import serve_http
from autoeg_tutor.api import Changes, routes
from autoeg_tutor.settings import TutorSettings
from autoeg_tutor.tutors import Tutors


class TutorServer:
    """Serves inside its `with` block, at `url`."""

    def __init__(
        self,
        settings: TutorSettings,
        store: str,
        listen: Listen | None = None,
        port: int = 7402,
        seed: int = 0,
    ) -> None:
        self._settings, self._location, self._listen, self._seed = settings, store, listen or Listen(), seed
        self.port, self.url = port, ""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            store = stack.enter_context(closing(open_store(self._location, "tutor")))
            tutors, changes = Tutors(self._settings, store, self._seed), Changes()
            registry = CollectorRegistry()
            registry.register(_Metrics(tutors))
            app = create_app("tutor", self._listen, lambda: _problem(store), registry)
            app.include_router(routes(tutors, changes))
            http = stack.enter_context(serve_http(app, self._listen, self.port))
            stack.callback(changes.close)
            self.port, self.url = http.port, http.url
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def _problem(store: Store) -> str | None:
    try:
        store.check()
    except Error as error:
        return str(error)
    return None


class _Metrics(Collector):
    def __init__(self, tutors: Tutors) -> None:
        self._tutors = tutors

    def collect(self) -> Iterator[Metric]:
        epsilon = GaugeMetricFamily("autoeg_tutor_epsilon", "The current epsilon.", labels=["table"])
        pinned = GaugeMetricFamily("autoeg_tutor_pinned", "1 while a user holds epsilon.", labels=["table"])
        horizons = CounterMetricFamily("autoeg_tutor_horizons", "Horizons ended.", labels=["table"])
        for table, decision in dict(self._tutors.decisions).items():
            epsilon.add_metric([table], decision.epsilon)
            pinned.add_metric([table], decision.pinned)
            horizons.add_metric([table], decision.horizon)
        yield from (epsilon, pinned, horizons)
