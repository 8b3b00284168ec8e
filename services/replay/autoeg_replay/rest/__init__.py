"""Replay's REST API."""

from fastapi import APIRouter

from autoeg_replay.rest import episodes, grafts, sample, tables
from autoeg_replay.service import ReplayService


def routes(service: ReplayService) -> APIRouter:
    router = APIRouter()
    for part in (tables, episodes, grafts, sample):
        router.include_router(part.routes(service), prefix="/v1/tables")
    return router
