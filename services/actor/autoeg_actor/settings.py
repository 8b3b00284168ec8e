"""The actor's settings, and the published recipes' departures from them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class ActorSettings(BaseModel):
    """How actors explore. Noise is in units of half the action range."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    warmup_steps: int = Field(1000, ge=0, description="Steps of uniformly random actions, over all actors.")
    noise: Literal["gaussian", "ornstein-uhlenbeck"] = Field("gaussian", description="Kind of action noise.")
    noise_scale: float = Field(0.15, ge=0, description="Deviation of the noise added at each step.")
    noise_theta: float = Field(0.15, gt=0, le=1, description="Pull of Ornstein-Uhlenbeck noise towards zero.")
    random_action_share: float = Field(
        0.0, ge=0, le=1, description="Share of actions after the warm-up that are uniformly random."
    )
    max_policy_lag: int = Field(
        2000, ge=1, description="Actors wait once this many steps were written since the newest policy."
    )


DDPG: dict[str, Any] = {"warmup_steps": 10_000, "noise": "ornstein-uhlenbeck", "noise_scale": 0.2}
TD3: dict[str, Any] = {"warmup_steps": 25_000, "noise_scale": 0.1}
