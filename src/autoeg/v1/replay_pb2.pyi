from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Column(_message.Message):
    __slots__ = ("name", "dtype", "shape", "data", "image_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    IMAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    image_bytes: int
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., image_bytes: _Optional[int] = ...) -> None: ...

class Space(_message.Message):
    __slots__ = ("kind", "key", "dtype", "shape", "low", "high", "children")
    KIND_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    kind: str
    key: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    low: bytes
    high: bytes
    children: _containers.RepeatedCompositeFieldContainer[Space]
    def __init__(self, kind: _Optional[str] = ..., key: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., low: _Optional[bytes] = ..., high: _Optional[bytes] = ..., children: _Optional[_Iterable[_Union[Space, _Mapping]]] = ...) -> None: ...

class Schema(_message.Message):
    __slots__ = ("observation", "action", "extras", "reward_dtype")
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    EXTRAS_FIELD_NUMBER: _ClassVar[int]
    REWARD_DTYPE_FIELD_NUMBER: _ClassVar[int]
    observation: Space
    action: Space
    extras: Space
    reward_dtype: str
    def __init__(self, observation: _Optional[_Union[Space, _Mapping]] = ..., action: _Optional[_Union[Space, _Mapping]] = ..., extras: _Optional[_Union[Space, _Mapping]] = ..., reward_dtype: _Optional[str] = ...) -> None: ...

class TableRef(_message.Message):
    __slots__ = ("name", "id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    id: str
    def __init__(self, name: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class TableSpec(_message.Message):
    __slots__ = ("table", "schema", "settings_json")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_JSON_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    schema: Schema
    settings_json: str
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., schema: _Optional[_Union[Schema, _Mapping]] = ..., settings_json: _Optional[str] = ...) -> None: ...

class OpenTableRequest(_message.Message):
    __slots__ = ("table", "schema", "settings_json")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_JSON_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    schema: Schema
    settings_json: str
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., schema: _Optional[_Union[Schema, _Mapping]] = ..., settings_json: _Optional[str] = ...) -> None: ...

class OpenTableResponse(_message.Message):
    __slots__ = ("spec",)
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: TableSpec
    def __init__(self, spec: _Optional[_Union[TableSpec, _Mapping]] = ...) -> None: ...

class ListTablesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListTablesResponse(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class DeleteTableRequest(_message.Message):
    __slots__ = ("table",)
    TABLE_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ...) -> None: ...

class DeleteTableResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatsRequest(_message.Message):
    __slots__ = ("table",)
    TABLE_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ...) -> None: ...

class GetStatsResponse(_message.Message):
    __slots__ = ("stats_json",)
    STATS_JSON_FIELD_NUMBER: _ClassVar[int]
    stats_json: str
    def __init__(self, stats_json: _Optional[str] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("lane", "offset", "length", "terminated", "truncated", "policy_version", "unfinished")
    LANE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    lane: int
    offset: int
    length: int
    terminated: bool
    truncated: bool
    policy_version: int
    unfinished: bool
    def __init__(self, lane: _Optional[int] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., terminated: bool = ..., truncated: bool = ..., policy_version: _Optional[int] = ..., unfinished: bool = ...) -> None: ...

class WriteRequest(_message.Message):
    __slots__ = ("table", "writer", "sequence", "chunks", "columns", "client", "unpaced", "wait_seconds", "close", "held", "publish", "hurry")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    WRITER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    UNPACED_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    PUBLISH_FIELD_NUMBER: _ClassVar[int]
    HURRY_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    writer: str
    sequence: int
    chunks: _containers.RepeatedCompositeFieldContainer[Chunk]
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    client: str
    unpaced: bool
    wait_seconds: float
    close: bool
    held: bool
    publish: bool
    hurry: bool
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., writer: _Optional[str] = ..., sequence: _Optional[int] = ..., chunks: _Optional[_Iterable[_Union[Chunk, _Mapping]]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., client: _Optional[str] = ..., unpaced: bool = ..., wait_seconds: _Optional[float] = ..., close: bool = ..., held: bool = ..., publish: bool = ..., hurry: bool = ...) -> None: ...

class WriteResponse(_message.Message):
    __slots__ = ("durable", "window")
    DURABLE_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    durable: bool
    window: int
    def __init__(self, durable: bool = ..., window: _Optional[int] = ...) -> None: ...

class SampleOptions(_message.Message):
    __slots__ = ("batch_size", "n_step", "gamma", "seed", "length", "whole_episodes", "stack", "synthetic_share", "natural_share", "epsilon", "newest_grafts", "cross_seams", "paced", "tolerance", "relabel", "unjudged", "step_rewards", "prefer_new")
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    N_STEP_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    WHOLE_EPISODES_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    SYNTHETIC_SHARE_FIELD_NUMBER: _ClassVar[int]
    NATURAL_SHARE_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    NEWEST_GRAFTS_FIELD_NUMBER: _ClassVar[int]
    CROSS_SEAMS_FIELD_NUMBER: _ClassVar[int]
    PACED_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    RELABEL_FIELD_NUMBER: _ClassVar[int]
    UNJUDGED_FIELD_NUMBER: _ClassVar[int]
    STEP_REWARDS_FIELD_NUMBER: _ClassVar[int]
    PREFER_NEW_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    n_step: int
    gamma: float
    seed: int
    length: int
    whole_episodes: bool
    stack: int
    synthetic_share: float
    natural_share: bool
    epsilon: float
    newest_grafts: int
    cross_seams: bool
    paced: bool
    tolerance: float
    relabel: bool
    unjudged: bool
    step_rewards: bool
    prefer_new: float
    def __init__(self, batch_size: _Optional[int] = ..., n_step: _Optional[int] = ..., gamma: _Optional[float] = ..., seed: _Optional[int] = ..., length: _Optional[int] = ..., whole_episodes: bool = ..., stack: _Optional[int] = ..., synthetic_share: _Optional[float] = ..., natural_share: bool = ..., epsilon: _Optional[float] = ..., newest_grafts: _Optional[int] = ..., cross_seams: bool = ..., paced: bool = ..., tolerance: _Optional[float] = ..., relabel: bool = ..., unjudged: bool = ..., step_rewards: bool = ..., prefer_new: _Optional[float] = ...) -> None: ...

class SampleRequest(_message.Message):
    __slots__ = ("table", "options", "batches", "client", "wait_seconds", "priorities", "reader", "sequence")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PRIORITIES_FIELD_NUMBER: _ClassVar[int]
    READER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    options: SampleOptions
    batches: int
    client: str
    wait_seconds: float
    priorities: Priorities
    reader: str
    sequence: int
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., options: _Optional[_Union[SampleOptions, _Mapping]] = ..., batches: _Optional[int] = ..., client: _Optional[str] = ..., wait_seconds: _Optional[float] = ..., priorities: _Optional[_Union[Priorities, _Mapping]] = ..., reader: _Optional[str] = ..., sequence: _Optional[int] = ...) -> None: ...

