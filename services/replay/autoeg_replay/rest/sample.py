"""A look at what sampling gives. It removes nothing, counts nothing and never waits."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, field_validator

from autoeg import columns
from autoeg.errors import Conflict
from autoeg.limits import MAX_SAMPLED_STEPS
from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import sampling
from autoeg_replay.rest import arrays
from autoeg_replay.rest.parameters import Name, reading
from autoeg_replay.service import ReplayService

Floats = list[float] | list[list[float]]
Flags = list[bool] | list[list[bool]]


class SampleQuery(SampleOptions):
    paced: ClassVar[bool] = False  # type: ignore[misc]

    batch_size: int = Field(32, ge=1, le=MAX_SAMPLED_STEPS, description="Rows, sequences or episodes.")
    format: arrays.Format = "json"

    @field_validator("synthetic", mode="before")
    @classmethod
    def _a_number_is_a_share(cls, value: Any) -> Any:
        """Pydantic would read the text "1" as true, which means the natural share and not every row."""
        return 1.0 if value == "1" else value


class Sample(BaseModel):
    """The fields of a Batch. With `length`, each has the axes (sequence, time)."""

    observation: arrays.Nested
    action: arrays.Nested
    reward: Floats
    discount: Floats = Field(description="gamma to the number of steps taken, and 0 after a termination.")
    next_observation: arrays.Nested
    terminated: Flags
    truncated: Flags
    id: list[int] | list[list[int]] = Field(description="-1 on a grafted row.")
    weight: Floats
    synthetic: Flags
    extras: arrays.Nested
    relabelled: Flags = Field([], description="With hindsight: whether the row has a new goal.")
    episode_lengths: list[int] = Field([], description="With `whole_episodes`: the rows of each, in order.")


def routes(service: ReplayService) -> APIRouter:
    router = APIRouter(tags=["sample"])

    @router.get("/{name}/sample", responses=arrays.either_format(Sample))
    def sample(name: Name, query: Annotated[SampleQuery, Query()]) -> Response:
        """One batch, outside the rate limiter. A queue shows its next rows and keeps them."""
        rng, message = np.random.default_rng(query.seed), pb.SampleResponse()
        with reading(service.tables, name) as contents:
            schema = contents.schema
            sampling.check(contents, query, 1)
            arrays.check_fits(query.format, query.rows * sum(math.prod(f.shape) for f in schema.fields))
            drawn = sampling.sample(contents, query, 1, rng)
            if drawn is None:
                raise Conflict(f"its {contents.steps.count:,} steps hold too little for this sample")
        columns.encode(message, drawn.columns, contents.layout.sampled)
        arrays.check_fits(query.format, arrays.numbers_in(message.columns))
        batch = columns.decode(message.columns)
        batch["weight"] **= query.beta
        if query.whole_episodes:
            batch["episode_lengths"] = np.array(drawn.episode_lengths)
        return arrays.as_npz(name, batch) if query.format == "npz" else arrays.as_json(schema, batch)

    return router
