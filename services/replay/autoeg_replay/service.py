"""The calls of proto/autoeg/v1/replay.proto, with no socket. gRPC, REST and lockstep all use them."""

import json
import time
from collections.abc import Callable
from typing import Any

from autoeg.errors import Error, InvalidInput
from autoeg.limits import MAX_WAIT_SECONDS
from autoeg.schema import Schema
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.table import Table
from autoeg_replay.tables import Tables
from autoeg_replay.weighing import weigh

_SETTINGS_CHARACTERS = 8192


def _deadline(wait_seconds: float) -> float:
    if not 0 <= wait_seconds <= MAX_WAIT_SECONDS:
        raise InvalidInput(f"wait_seconds is {wait_seconds}: use 0 to {MAX_WAIT_SECONDS:g}")
    return time.monotonic() + wait_seconds


class ReplayService:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._methods: dict[str, Callable[[Any], Any]] = {
            "OpenTable": self._open_table,
            "ListTables": self._list_tables,
            "DeleteTable": self._delete_table,
            "GetStats": self._get_stats,
            "Write": self._write,
            "Sample": self._sample,
            "Weigh": self._weigh,
            "UpdatePriorities": self._update_priorities,
            "ListEpisodes": self._list_episodes,
            "AddGrafts": self._add_grafts,
            "ListGrafts": self._list_grafts,
            "PublishPolicy": self._publish_policy,
            "GetPolicy": self._get_policy,
        }

    def call(self, method: str, request: Any) -> Any:
        """The response message. That of Sample is serialised already."""
        try:
            return self._methods[method](request)
        except Error as error:
            if not hasattr(request, "table"):
                raise
            raise type(error)(f'table "{request.table.name:.128}": {error}') from None

    def _table(self, request: Any) -> Table:
        return self.tables.get(request.table.name, request.table.id)

    def _open_table(self, request: pb.OpenTableRequest) -> pb.OpenTableResponse:
        if len(request.settings_json) > _SETTINGS_CHARACTERS:
            raise InvalidInput(f"settings_json is past the limit of {_SETTINGS_CHARACTERS:,} characters")
        try:
            settings = json.loads(request.settings_json or "{}")
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"settings_json is not JSON: {error}") from None
        if not isinstance(settings, dict):
            raise InvalidInput("settings_json must be a JSON object")
        schema = Schema.from_proto(request.schema) if request.HasField("schema") else None
        return pb.OpenTableResponse(
            spec=self.tables.open(request.table.name, request.table.id, schema, settings).spec
        )

    def _list_tables(self, _: pb.ListTablesRequest) -> pb.ListTablesResponse:
        return pb.ListTablesResponse(names=self.tables.names())

    def _delete_table(self, request: pb.DeleteTableRequest) -> pb.DeleteTableResponse:
        self.tables.delete(request.table.name, request.table.id)
        return pb.DeleteTableResponse()

    def _get_stats(self, request: pb.GetStatsRequest) -> pb.GetStatsResponse:
        return pb.GetStatsResponse(stats_json=self._table(request).stats().model_dump_json())

    def _write(self, request: pb.WriteRequest) -> pb.WriteResponse:
        self.tables.check_store()
        return self._table(request).writing.write(request, _deadline(request.wait_seconds))

    def _sample(self, request: pb.SampleRequest) -> bytes:
        return self._table(request).reading.sample(request, _deadline(request.wait_seconds))

    def _weigh(self, request: pb.WeighRequest) -> pb.WeighResponse:
        return weigh(self._table(request), request)

    def _update_priorities(self, request: pb.UpdatePrioritiesRequest) -> pb.UpdatePrioritiesResponse:
        self._table(request).reading.update_priorities(request.priorities)
        return pb.UpdatePrioritiesResponse()

    def _list_episodes(self, request: pb.ListEpisodesRequest) -> pb.ListEpisodesResponse:
        return self._table(request).episodes(request, _deadline(request.wait_seconds))

    def _add_grafts(self, request: pb.AddGraftsRequest) -> pb.AddGraftsResponse:
        return pb.AddGraftsResponse(receipts=self._table(request).add_grafts(request))

    def _list_grafts(self, request: pb.ListGraftsRequest) -> pb.ListGraftsResponse:
        return self._table(request).grafts(request.after, request.limit)

    def _publish_policy(self, request: pb.PublishPolicyRequest) -> pb.PublishPolicyResponse:
        return pb.PublishPolicyResponse(version=self._table(request).publish_policy(request.data))

    def _get_policy(self, request: pb.GetPolicyRequest) -> pb.GetPolicyResponse:
        policy = self._table(request).policy(request.newer_than, _deadline(request.wait_seconds))
        return pb.GetPolicyResponse(policy=policy)
