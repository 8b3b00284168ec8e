"""SB3's HerReplayBuffer, with its arguments, on a table."""

from typing import Any

import numpy as np
from stable_baselines3 import her
from stable_baselines3.common.vec_env import VecEnv

from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.integrations.sb3.buffer import ReplayBuffer
from autoeg.schema import Space


class HerReplayBuffer(ReplayBuffer, her.HerReplayBuffer):
    """Rewards come from the environment's compute_reward, and endings stay as recorded, as in SB3.

    It derives from SB3's class because SB3 hands the environment to no other buffer.
    """

    env = None

    def __init__(
        self,
        buffer_size: int,
        observation_space: Space,
        action_space: Space,
        env: VecEnv,
        *arguments: Any,
        n_sampled_goal: int = 4,
        goal_selection_strategy: her.GoalSelectionStrategy | str = "future",
        copy_info_dict: bool = False,
        **more: Any,
    ) -> None:
        if "hindsight" in more:
            raise InvalidInput("HerReplayBuffer sets hindsight itself: pass your own to ReplayBuffer")
        if copy_info_dict and not more.get("extras"):
            raise InvalidInput(
                "a table stores only declared parts of `info`: name those that compute_reward reads, "
                'as in extras={"is_success": gymnasium.spaces.Box(0, 1, ())}'
            )
        chosen = goal_selection_strategy
        strategy = chosen if isinstance(chosen, str) else chosen.name
        more["hindsight"] = {"strategy": strategy.lower(), "k": n_sampled_goal, "terminates": False}
        super().__init__(buffer_size, observation_space, action_space, *arguments, **more)
        self.env = env

    def _table_settings(self) -> dict[str, Any]:
        env, shape = self.env, self.obs_shape["achieved_goal"]
        if env is None:
            raise InvalidInput("a loaded HerReplayBuffer needs its environment: call set_env()")

        def compute_reward(achieved: Array, desired: Array, infos: Any) -> Any:
            goals = (np.reshape(goal, (-1, *shape)) for goal in (achieved, desired))
            return env.env_method("compute_reward", *goals, np.atleast_1d(infos), indices=[0])[0]

        settings = self._target.settings
        return settings | {"hindsight": settings["hindsight"] | {"compute_reward": compute_reward}}

    def truncate_last_trajectory(self) -> None:
        """A loaded buffer always begins new episodes, and the table keeps the old ones as truncated."""
