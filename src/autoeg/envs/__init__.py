"""Gymnasium tasks that the agents can learn. Importing this registers SparseReacher-v0."""

import gymnasium

from autoeg.envs.spaces import is_goal_space
from autoeg.envs.tasks import Task, make

__all__ = ["Task", "is_goal_space", "make"]

gymnasium.register("SparseReacher-v0", "autoeg.envs.reacher:SparseReacher", max_episode_steps=50)
