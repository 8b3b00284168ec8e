"""The learner's settings, and the published recipes' departures from them."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from autoeg.agents.settings import AgentSettings


class LearnerSettings(AgentSettings):
    """The agent, what it samples, and what is done around its updates."""

    updates_per_step: float = Field(1.0, gt=0, description="Updates for each step after the warm-up.")
    burst_steps: int = Field(
        20, ge=1, le=1000, description="In lockstep: steps taken together, before their updates are made."
    )
    gamma: float = Field(0.995, ge=0, le=1, description="Discount per step.")
    n_step: int = Field(2, ge=1, description="Steps of real reward in each target.")
    prefer_new: float = Field(
        3, ge=0, le=20, description="As in `table.sample`, on a uniform table that holds no imported dataset."
    )
    beta: float = Field(
        0.4, ge=0, le=1, description="Importance exponent on a prioritized table. Rises to 1 over the run."
    )
    synthetic: Annotated[float, Field(ge=0, le=1)] | Literal["natural"] = Field(
        0.1, description='Share of each batch drawn from grafts. "natural": their share of the table.'
    )
    newest_grafts: int = Field(50, ge=0, description="Draw from only this many of the newest grafts. 0: all.")
    cross_seams: bool = Field(False, description="Let n-step windows run across a graft's seam.")
    filter_grafts: bool = Field(True, description="Skip grafts whose seam is looser than today's epsilon.")
    updates_per_graft: int = Field(0, ge=0, description="Extra updates for each new graft. The paper: 1.")
    publish_every: int = Field(100, ge=1, description="Updates between published policies.")
    checkpoint_seconds: float = Field(10.0, gt=0, description="Seconds between checkpoints.")
    eval_every: int = Field(5000, ge=0, description="Steps between evaluations. 0: only the final one.")
    eval_episodes: int = Field(3, ge=1, description="Episodes in each evaluation during the run.")
    final_eval_episodes: int = Field(10, ge=1, description="Episodes in the final evaluation.")
    threads: int = Field(1, ge=1, le=256, description="CPU threads for the networks' arithmetic.")

    @field_validator("synthetic", mode="before")
    @classmethod
    def _true_is_the_natural_share(cls, value: object) -> object:
        """As in `table.sample`. Read as a number, true would fill whole batches with grafts."""
        return "natural" if value is True else value


_PLAIN: dict[str, Any] = {
    "burst_steps": 1,
    "layer_norm": False,
    "normalise_observations": False,
    "relative_goal": False,
    "saturation_penalty": 0.0,
    "averaged_policy": False,
    "gamma": 0.99,
    "n_step": 1,
    "prefer_new": 0,
    "synthetic": 0.0,
    "newest_grafts": 0,
    "filter_grafts": False,
}
DDPG: dict[str, Any] = _PLAIN | {
    "hidden_sizes": (400, 300),
    "critics": 1,
    "action_layer": 1,
    "output_init": 3e-3,
    "batch_size": 16,
    "actor_learning_rate": 1e-4,
    "critic_learning_rate": 1e-3,
    "critic_weight_decay": 0.01,
    "tau": 0.001,
    "policy_delay": 1,
    "target_noise": 0.0,
}
DDPG_WITH_GRAFTS: dict[str, Any] = DDPG | {"synthetic": "natural", "updates_per_graft": 1}
TD3: dict[str, Any] = _PLAIN | {
    "hidden_sizes": (256, 256),
    "batch_size": 256,
    "actor_learning_rate": 3e-4,
    "critic_learning_rate": 3e-4,
    "tau": 0.005,
}
