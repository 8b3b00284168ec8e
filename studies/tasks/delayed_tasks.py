"""DelayedHopper-v0: Hopper-v5, with its rewards paid in a lump every 20 steps and at the end."""

from typing import Any

import gymnasium

DELAY = 20


class DelayedReward(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._held: list[float] = []
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        self._held.append(float(reward))
        paid = 0.0
        if terminated or truncated or len(self._held) == DELAY:
            paid, self._held = sum(self._held), []
        return observation, paid, terminated, truncated, info


def delayed_hopper(**options: Any) -> DelayedReward:
    return DelayedReward(gymnasium.make("Hopper-v5", **options))


gymnasium.register("DelayedHopper-v0", delayed_hopper, max_episode_steps=1000)
