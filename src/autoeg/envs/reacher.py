"""Gymnasium's Reacher as a goal task with a sparse reward (docs/goal-tasks.md)."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.mujoco.reacher_v5 import ReacherEnv
from gymnasium.spaces import Box, Dict
from gymnasium.utils import EzPickle
from numpy.typing import NDArray

from autoeg.envs.reacher_reward import ReacherReward
from autoeg.errors import InvalidInput

Observation = dict[str, NDArray[np.float64]]
_VIEW_OPTIONS = ("width", "height", "camera_id", "camera_name", "default_camera_config")


class SparseReacher(gymnasium.Env[Observation, NDArray[np.float32]], EzPickle):
    """The options are `ReacherReward`'s fields.

    The tolerance moves at each reset, by the steps since the last seeded one. A run that has several copies,
    or that resumes, keeps its own count in `run_step`.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        EzPickle.__init__(self, render_mode, **options)
        view = {name: options.pop(name) for name in _VIEW_OPTIONS if name in options}
        self.reward = ReacherReward.parse("SparseReacher", options)
        self.tolerance_schedule = self.reward.tolerance_schedule
        self.tolerance = self.reward.initial_tolerance or self.reward.tolerance
        self.run_step: float | None = None
        self._own_steps = 0
        self.render_mode = render_mode
        self._arm: Any = ReacherEnv(render_mode=render_mode, **view)
        self._fingertip, self._target = (
            self._arm.data.body(name).xpos[:2] for name in ("fingertip", "target")
        )
        self.action_space = self._arm.action_space
        point = Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = Dict(  # type: ignore[assignment]
            observation=Box(-np.inf, np.inf, (8,), np.float64), achieved_goal=point, desired_goal=point
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._own_steps = 0
        if self.tolerance_schedule:
            self.tolerance = self.tolerance_schedule.at(
                self._own_steps if self.run_step is None else self.run_step
            )
        self._arm.np_random = self.np_random
        state, _ = self._arm.reset()
        self._goal = self._target.copy()
        return self._observe(state), {"tolerance": self.tolerance}

    def step(self, action: NDArray[np.float32]) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        state, shaped_reward, *_ = self._arm.step(action)
        self._own_steps += 1
        observation = self._observe(state)
        distance = self.reward.distance(observation["achieved_goal"], self._goal)
        energy = float(np.square(action, dtype=np.float64).sum())
        info = {
            "is_success": bool(distance <= self.tolerance),
            "shaped_reward": float(shaped_reward),
            "energy": energy,
            "tolerance": self.tolerance,
        }
        return observation, float(self.reward.pay(distance, energy, self.tolerance)), False, False, info

    def compute_reward(self, achieved_goal: NDArray[Any], desired_goal: NDArray[Any], info: Any) -> Any:
        """For one step or many, by the current tolerance. `info` is one dict, or one for each step."""
        energy = _energy_in(info) if self.reward.reads_energy else 0.0
        return self.reward.pay(self.reward.distance(achieved_goal, desired_goal), energy, self.tolerance)

    def compute_terminated(self, achieved_goal: NDArray[Any], desired_goal: NDArray[Any], info: Any) -> Any:
        return np.zeros(np.shape(achieved_goal)[:-1], bool)[()]

    compute_truncated = compute_terminated

    def render(self) -> Any:
        return self._arm.render()

    def close(self) -> None:
        self._arm.close()

    def _observe(self, state: NDArray[np.float64]) -> Observation:
        # Reacher's own observation also holds the target, which would contradict a relabelled goal.
        angles, velocities = state[:4], state[6:8]
        return {
            "observation": np.concatenate([angles, velocities, self._fingertip]),
            "achieved_goal": self._fingertip.copy(),
            "desired_goal": self._goal.copy(),
        }


def _energy_in(info: Any) -> Any:
    try:
        return info["energy"] if isinstance(info, Mapping) else np.array([each["energy"] for each in info])
    except (KeyError, TypeError):
        raise InvalidInput(
            'SparseReacher: the reward depends on the action, so compute_reward needs info["energy"]. '
            "Pass the step's info (Stable-Baselines3: copy_info_dict=True), or set action_cost=0."
        ) from None
