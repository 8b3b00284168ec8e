"""The grafter's settings. The defaults are the recipe `default`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_POSITIONS = 1000


class GrafterSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    index: Literal["nearest", "binned"] = Field(
        "nearest",
        description="nearest: the whole library, by standardised RMS distance. "
        "binned: the state's own bin, by Wasserstein distance, as in the paper.",
    )
    epsilon: float = Field(
        0.3, ge=0, le=1e6, description="The bound on a seam's error when no tutor gives one."
    )
    theta: int = Field(5, ge=1, le=100, description="The most grafts kept per episode.")
    extractions: int = Field(10, ge=1, le=MAX_POSITIONS, description="Draws of a tail to store, per episode.")
    attempts: int = Field(10, ge=1, le=MAX_POSITIONS, description="Draws of a head to graft, per episode.")
    density: float = Field(
        0.25, ge=0, le=1, description="Long episodes get this many draws of each per step."
    )
    tails: int = Field(1, ge=1, le=100, description="The most tails joined to one head, best first.")
    library_size: int = Field(16_384, ge=1, le=10_000_000, description="The most tails stored per table.")
    max_relief: float = Field(
        1.5,
        ge=1,
        le=10,
        description="nearest: the most that distances are divided by where close pairs are rare.",
    )
    bin_width: float = Field(1.0, ge=1e-9, description="binned: a bin's width in every coordinate.")
    bin_size: int = Field(1000, ge=1, le=1_000_000, description="binned: the most tails in a bin.")
    max_segments: int = Field(2, ge=2, le=16, description="The most segments in a graft.")
    seam_cost: float = Field(
        0.1,
        ge=0,
        le=1e6,
        description="What each seam after the first costs, as a share of the graft's return.",
    )
    control: bool = Field(
        False,
        description="For studies: in place of each graft, add one of its sources as a whole real episode.",
    )


PAPER: dict[str, Any] = {
    "index": "binned",
    "epsilon": 0.5,
    "density": 0.0,
    "tails": 5,
    "library_size": 500_000,
}
