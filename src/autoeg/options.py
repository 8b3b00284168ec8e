"""A table's settings and a sample's options: one model each, for the client, gRPC and REST."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.json_schema import SkipJsonSchema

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


GoalFunction = SkipJsonSchema[Callable[[Any, Any, Any], Any] | None]


class Hindsight(Options):
    """How goals are relabelled, and how a step is judged: by a declared rule, or by the task's functions."""

    strategy: Literal["future", "final", "episode", "random"] = Field(
        "future", description="Whose achieved goal becomes the goal: a later step's, the last one's, ..."
    )
    k: float = Field(4, ge=0, le=1e6, description="Relabelled rows for each row that keeps its goal.")
    store_both: bool = Field(
        False, description="In place of k: each step has one fixed new goal, drawn as often as its own."
    )
    tolerance: float | None = Field(
        None, ge=0, description="The rule: a goal is reached within this distance. None: no rule."
    )
    loosest_tolerance: float | None = Field(
        None, ge=0, description="If the task's tolerance moves: the largest that judged any step."
    )
    norm: Literal["euclidean", "max"] = Field("euclidean", description="max: the largest gap on any axis.")
    success_reward: float = Field(0.0, ge=-1e30, le=1e30, description="The reward at the goal.")
    failure_reward: float = Field(-1.0, ge=-1e30, le=1e30, description="The reward elsewhere.")
    action_cost: float = Field(
        0.0, ge=0, description="This times the sum of squared actions is added to the distance."
    )
    action_limit: float | None = Field(
        None, ge=0, description="A step fails if its sum of squared actions is above this."
    )
    terminates: bool | None = Field(
        None, description="Whether reaching the goal ends the episode. None: no, unless the steps say so."
    )
    # Both take (achieved_goal, desired_goal, info), and never leave the client.
    compute_reward: GoalFunction = Field(None, exclude=True)
    compute_terminated: GoalFunction = Field(None, exclude=True)

    if not TYPE_CHECKING:

        def __init__(self, **values: Any) -> None:
            try:
                super().__init__(**values)
            except ValidationError as error:
                raise invalid("hindsight", error, type(self).model_fields) from None

        # Only a direct call needs the translation: inside other settings, their own errors name the key.
        __init__.__pydantic_base_init__ = True

    @property
    def share(self) -> float:
        return 0.5 if self.store_both else self.k / (self.k + 1)

    @property
    def needs_actions(self) -> bool:
        return bool(self.action_cost) or self.action_limit is not None

    @model_validator(mode="after")
    def _make_sense(self) -> Self:
        if self.compute_reward and self.tolerance is not None:
            raise ValueError("give tolerance or compute_reward, not both")
        if self.compute_terminated and not self.compute_reward:
            raise ValueError("compute_terminated goes with compute_reward; a rule says terminates=True")
        if self.compute_reward and self.terminates and not self.compute_terminated:
            raise ValueError("a task that terminates at its goal needs compute_terminated too")
        if self.success_reward == self.failure_reward:
            raise ValueError(f"success_reward and failure_reward are both {self.success_reward:g}")
        if self.loosest_tolerance is not None and self.loosest_tolerance < (self.tolerance or 0):
            raise ValueError(f"loosest_tolerance is below the tolerance of {self.tolerance}")
        return self


class TableSettings(Options):
    LIVE: ClassVar[frozenset[str]] = frozenset(
        {"samples_per_insert", "min_size", "slack", "grafting", "hindsight"}
    )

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
    hindsight: Hindsight | None = Field(None, description="Relabel goals when sampling.")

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
    def _suit_the_sampler(self) -> Self:
        if self.is_queue and self.samples_per_insert:
            raise ValueError(
                f'samples_per_insert does not go with sampler="{self.sampler}": each step comes once'
            )
        if self.is_queue and self.min_size > self.capacity:
            raise ValueError("min_size is above the capacity, at which a queue stops its writers")
        if self.is_queue and self.hindsight:
            raise ValueError(f'hindsight does not go with sampler="{self.sampler}": it removes what it gives')
        if self.is_queue and self.eviction != "oldest":
            raise ValueError(
                f'eviction="{self.eviction}" does not go with sampler="{self.sampler}": a full queue waits'
            )
        return self


class SampleOptions(Options):
    UNJUDGED: ClassVar[bool] = False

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
    prefer_new: float = Field(
        0,
        ge=0,
        le=20,
        description="uniform: a step's chance grows as its place, oldest first, to this power.",
    )
    synthetic: bool | float = Field(
        False, description="The share of grafted rows; true for their natural share."
    )
    epsilon: float | None = Field(None, ge=0, description="Leave out grafts with a looser seam.")
    newest_grafts: int | None = Field(
        None, ge=1, lt=2**32, description="Draw only from the newest so many grafts."
    )
    cross_seams: bool = Field(False, description="Let windows and sequences run on across a graft's seams.")
    paced: bool = Field(True, description="False samples outside the rate limiter.")
    tolerance: float | None = Field(None, ge=0, description="hindsight: judge every row by this tolerance.")
    relabel: bool = Field(True, description="hindsight: false keeps every row's own goal.")
    step_rewards: bool = Field(False, description="Also give the rewards that each n-step sum is made of.")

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
        return pb.SampleOptions(**values, **share, unjudged=self.UNJUDGED)

    @staticmethod
    def from_proto(message: pb.SampleOptions) -> "SampleOptions":
        values = {field.name: value for field, value in message.ListFields()}
        share, natural = values.pop("synthetic_share", 0.0), values.pop("natural_share", False)
        kind = UnjudgedOptions if values.pop("unjudged", False) else SampleOptions
        return kind.parse("sample", {"batch_size": 0, **values, "synthetic": natural or share})


class UnjudgedOptions(SampleOptions):
    """From a client that holds the task's compute_reward, and so needs each window whole."""

    UNJUDGED: ClassVar[bool] = True
