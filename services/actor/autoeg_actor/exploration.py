"""Turns a policy's actions into exploring ones. All actions here are flat and in [-1, 1]."""

import numpy as np

from autoeg.fields import Array
from autoeg_actor.settings import ActorSettings


class Exploration:
    def __init__(self, settings: ActorSettings, size: int, rng: np.random.Generator) -> None:
        self._settings = settings
        self._rng = rng
        self._noise = np.zeros(size)
        # Gaussian noise is the Ornstein-Uhlenbeck process that keeps nothing of its last value.
        self._memory = 1 - settings.noise_theta if settings.noise == "ornstein-uhlenbeck" else 0.0

    def start_episode(self) -> None:
        self._noise[:] = 0

    def random_action(self) -> Array:
        return self._rng.uniform(-1, 1, len(self._noise))

    def around(self, action: Array) -> Array:
        """May leave [-1, 1]: the caller clips to the task's bounds."""
        if self._settings.random_action_share and self._rng.random() < self._settings.random_action_share:
            return self.random_action()
        self._noise *= self._memory
        self._noise += self._rng.normal(0, self._settings.noise_scale, len(self._noise))
        noisy: Array = action + self._noise
        return noisy
