"""The tutor's settings. The defaults are the recipe `default`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Width = Annotated[int, Field(ge=1, le=1024)]


class TutorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    mode: Literal["learned", "fixed", "scheduled"] = Field("learned", description="How epsilon is chosen.")
    horizon: int = Field(10, ge=1, le=1_000_000, description="Counted episodes from one purge to the next.")
    purge: bool = Field(True, description="Whether a table's grafts are dropped at the end of each horizon.")

    epsilon: float = Field(0.3, ge=0, le=1e6, description="fixed: its value. scheduled: where it starts.")
    final_epsilon: float = Field(0.1, ge=0, le=1e6, description="scheduled: where it ends.")
    schedule_steps: int = Field(100_000, ge=1, description="scheduled: the steps written on the way there.")

    min_epsilon: float = Field(0.1, ge=0, le=1e6, description="learned: the least that it may choose.")
    max_epsilon: float = Field(0.5, gt=0, le=1e6, description="learned: the most that it may choose.")
    baseline: bool = Field(True, description="learned: reward a horizon by how far it beat the recent ones.")
    hidden: tuple[Width, Width] = Field((32, 32), description="learned: the widths of the two hidden layers.")
    batch_size: int = Field(64, ge=1, le=4096, description="learned: transitions per update.")
    warmup: int = Field(100, ge=1, description="learned: transitions stored before the first update.")
    memory: int = Field(10_000, ge=1, le=1_000_000, description="learned: the most transitions stored.")
    actor_rate: float = Field(3e-4, gt=0, le=1, description="learned: the actor's learning rate.")
    critic_rate: float = Field(3e-3, gt=0, le=1, description="learned: the critic's learning rate.")
    weight_decay: float = Field(0.0, ge=0, le=1, description="learned: the L2 penalty on the critic.")
    centring: float = Field(0.05, ge=0, le=100, description="learned: the pull to the middle of the range.")
    gamma: float = Field(0.99, ge=0, le=1, description="learned: the discount per episode.")
    tau: float = Field(0.05, gt=0, le=1, description="learned: how fast the target networks follow.")
    noise_scale: float = Field(0.2, ge=0, le=10, description="learned: the Ornstein-Uhlenbeck noise's sigma.")
    noise_theta: float = Field(0.15, gt=0, le=1, description="learned: that noise's pull to zero.")

    @model_validator(mode="after")
    def _range_is_open(self) -> Self:
        if self.min_epsilon >= self.max_epsilon:
            raise ValueError(
                f"min_epsilon ({self.min_epsilon}) must be under max_epsilon ({self.max_epsilon}). "
                'For one value, use mode="fixed".'
            )
        return self


PAPER: dict[str, Any] = {
    "min_epsilon": 0.0,
    "max_epsilon": 1.0,
    "baseline": False,
    "hidden": (400, 300),
    "batch_size": 10,
    "memory": 1_000_000,
    "actor_rate": 1e-4,
    "critic_rate": 1e-3,
    "weight_decay": 0.01,
    "centring": 0.0,
    "tau": 0.001,
}