class SampleResponse(_message.Message):
    __slots__ = ("columns", "batches", "episode_lengths", "total_mass", "smallest_mass")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    EPISODE_LENGTHS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_MASS_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_MASS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    batches: int
    episode_lengths: _containers.RepeatedScalarFieldContainer[int]
    total_mass: float
    smallest_mass: float
    def __init__(self, columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., batches: _Optional[int] = ..., episode_lengths: _Optional[_Iterable[int]] = ..., total_mass: _Optional[float] = ..., smallest_mass: _Optional[float] = ...) -> None: ...

class WeighRequest(_message.Message):
    __slots__ = ("table", "options", "client", "priorities", "starved", "take")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_FIELD_NUMBER: _ClassVar[int]
    PRIORITIES_FIELD_NUMBER: _ClassVar[int]
    STARVED_FIELD_NUMBER: _ClassVar[int]
    TAKE_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    options: SampleOptions
    client: str
    priorities: Priorities
    starved: bool
    take: int
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., options: _Optional[_Union[SampleOptions, _Mapping]] = ..., client: _Optional[str] = ..., priorities: _Optional[_Union[Priorities, _Mapping]] = ..., starved: bool = ..., take: _Optional[int] = ...) -> None: ...

class WeighResponse(_message.Message):
    __slots__ = ("mass", "smallest_mass", "credit", "taken", "short_of_min_size", "steps", "graft_starts")
    MASS_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_MASS_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    SHORT_OF_MIN_SIZE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    GRAFT_STARTS_FIELD_NUMBER: _ClassVar[int]
    mass: float
    smallest_mass: float
    credit: float
    taken: int
    short_of_min_size: int
    steps: int
    graft_starts: int
    def __init__(self, mass: _Optional[float] = ..., smallest_mass: _Optional[float] = ..., credit: _Optional[float] = ..., taken: _Optional[int] = ..., short_of_min_size: _Optional[int] = ..., steps: _Optional[int] = ..., graft_starts: _Optional[int] = ...) -> None: ...

class Priorities(_message.Message):
    __slots__ = ("ids", "values")
    IDS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ids: bytes
    values: bytes
    def __init__(self, ids: _Optional[bytes] = ..., values: _Optional[bytes] = ...) -> None: ...

class UpdatePrioritiesRequest(_message.Message):
    __slots__ = ("table", "priorities")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    PRIORITIES_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    priorities: Priorities
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., priorities: _Optional[_Union[Priorities, _Mapping]] = ...) -> None: ...

class UpdatePrioritiesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Episode(_message.Message):
    __slots__ = ("id", "number", "length", "total_reward", "terminated", "truncated", "end_step", "policy_version", "evicted")
    ID_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TOTAL_REWARD_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    END_STEP_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    EVICTED_FIELD_NUMBER: _ClassVar[int]
    id: int
    number: int
    length: int
    total_reward: float
    terminated: bool
    truncated: bool
    end_step: int
    policy_version: int
    evicted: int
    def __init__(self, id: _Optional[int] = ..., number: _Optional[int] = ..., length: _Optional[int] = ..., total_reward: _Optional[float] = ..., terminated: bool = ..., truncated: bool = ..., end_step: _Optional[int] = ..., policy_version: _Optional[int] = ..., evicted: _Optional[int] = ...) -> None: ...

