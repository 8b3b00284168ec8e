"""n-step returns."""

import numpy as np

from autoeg.fields import Array
from autoeg.options import SampleOptions


def sum_windows(
    reward: Array, terminated: Array, available: Array, options: SampleOptions
) -> tuple[dict[str, Array], Array]:
    """Cuts each window at its first termination, and sums it.

    `reward` and `terminated` have the axes (window * row); `available` counts each row's real steps.
    Returns a batch's reward and discount, and the index of each row's last step.
    """
    width, rows, gamma = options.n_step, len(available), options.gamma
    reward, terminated = reward.reshape(width, rows), terminated.reshape(width, rows)
    total = reward[0].astype(np.float64)
    discount = np.full(rows, gamma)
    last = np.arange(rows)
    ended = terminated[0].copy()
    for step in range(1, width):
        going = ~ended & (step < available)
        if not going.any():
            break
        total += going * discount * reward[step]
        discount *= np.where(going, gamma, 1.0)
        last += going * rows
        ended |= going & terminated[step]
    columns = {"reward": total.astype(np.float32), "discount": (discount * ~ended).astype(np.float32)}
    if options.step_rewards:
        taken = np.arange(width) <= last[:, None] // rows
        columns["step_rewards"] = np.where(taken, reward.T, np.nan).astype(np.float32)
    return columns, last


def as_sequences(columns: dict[str, Array], length: int | None) -> dict[str, Array]:
    """Splits each column's first axis into (sequence, time)."""
    if not length:
        return columns
    return {name: values.reshape(-1, length, *values.shape[1:]) for name, values in columns.items()}
