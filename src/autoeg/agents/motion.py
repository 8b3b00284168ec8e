"""Draws a goal task's agent to the things that it can move.

Until an arm touches its block, every new goal is where the block already lies, and hindsight teaches
nothing. So a failure costs less if the achieved goal moved. That fades as motion becomes common in the
table: a lasting relief teaches the arm to nudge the block about, wherever the goal is.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from autoeg.agents.settings import AgentSettings
from autoeg.fields import Array

if TYPE_CHECKING:
    from autoeg import Batch

_COMMON_MOTION = 0.25  # The share of a batch that has moved when the relief ends.


def relieved_rewards(batch: Batch, settings: AgentSettings) -> Array:
    """Motion is measured over each row's whole n-step window."""
    shift = np.subtract(
        batch.next_observation["achieved_goal"], batch.observation["achieved_goal"], dtype=float
    )
    moved = np.linalg.norm(shift.reshape(len(shift), -1), axis=1) > settings.motion_threshold
    relief = settings.motion_relief * max(0, 1 - moved.mean() / _COMMON_MOTION)
    return np.where(moved & (batch.reward < 0), batch.reward * (1 - relief), batch.reward)
