"""Gymnasium tasks that the agents can learn."""

from autoeg.envs.spaces import is_goal_space
from autoeg.envs.tasks import make

__all__ = ["is_goal_space", "make"]
