from autoeg.v1 import replay_pb2 as _replay_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StepRecord(_message.Message):
    __slots__ = ("id_runs", "chunks", "columns")
    ID_RUNS_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    id_runs: bytes
    chunks: bytes
    columns: _containers.RepeatedCompositeFieldContainer[_replay_pb2.Column]
    def __init__(self, id_runs: _Optional[bytes] = ..., chunks: _Optional[bytes] = ..., columns: _Optional[_Iterable[_Union[_replay_pb2.Column, _Mapping]]] = ...) -> None: ...

class MassRecord(_message.Message):
    __slots__ = ("next_id", "slots", "masses")
    NEXT_ID_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    MASSES_FIELD_NUMBER: _ClassVar[int]
    next_id: int
    slots: bytes
    masses: bytes
    def __init__(self, next_id: _Optional[int] = ..., slots: _Optional[bytes] = ..., masses: _Optional[bytes] = ...) -> None: ...

class Delivery(_message.Message):
    __slots__ = ("sequence", "time", "response")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    time: float
    response: _replay_pb2.SampleResponse
    def __init__(self, sequence: _Optional[int] = ..., time: _Optional[float] = ..., response: _Optional[_Union[_replay_pb2.SampleResponse, _Mapping]] = ...) -> None: ...