class ListEpisodesRequest(_message.Message):
    __slots__ = ("table", "after", "limit", "data", "partial", "wait_seconds")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    after: int
    limit: int
    data: bool
    partial: bool
    wait_seconds: float
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., after: _Optional[int] = ..., limit: _Optional[int] = ..., data: bool = ..., partial: bool = ..., wait_seconds: _Optional[float] = ...) -> None: ...

class ListEpisodesResponse(_message.Message):
    __slots__ = ("episodes", "columns")
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    episodes: _containers.RepeatedCompositeFieldContainer[Episode]
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    def __init__(self, episodes: _Optional[_Iterable[_Union[Episode, _Mapping]]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ...) -> None: ...

class Segment(_message.Message):
    __slots__ = ("episode", "start", "stop", "seam_error")
    EPISODE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    SEAM_ERROR_FIELD_NUMBER: _ClassVar[int]
    episode: int
    start: int
    stop: int
    seam_error: float
    def __init__(self, episode: _Optional[int] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ..., seam_error: _Optional[float] = ...) -> None: ...

class Graft(_message.Message):
    __slots__ = ("segments", "id", "total_reward", "gain", "epsilon", "horizon")
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    TOTAL_REWARD_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    segments: _containers.RepeatedCompositeFieldContainer[Segment]
    id: int
    total_reward: float
    gain: float
    epsilon: float
    horizon: int
    def __init__(self, segments: _Optional[_Iterable[_Union[Segment, _Mapping]]] = ..., id: _Optional[int] = ..., total_reward: _Optional[float] = ..., gain: _Optional[float] = ..., epsilon: _Optional[float] = ..., horizon: _Optional[int] = ...) -> None: ...

class Grafting(_message.Message):
    __slots__ = ("episode_number", "epsilon", "horizon", "grafts")
    EPISODE_NUMBER_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    GRAFTS_FIELD_NUMBER: _ClassVar[int]
    episode_number: int
    epsilon: float
    horizon: int
    grafts: _containers.RepeatedCompositeFieldContainer[Graft]
    def __init__(self, episode_number: _Optional[int] = ..., epsilon: _Optional[float] = ..., horizon: _Optional[int] = ..., grafts: _Optional[_Iterable[_Union[Graft, _Mapping]]] = ...) -> None: ...

class GraftReceipt(_message.Message):
    __slots__ = ("added", "graft_steps", "steps")
    ADDED_FIELD_NUMBER: _ClassVar[int]
    GRAFT_STEPS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    added: int
    graft_steps: int
    steps: int
    def __init__(self, added: _Optional[int] = ..., graft_steps: _Optional[int] = ..., steps: _Optional[int] = ...) -> None: ...

class AddGraftsRequest(_message.Message):
    __slots__ = ("table", "graftings", "id")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    GRAFTINGS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    graftings: _containers.RepeatedCompositeFieldContainer[Grafting]
    id: int
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., graftings: _Optional[_Iterable[_Union[Grafting, _Mapping]]] = ..., id: _Optional[int] = ...) -> None: ...

class AddGraftsResponse(_message.Message):
    __slots__ = ("receipts",)
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[GraftReceipt]
    def __init__(self, receipts: _Optional[_Iterable[_Union[GraftReceipt, _Mapping]]] = ...) -> None: ...

class ListGraftsRequest(_message.Message):
    __slots__ = ("table", "after", "limit")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    after: int
    limit: int
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., after: _Optional[int] = ..., limit: _Optional[int] = ...) -> None: ...

class ListGraftsResponse(_message.Message):
    __slots__ = ("grafts",)
    GRAFTS_FIELD_NUMBER: _ClassVar[int]
    grafts: _containers.RepeatedCompositeFieldContainer[Graft]
    def __init__(self, grafts: _Optional[_Iterable[_Union[Graft, _Mapping]]] = ...) -> None: ...

class Policy(_message.Message):
    __slots__ = ("version", "data", "step")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    version: int
    data: bytes
    step: int
    def __init__(self, version: _Optional[int] = ..., data: _Optional[bytes] = ..., step: _Optional[int] = ...) -> None: ...

class PublishPolicyRequest(_message.Message):
    __slots__ = ("table", "data")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    data: bytes
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class PublishPolicyResponse(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: int
    def __init__(self, version: _Optional[int] = ...) -> None: ...

class GetPolicyRequest(_message.Message):
    __slots__ = ("table", "newer_than", "wait_seconds")
    TABLE_FIELD_NUMBER: _ClassVar[int]
    NEWER_THAN_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    table: TableRef
    newer_than: int
    wait_seconds: float
    def __init__(self, table: _Optional[_Union[TableRef, _Mapping]] = ..., newer_than: _Optional[int] = ..., wait_seconds: _Optional[float] = ...) -> None: ...

class GetPolicyResponse(_message.Message):
    __slots__ = ("policy",)
    POLICY_FIELD_NUMBER: _ClassVar[int]
    policy: Policy
    def __init__(self, policy: _Optional[_Union[Policy, _Mapping]] = ...) -> None: ...
