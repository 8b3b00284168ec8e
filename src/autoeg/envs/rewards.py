"""A task's reward as one number."""

from typing import Any

import numpy as np

from autoeg.errors import InvalidInput


def as_reward(reward: Any) -> float:
    """A task with one action easily returns an array of one value, which float() refuses."""
    try:
        return float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise InvalidInput(
            f"the task's step gave the reward {reward!r:.60}, which is not one number"
        ) from None
