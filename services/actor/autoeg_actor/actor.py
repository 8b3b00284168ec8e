"""Steps one environment and writes what happens. No threads and no sockets of its own."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autoeg.envs.goals import set_run_step
from autoeg.envs.rewards import as_reward
from autoeg.envs.spaces import ActionBounds
from autoeg.envs.tasks import Env
from autoeg.fields import Array
from autoeg.policy import Policy
from autoeg_actor.exploration import Exploration
from autoeg_actor.settings import ActorSettings

if TYPE_CHECKING:
    from autoeg import Writer


class _Step(NamedTuple):
    action: Array
    reward: float
    observation: Any
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Actor:
    def __init__(
        self,
        settings: ActorSettings,
        env: Env,
        writer: Writer,
        seed: int | Sequence[int] = 0,
        extras: Collection[str] = (),
    ) -> None:
        """`extras` names the entries of each step's `info` that the table stores."""
        self._extras = extras
        self._env = env
        self._run_step = 0
        self._writer = writer
        self._bounds = ActionBounds.of(env.action_space)
        rng = np.random.default_rng(seed)
        self._reset_seed: int | None = int(rng.integers(2**31))
        self._exploration = Exploration(settings, self._bounds.size, rng)
        self._policy: Policy | None = None
        self.policy_version: int | None = None
        self._observation: Any = None  # None between episodes.
        self._unwritten: _Step | None = None

    def use(self, policy: Policy, version: int | None) -> None:
        """Act by `policy` from the next step on."""
        self._policy, self.policy_version = policy, version

    def set_run_step(self, step: int) -> None:
        """The steps that all actors have taken, for a task whose tolerance moves."""
        self._run_step = step

    def step(self, warming_up: bool = False) -> bool:
        """Take and write one step, at random while warming up. Returns whether it ended the episode.

        If the writer is held up, the step is kept: the next call writes it and takes no new one.
        """
        if self._unwritten is None:
            self._unwritten = self._act(warming_up)
        action, reward, observation, terminated, truncated, info = self._unwritten
        extras = {key: info[key] for key in self._extras if key in info} or None
        self._writer.step(action, reward, observation, terminated, truncated, extras=extras)
        self._unwritten = None
        self._observation = None if terminated or truncated else observation
        return terminated or truncated

    def _act(self, warming_up: bool) -> _Step:
        if self._observation is None:
            set_run_step(self._env, self._run_step)
            observation, _ = self._env.reset(seed=self._reset_seed)
            self._writer.reset(observation, policy_version=self.policy_version)
            self._observation, self._reset_seed = observation, None
            self._exploration.start_episode()
        if warming_up or self._policy is None:
            unit = self._exploration.random_action()
        else:
            unit = self._exploration.around(self._policy.unit_action(self._observation))
        action = self._bounds.from_unit(unit)
        # Some tasks rescale the array that they are given, in place.
        observation, reward, terminated, truncated, info = self._env.step(action.copy())
        self._run_step += 1
        return _Step(action, as_reward(reward), observation, bool(terminated), bool(truncated), info)
