"""The page and its numbers. These routes serve the page alone, so they are no part of the REST API."""

import time
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel

from autoeg.errors import NotFound
from autoeg.options import TableSettings
from autoeg.stats import Stats
from autoeg.tutor import Tutor
from autoeg_replay import queries
from autoeg_replay.dashboard import curves, services
from autoeg_replay.dashboard.callers import Caller, WatchedService
from autoeg_replay.dashboard.history import Point, Recorder, point_of
from autoeg_replay.rest.parameters import Id, Name, reading

PAGE = Path(__file__).with_name("page")
LISTED_CALLERS = 50
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Status(BaseModel):
    stats: Stats
    settings: TableSettings
    fill: float
    services: list[services.Service]
    callers: list[Caller]
    unlisted_callers: int
    history: dict[str, list[float | None]]
    """The whole run, by field of Point. Like `recent`, it ends with the present."""
    recent: dict[str, list[float | None]]


def _by_field(points: list[Point]) -> dict[str, list[float | None]]:
    return dict(zip(Point._fields, map(list, zip(*points, strict=True)), strict=True))


def routes(service: WatchedService, recorder: Recorder, tutor: Tutor | None) -> APIRouter:
    router, tables = APIRouter(include_in_schema=False), service.tables
    files = {path.name: path for path in PAGE.iterdir()}

    @router.get("/")
    async def page() -> FileResponse:
        return await page_file("index.html")

    @router.get("/dashboard/page/{file}")
    async def page_file(file: str) -> FileResponse:
        if file not in files:
            raise NotFound("the dashboard has no such file")
        return FileResponse(files[file], headers=_HEADERS, media_type=_TYPES[files[file].suffix])

    @router.get("/dashboard/tables")
    def names() -> list[str]:
        return tables.names()

    @router.get("/dashboard/tables/{name}")
    def status(name: Name) -> Status:
        with reading(tables, name) as contents:
            table, settings = tables.get(name), contents.settings
        stats, now = table.stats(), time.monotonic()
        history, present = recorder.history(stats), point_of(stats, now)
        recent, callers = [*history.recent.copy(), present], service.callers(stats, now)
        callers.sort(key=lambda caller: caller.state == "idle")
        if len(callers) > LISTED_CALLERS:
            callers.sort(key=lambda caller: caller.state in ("active", "idle"))
        return Status(
            stats=stats,
            settings=settings,
            fill=queries.fill_ratio(stats, settings),
            services=[
                services.replay_state(tables.problem(), table.committer.full, stats.durable),
                services.callers_state("Actors", "writer", callers),
                services.callers_state("Learners", "reader", callers),
                services.grafter_state(recent),
                services.tutor_state(tutor, stats),
            ],
            callers=callers[:LISTED_CALLERS],
            unlisted_callers=max(0, len(callers) - LISTED_CALLERS),
            history=_by_field([*history.points, present]),
            recent=_by_field(recent),
        )

    @router.get("/dashboard/tables/{name}/returns")
    def returns(name: Name) -> curves.Returns:
        with reading(tables, name) as contents:
            ends, totals = curves.finished_episodes(contents)
        return curves.returns(ends, totals)

    @router.get("/dashboard/tables/{name}/grafts")
    def leading_grafts(name: Name, order: curves.Order = "gain") -> list[curves.ListedGraft]:
        with reading(tables, name) as contents:
            return curves.leading_grafts(contents, order)

    @router.get("/dashboard/tables/{name}/grafts/{id}")
    def drawing(name: Name, id: Id) -> curves.Drawing:
        with reading(tables, name) as contents:
            return curves.drawing(contents, id)

    return router
