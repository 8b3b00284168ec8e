"""n-step returns."""

import numpy as np

from autoeg.fields import Array


def sum_windows(
    reward: Array, terminated: Array, available: Array, gamma: float
) -> tuple[Array, Array, Array]:
    """Cuts each window at its first termination, and sums it.

    `reward` and `terminated` have the axes (window, row); `available` counts each row's real steps.
    Returns each row's reward, its discount, and the flat index of its last step.
    """
    width, rows = reward.shape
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
    return total.astype(np.float32), (discount * ~ended).astype(np.float32), last
