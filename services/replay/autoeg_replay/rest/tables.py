"""Listing, creating, inspecting and deleting tables."""

import json
from contextlib import suppress
from typing import Literal, Self

from fastapi import APIRouter, Response
from pydantic import Field

from autoeg.errors import Error
from autoeg.limits import NAME_PATTERN
from autoeg.options import TableSettings
from autoeg.stats import Stats
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.rest import spaces
from autoeg_replay.rest.parameters import Name, Request, reading
from autoeg_replay.service import ReplayService


class Spec(Request):
    """What a table is made from."""

    name: str = Field(pattern=f"^{NAME_PATTERN}$", examples=["walker"])
    observation_space: spaces.Space = Field(examples=[{"kind": "box", "shape": [17]}])
    action_space: spaces.Space = Field(examples=[{"kind": "box", "shape": [6], "low": -1, "high": 1}])
    extras: dict[spaces.Key, spaces.Space] = Field({}, description="Further fields that every step carries.")
    reward_dtype: Literal["float32", "float64"] = "float32"
    settings: TableSettings = Field(default_factory=TableSettings, examples=[{"capacity": 100_000}])

    def to_request(self) -> pb.OpenTableRequest:
        schema = pb.Schema(
            observation=spaces.to_proto(self.observation_space),
            action=spaces.to_proto(self.action_space),
            extras=pb.Space(kind="dict", children=[spaces.to_proto(s, k) for k, s in self.extras.items()]),
            reward_dtype=self.reward_dtype,
        )
        settings = json.dumps(self.settings.given())
        return pb.OpenTableRequest(table=pb.TableRef(name=self.name), schema=schema, settings_json=settings)

    @classmethod
    def from_proto(cls, spec: pb.TableSpec) -> Self:
        return cls(
            name=spec.table.name,
            observation_space=spaces.from_proto(spec.schema.observation),
            action_space=spaces.from_proto(spec.schema.action),
            extras={child.key: spaces.from_proto(child) for child in spec.schema.extras.children},
            reward_dtype=spec.schema.reward_dtype,
            settings=TableSettings.model_validate_json(spec.settings_json),
        )


def routes(service: ReplayService) -> APIRouter:
    router, tables = APIRouter(tags=["tables"]), service.tables

    @router.get("")
    def list_tables() -> list[Stats]:
        """The numbers of each table that replay serves, in order of name."""
        listed = []
        for name in tables.names():
            with suppress(Error):  # One table's fault must not hide the others.
                listed.append(tables.get(name).stats())
        return listed

    @router.post("", status_code=201, responses={200: {"model": Spec, "description": "It exists already."}})
    def create_table(spec: Spec, response: Response) -> Spec:
        """Create a table. If it exists, apply the settings that can change, and refuse other differences."""
        if spec.name in tables.names():
            response.status_code = 200
        return Spec.from_proto(service.call("OpenTable", spec.to_request()).spec)

    @router.get("/{name}")
    def read_stats(name: Name) -> Stats:
        """The table's state in numbers."""
        request = pb.GetStatsRequest(table=pb.TableRef(name=name))
        return Stats.model_validate_json(service.call("GetStats", request).stats_json)

    @router.get("/{name}/spec")
    def read_spec(name: Name) -> Spec:
        """The table's spaces and settings, as a body that would create it."""
        with reading(tables, name) as contents:
            spec = contents.spec
        return Spec.from_proto(spec)

    @router.delete("/{name}", status_code=204)
    def delete_table(name: Name) -> None:
        """Delete the table and its journal. This cannot be undone."""
        service.call("DeleteTable", pb.DeleteTableRequest(table=pb.TableRef(name=name)))

    return router
