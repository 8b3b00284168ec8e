"""A table's settings and a sample's options: one model each, for the client, gRPC and REST."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from autoeg.errors import invalid
from autoeg.limits import MAX_CAPACITY, MAX_SAMPLED_STEPS, MAX_WINDOW
from autoeg.v1 import replay_pb2 as pb


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, what: str, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise invalid(what, error, cls.model_fields) from None

    def given(self) -> dict[str, Any]:
        """The values that the caller named, ready for JSON."""
        return self.model_dump(mode="json", include=self.model_fields_set)


class TableSettings(Options):
    LIVE: ClassVar[frozenset[str]] = frozenset({"samples_per_insert", "min_size", "slack", "grafting"})

    capacity: int = Field(1_000_000, ge=1, le=MAX_CAPACITY, description="The most steps stored.")
    capacity_bytes: int | None = Field(
        None, ge=1, le=2**50, description="The most bytes of step data stored, after compression."
    )
    sampler: Literal["uniform", "prioritized", "recency", "fifo", "lifo"] = Field(
        "uniform", description="How rows are chosen. fifo and lifo are queues: each step is handed out once."
    )
    alpha: float = Field(0.6, ge=0, le=4, description="prioritized: a step's mass is priority ** alpha.")
    half_life: float = Field(
        100_000, ge=0.01, le=1e12, description="recency: a step's chance halves with this many newer steps."
    )
    eviction: Literal["oldest", "lowest_return"] = Field(
        "oldest", description="What a full table drops: its oldest steps, or its worst ended episodes."
    )
    samples_per_insert: float | None = Field(
        None, ge=1e-6, le=1e9, description="Rows sampled per step written. None turns the limiter off."
    )
    min_size: int = Field(0, ge=0, le=2**62, description="Steps written before sampling and credit start.")
    slack: float | None = Field(
        None,
        gt=0,
        le=1e15,
        description="Rows that writers may run ahead. None: 64 steps' worth, 1,024 at least.",
    )
    grafting: bool = Field(True, description="Whether a running grafter serves this table.")
    max_grafts: int = Field(
        100_000, ge=1, le=10_000_000, description="Only the newest so many grafts are kept."
    )

    @property
    def is_queue(self) -> bool:
        return self.sampler in ("fifo", "lifo")

    @property
    def slack_rows(self) -> float:
        return self.slack or max(64 * (self.samples_per_insert or 0), 1024)

    @property
    def window(self) -> int:
        """The steps that a paced writer may hold unacknowledged; 0 for any number."""
        return max(1, int(self.slack_rows / self.samples_per_insert / 2)) if self.samples_per_insert else 0

    @model_validator(mode="after")
    def _queues_evict_nothing(self) -> Self:
        if self.is_queue and self.eviction != "oldest":
            raise ValueError(
                f'eviction="{self.eviction}" does not go with sampler="{self.sampler}": a full queue waits'
            )
        return self


class SampleOptions(Options):
    batch_size: int = Field(ge=1, le=MAX_SAMPLED_STEPS, description="Rows, sequences or episodes.")
    n_step: int = Field(1, ge=1, le=MAX_WINDOW, description="Sum the rewards of up to this many steps.")
    gamma: float = Field(0.99, ge=0, le=1, description="The discount per step.")
    beta: float = Field(0.4, ge=0, le=16, description="The exponent of the importance weights.")
    seed: int | None = Field(
        None, ge=0, lt=2**64, description="The same seed on the same steps gives the same rows."
    )
    length: int | None = Field(None, ge=1, le=MAX_WINDOW, description="Sample sequences of this many steps.")
    whole_episodes: bool = Field(False, description="Sample whole, finished episodes.")
    stack: int | None = Field(None, ge=1, le=256, description="Stack this many observations, oldest first.")
    synthetic: bool | float = Field(
        False, description="The share of grafted rows; true for their natural share."
    )
    epsilon: float | None = Field(None, ge=0, description="Leave out grafts with a looser seam.")
    newest_grafts: int | None = Field(
        None, ge=1, lt=2**32, description="Draw only from the newest so many grafts."
    )
    cross_seams: bool = Field(False, description="Let windows and sequences run on across a graft's seams.")
    paced: bool = Field(True, description="False samples outside the rate limiter.")

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        if not 0 <= self.synthetic <= 1:
            raise ValueError(f"synthetic is {self.synthetic}: give a share from 0 to 1, or True")
        if self.whole_episodes and (self.length or self.synthetic):
            raise ValueError("whole episodes go with neither length nor synthetic: read grafts with grafts()")
        return self

    @property
    def rows(self) -> int:
        """The steps in one batch, unless it is of whole episodes."""
        return self.batch_size * (self.length or 1)

    def to_proto(self) -> pb.SampleOptions:
        values = {name: getattr(self, name) for name in self.model_fields_set - {"beta", "synthetic"}}
        share = (
            {"natural_share": True} if self.synthetic is True else {"synthetic_share": float(self.synthetic)}
        )
        return pb.SampleOptions(**values, **share)

    @classmethod
    def from_proto(cls, message: pb.SampleOptions) -> Self:
        values = {field.name: value for field, value in message.ListFields()}
        share, natural = values.pop("synthetic_share", 0.0), values.pop("natural_share", False)
        return cls.parse("sample", {"batch_size": 0, **values, "synthetic": natural or share})
