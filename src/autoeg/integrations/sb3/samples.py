"""A table's rows in the shapes, types and units of SB3's own buffers."""

from typing import Any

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


def to_samples(
    batch: Batch,
    units: ActionUnits,
    gamma: float | None,
    timeouts_end: bool,
    env: VecNormalize | None,
    device: torch.device,
) -> ReplayBufferSamples | DictReplayBufferSamples:
    def tensor(values: Array) -> torch.Tensor:
        # A copy, so that it is contiguous and keeps no block alive. SB3 gives a single number a column.
        return torch.from_numpy(values.copy() if values.ndim > 1 else values[:, None].copy()).to(device)

    def observations(values: Any) -> Any:
        values = values if env is None else env.normalize_obs(values)
        return (
            {key: tensor(leaf) for key, leaf in values.items()}
            if isinstance(values, dict)
            else tensor(values)
        )

    rewards, discounts = _returns(batch, gamma, env)
    dones = batch.terminated | batch.truncated if timeouts_end else batch.terminated
    kind = DictReplayBufferSamples if isinstance(batch.observation, dict) else ReplayBufferSamples
    return kind(
        observations(batch.observation),
        tensor(units.to_sb3(batch.action)),
        observations(batch.next_observation),
        tensor(dones.astype(np.float32)),
        tensor(rewards),
        None if discounts is None else tensor(discounts),
    )


def _returns(batch: Batch, gamma: float | None, env: VecNormalize | None) -> tuple[Array, Array | None]:
    """Rewards and discounts. One-step rows have no discount, so that the model applies its own."""
    if gamma is None:
        return batch.reward if env is None else env.normalize_reward(batch.reward), None
    assert batch.step_rewards is not None
    taken = ~np.isnan(batch.step_rewards)
    discounts = (gamma ** taken.sum(axis=1)).astype(np.float32)
    if env is None:
        return batch.reward, discounts
    # VecNormalize clips each step's reward, so the table's sum is of no use.
    rewards = np.where(taken, env.normalize_reward(batch.step_rewards), 0)
    return (rewards @ gamma ** np.arange(taken.shape[1])).astype(np.float32), discounts
