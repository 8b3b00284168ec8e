"""What an agent can be told. DDPG is TD3 with one critic, no target noise and no policy delay."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class AgentSettings(BaseModel):
    """The networks and how they are updated."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    hidden_sizes: tuple[Annotated[int, Field(ge=1, le=8192)], ...] = Field(
        (128, 128), min_length=1, max_length=16, description="Width of each hidden layer, in all networks."
    )
    critics: int = Field(2, ge=1, le=32, description="Number of critics. Targets use the lowest of them.")
    action_layer: int = Field(0, ge=0, description="The critic's hidden layer that takes the action, from 0.")
    layer_norm: bool = Field(True, description="Normalise the critics' first hidden layer.")
    output_init: float | None = Field(
        None, gt=0, description="Output layers start uniform within this bound. Unset: 1 / sqrt(inputs)."
    )
    normalise_observations: bool = Field(True, description="Standardise observations by running moments.")
    relative_goal: bool = Field(
        True,
        description="Goal tasks: read achieved_goal and the way to desired_goal. Off: desired_goal alone.",
    )
    motion_relief: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Goal tasks: the share of a penalty waived if achieved_goal moved, while that is rare.",
    )
    motion_threshold: float = Field(0.0, ge=0, description="The distance beyond which it counts as moved.")
    batch_size: int = Field(128, ge=1, le=65_536, description="Rows per update.")
    actor_learning_rate: float = Field(1.5e-3, gt=0, description="Adam's step size for the policy.")
    critic_learning_rate: float = Field(1e-3, gt=0, description="Adam's step size for the critics.")
    critic_weight_decay: float = Field(0.0, ge=0, description="L2 penalty on the critics' parameters.")
    tau: float = Field(0.03, gt=0, le=1, description="Share by which targets move at each policy update.")
    averaged_policy: bool = Field(
        True,
        description="Actors use the policy's slow copy, and targets the live one. Off: the reverse.",
    )
    policy_delay: int = Field(2, ge=1, description="Critic updates per policy and target update.")
    target_noise: float = Field(0.2, ge=0, description="Deviation of the target action's noise, in [-1, 1].")
    target_noise_clip: float = Field(0.5, ge=0, description="Bound on the target action's noise.")
    target_min: float | None = Field(None, description="Lowest possible return: targets are clamped to it.")
    target_max: float | None = Field(None, description="Highest possible return: targets are clamped to it.")
    action_penalty: float = Field(0.0, ge=0, description="Weight of the policy's mean squared action.")
    saturation_penalty: float = Field(
        0.01,
        ge=0,
        description="Weight of the policy's mean squared output before tanh, which keeps it learning.",
    )
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
        description="cpu, cuda, cuda:N, or auto: CUDA if present.",
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        "auto", description="Type of the hidden layers' arithmetic. auto: bfloat16 where it is faster."
    )

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.action_layer >= len(self.hidden_sizes):
            raise ValueError(
                f"action_layer is {self.action_layer}, but hidden layers count from 0 to "
                f"{len(self.hidden_sizes) - 1}"
            )
        if self.target_min is not None and self.target_max is not None and self.target_min >= self.target_max:
            raise ValueError(f"target_min ({self.target_min}) must be below target_max ({self.target_max})")
        return self
