"""Paging through a table's grafts, and reading one with its sources."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import Field

from autoeg.errors import NotFound
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import queries
from autoeg_replay.contents import Contents
from autoeg_replay.rest.episodes import Episode
from autoeg_replay.rest.parameters import Id, Name, Next, Paging, Reply, reading
from autoeg_replay.service import ReplayService


class Segment(Reply):
    """Steps [start, stop) of a source episode."""

    episode: int = Field(description="The source's id.")
    start: int
    stop: int
    seam_error: float = Field(description="Of the seam before this segment.")


class Graft(Reply):
    id: int
    segments: list[Segment]
    total_reward: float
    gain: float = Field(description="Over the return of the first segment's episode.")
    epsilon: float = Field(description="That it was made under.")
    horizon: int = Field(description="The tutor's, when it was made.")


class GraftPage(Reply):
    grafts: list[Graft]
    next: Next


class SourcedGraft(Graft):
    sources: list[Episode] = Field(description="The segments' episodes, once each, in order of use.")


def sourced_graft(contents: Contents, graft_id: int) -> SourcedGraft:
    found = contents.grafts.page(graft_id - 1, 1).grafts
    if not found or found[0].id != graft_id:
        raise NotFound(f"graft {graft_id} was purged, lost a source, or has not been made")
    graft = Graft.model_validate(found[0])
    rows = dict.fromkeys(contents.steps.rows_by_id[segment.episode] for segment in graft.segments)
    sources = queries.episode_page(contents, np.array(list(rows)), data=False).episodes
    return SourcedGraft(**dict(graft), sources=list(sources))


def routes(service: ReplayService) -> APIRouter:
    router = APIRouter(tags=["grafts"])

    @router.get("/{name}/grafts")
    def list_grafts(name: Name, query: Annotated[Paging, Query()]) -> GraftPage:
        """The stored grafts, oldest first."""

        def fetch(after: int, limit: int) -> Sequence[pb.Graft]:
            request = pb.ListGraftsRequest(table=pb.TableRef(name=name), after=after, limit=limit)
            page: pb.ListGraftsResponse = service.call("ListGrafts", request)
            return page.grafts

        grafts, after = query.page(fetch, lambda graft: graft.id)
        return GraftPage(grafts=grafts, next=after)

    @router.get("/{name}/grafts/{id}")
    def read_graft(name: Name, id: Id) -> SourcedGraft:
        """One graft, with the episodes that it was stitched from."""
        with reading(service.tables, name) as contents:
            return sourced_graft(contents, id)

    return router
