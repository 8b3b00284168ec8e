"""The grafter's Prometheus metrics, read from its state at each scrape."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from autoeg_grafter.follower import Follower
from autoeg_grafter.grafter import Grafter

_Counter, _Gauge = CounterMetricFamily, GaugeMetricFamily
_PER_TABLE: list[
    tuple[type[CounterMetricFamily | GaugeMetricFamily], str, str, Callable[[Follower], float]]
] = [
    (_Gauge, "lag_episodes", "Finished episodes not yet grafted.", lambda f: f.lag),
    (_Gauge, "hit_rate", "Hits over searches, since the start.", lambda f: f.stitcher.hit_rate),
    (_Gauge, "library_tails", "Tails in the library.", lambda f: len(f.stitcher.library)),
    (_Gauge, "epsilon", "The epsilon in use.", lambda f: f.decision.epsilon),
    (_Counter, "searches", "Heads for which a tail was sought.", lambda f: f.stitcher.searches),
    (_Counter, "hits", "Searches with another episode's tail within epsilon.", lambda f: f.stitcher.hits),
    (_Counter, "episodes", "Episodes grafted.", lambda f: f.episodes),
    (_Counter, "grafts", "Grafts added.", lambda f: f.grafts),
]


class GrafterMetrics(Collector):
    def __init__(self) -> None:
        self.grafter: Grafter | None = None

    def collect(self) -> Iterator[Metric]:
        if self.grafter is None:
            return
        followers = dict(self.grafter.followers)
        for kind, name, meaning, read in _PER_TABLE:
            family = kind(f"autoeg_grafter_{name}", meaning, labels=["table"])
            for table, follower in followers.items():
                family.add_metric([table], read(follower))
            yield family
        if self.grafter.advice.has_tutor:
            yield _Gauge(
                "autoeg_grafter_tutor_up", "1 while the tutor answers.", self.grafter.advice.answering
            )
