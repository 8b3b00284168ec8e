"""Replay's REST queries."""

from fastapi import FastAPI
from prometheus_client import CollectorRegistry

from autoeg.serving import Listen, create_app
from autoeg.stats import Stats
from autoeg_replay.metrics import ReplayMetrics
from autoeg_replay.service import ReplayService


def replay_app(service: ReplayService, listen: Listen) -> FastAPI:
    registry = CollectorRegistry()
    registry.register(ReplayMetrics(service.tables))
    app = create_app("replay", listen, service.tables.problem, registry)

    @app.get("/v1/tables")
    def list_tables() -> list[Stats]:
        return [table.stats() for table in service.tables.all()]

    @app.get("/v1/tables/{name}")
    def get_table(name: str) -> Stats:
        return service.tables.get(name).stats()

    return app
