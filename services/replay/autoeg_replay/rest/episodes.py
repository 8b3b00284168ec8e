"""Paging through a table's episodes, and reading one."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import Field

from autoeg import columns
from autoeg.errors import NotFound
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import queries
from autoeg_replay.rest import arrays
from autoeg_replay.rest.parameters import Id, Name, Next, Paging, Reply, Request, reading
from autoeg_replay.service import ReplayService


class Episode(Reply):
    id: int = Field(description="1, 2, ... in order of starting.")
    number: int = Field(description="1, 2, ... in order of finishing; 0 if it has not finished.")
    length: int = Field(description="Steps stored.")
    total_reward: float
    terminated: bool
    truncated: bool
    end_step: int = Field(description="Steps ever written to the table, up to this episode's last.")
    policy_version: int = Field(description="Of the policy that began it, or else the rows sampled by then.")
    evicted: int = Field(description="Its first steps that are no longer stored.")


class EpisodePage(Reply):
    episodes: list[Episode]
    next: Next


class EpisodeSteps(Episode):
    """It has one more observation than actions."""

    observation: arrays.Nested
    action: arrays.Nested
    reward: list[float]
    extras: arrays.Nested


class EpisodePaging(Paging):
    partial: bool = Field(False, description="Also list open and partly evicted episodes, and page by id.")


class StepsQuery(Request):
    format: arrays.Format = "json"


def routes(service: ReplayService) -> APIRouter:
    router = APIRouter(tags=["episodes"])

    @router.get("/{name}/episodes")
    def list_episodes(name: Name, query: Annotated[EpisodePaging, Query()]) -> EpisodePage:
        """Whole, finished episodes, in order of finishing."""

        def fetch(after: int, limit: int) -> Sequence[pb.Episode]:
            table = pb.TableRef(name=name)
            request = pb.ListEpisodesRequest(table=table, after=after, limit=limit, partial=query.partial)
            page: pb.ListEpisodesResponse = service.call("ListEpisodes", request)
            return page.episodes

        episodes, after = query.page(fetch, lambda episode: episode.id if query.partial else episode.number)
        return EpisodePage(episodes=episodes, next=after)

    @router.get("/{name}/episodes/{id}", responses=arrays.either_format(EpisodeSteps))
    def read_episode(name: Name, id: Id, query: Annotated[StepsQuery, Query()]) -> Response:
        """One episode, with its stored steps."""
        with reading(service.tables, name) as contents:
            if id not in contents.steps.rows_by_id:
                raise NotFound(f"episode {id} was evicted, or has not begun")
            schema, rows = contents.schema, np.array([contents.steps.rows_by_id[id]])
            page = queries.episode_page(contents, rows, data=True)
        arrays.check_fits(query.format, arrays.numbers_in(page.columns))
        steps = columns.decode(page.columns)
        if query.format == "npz":
            return arrays.as_npz(f"{name}-episode-{id}", steps)
        return arrays.as_json(schema, steps, Episode.model_validate(page.episodes[0]).model_dump())

    return router
