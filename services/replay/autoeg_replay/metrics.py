"""Replay's Prometheus metrics, read from its tables at each scrape."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from autoeg.errors import Error, Unavailable
from autoeg.stats import Stats
from autoeg_replay.queries import fill_ratio, grafter_lag
from autoeg_replay.tables import Tables

_Counter = CounterMetricFamily
_Gauge = GaugeMetricFamily
_PER_TABLE: list[tuple[type[_Counter | _Gauge], str, str, Callable[[Stats], float | None]]] = [
    (_Counter, "steps_written", "Steps ever written.", lambda s: s.steps_written),
    (_Counter, "rows_sampled", "Rows ever sampled.", lambda s: s.rows_sampled),
    (_Counter, "rows_synthetic", "Grafted rows ever sampled.", lambda s: s.rows_synthetic),
    (_Counter, "episodes_finished", "Episodes ever finished.", lambda s: s.episodes_finished),
    (_Counter, "episodes_grafted", "The number of the last episode grafted.", lambda s: s.graft_cursor),
    (_Counter, "grafts_made", "Grafts ever added.", lambda s: s.grafts_made),
    (_Gauge, "steps", "Real steps stored.", lambda s: s.steps),
    (_Gauge, "capacity_steps", "The most steps stored.", lambda s: s.capacity),
    (_Gauge, "bytes", "Step data stored, after compression.", lambda s: s.bytes),
    (_Gauge, "grafts", "Grafts stored.", lambda s: s.grafts),
    (_Gauge, "waiting_writers", "Writes held back by the limiter or a queue.", lambda s: s.waiting_writers),
    (_Gauge, "waiting_readers", "Samples waiting for steps or credit.", lambda s: s.waiting_readers),
    (_Gauge, "grafter_lag_episodes", "Finished episodes not yet grafted.", grafter_lag),
    (_Gauge, "policy_lag_steps", "Steps written since the policy was published.", lambda s: s.policy_lag),
]


def _per_table(kind: type[_Counter | _Gauge], name: str, meaning: str, values: dict[str, float]) -> Metric:
    family = kind(f"autoeg_replay_{name}", meaning, labels=["table"])
    for table, value in values.items():
        family.add_metric([table], value)
    return family


class ReplayMetrics(Collector):
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def collect(self) -> Iterator[Metric]:
        tables = self._tables
        yield _Gauge("autoeg_replay_ready", "1 while /readyz passes.", tables.problem() is None)
        yield _Gauge("autoeg_replay_durable", "1 if each write is synced to disk.", tables.store.durable)
        try:
            up: dict[str, float] = dict.fromkeys(tables.names(), 0)
        except Unavailable:
            return
        stats, fill, full = dict[str, Stats](), dict[str, float](), dict[str, float]()
        for name in up:
            with suppress(Error):
                table = tables.get(name)
                stats[name] = table.stats()
                fill[name] = fill_ratio(stats[name], table.committer.contents.settings)
                up[name], full[name] = table.problem() is None, table.committer.full
        yield _per_table(_Gauge, "table_up", "0 if the table is damaged or its journal is out of reach.", up)
        yield _per_table(_Gauge, "fill_ratio", "Stored over capacity, in steps or bytes.", fill)
        yield _per_table(_Gauge, "journal_full", "1 while the store refuses writes for lack of room.", full)
        for kind, name, meaning, read in _PER_TABLE:
            values = {table: value for table in stats if (value := read(stats[table])) is not None}
            yield _per_table(kind, name, meaning, values)
