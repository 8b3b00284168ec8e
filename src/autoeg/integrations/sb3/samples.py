"""A table's rows in the shapes, types and units of SB3's own buffers."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import DictReplayBufferSamples, ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from autoeg.batch import Batch
from autoeg.fields import Array


class ActionUnits:
    """SB3 keeps continuous actions scaled to [-1, 1]. A table keeps them as the environment took them."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._shape, self._dtype = space.shape or (), np.dtype(space.dtype)
        self._sb3_dtype = np.dtype(np.float32) if self._dtype == np.float64 else self._dtype
        self._stretch: tuple[Array, Array] | None = None
        if isinstance(space, spaces.Box) and self._dtype.kind == "f" and space.is_bounded():
            low, high = space.low.astype(np.float64), space.high.astype(np.float64)
            if (low != -1).any() or (high != 1).any():
                self._stretch = (high + low) / 2, (high - low) / 2

    def to_table(self, actions: Array) -> Array:
        actions = actions.reshape(-1, *self._shape)
        if self._stretch is None:
            return actions
        centre, radius = self._stretch
        return np.asarray(centre + radius * actions, self._dtype)

    def to_sb3(self, actions: Array) -> Array:
        if self._stretch is not None:
            centre, radius = self._stretch
            actions = (actions - centre) / radius
        return actions.reshape(len(actions), -1).astype(self._sb3_dtype, copy=False)


class Rows(NamedTuple):
    """One batch, before VecNormalize."""

    observations: Any
    actions: Array
    next_observations: Any
    dones: Array
    rewards: Array
    discounts: Array | None
    """One-step rows have none, so that the model applies its own."""
    step_rewards: Array | None


def deal(units: ActionUnits, gamma: float | None, timeouts_end: bool, block: Batch, count: int) -> list[Rows]:
    """Deals a block's rows out in turn to `count` batches, because grafted rows lie together at its end."""

    def dealt(values: Any) -> list[Any]:
        if values is None:
            return [None] * count
        if isinstance(values, dict):
            return [
                dict(zip(values, leaves, strict=True))
                for leaves in zip(*map(dealt, values.values()), strict=True)
            ]
        # SB3 gives a single number a column.
        return list(values.reshape(-1, count, *(values.shape[1:] or (1,))).swapaxes(0, 1).copy())

    dones = block.terminated | block.truncated if timeouts_end else block.terminated
    discounts = None
    if gamma is not None and block.step_rewards is not None:
        discounts = (gamma ** np.isfinite(block.step_rewards).sum(axis=1)).astype(np.float32)
    seen, actions, after = block.observation, units.to_sb3(block.action), block.next_observation
    columns = seen, actions, after, dones.astype(np.float32), block.reward, discounts, block.step_rewards
    return list(map(Rows, *map(dealt, columns)))


def to_samples(
    rows: Rows, gamma: float | None, env: VecNormalize | None, device: torch.device
) -> ReplayBufferSamples | DictReplayBufferSamples:
    def tensor(values: Any) -> Any:
        if isinstance(values, dict):
            return {key: tensor(leaf) for key, leaf in values.items()}
        return None if values is None else torch.from_numpy(values).to(device)

    if env is not None:
        rows = _normalized(rows, gamma, env)
    kind = DictReplayBufferSamples if isinstance(rows.observations, dict) else ReplayBufferSamples
    return kind(*map(tensor, rows[:-1]))


def _normalized(rows: Rows, gamma: float | None, env: VecNormalize) -> Rows:
    if gamma is None or rows.step_rewards is None:
        rewards = env.normalize_reward(rows.rewards)
    else:
        # VecNormalize clips each step's reward, so the table's sum is of no use.
        steps = np.nan_to_num(env.normalize_reward(rows.step_rewards))
        rewards = (steps @ gamma ** np.arange(steps.shape[1]))[:, None].astype(np.float32)
    return rows._replace(
        observations=env.normalize_obs(rows.observations),
        next_observations=env.normalize_obs(rows.next_observations),
        rewards=rewards,
    )
