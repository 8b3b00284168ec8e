"""Try a goal task's own compute_reward on a few steps, to learn what its table must store."""

import copy
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from autoeg.envs.rewards import as_reward
from autoeg.envs.tasks import Env
from autoeg.errors import InvalidInput

_TRIAL_STEPS = 20
_VERDICTS = {"is_success", "success"}


class _WatchedInfo(dict[str, Any]):
    def __init__(self, info: dict[str, Any], read: set[str]) -> None:
        super().__init__(info)
        self._read = read

    def __getitem__(self, key: str) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def functions_of(task: Any) -> dict[str, Any]:
    """`Hindsight`'s functions for an unwrapped task. Without compute_terminated, endings stay as recorded."""
    ending = getattr(task, "compute_terminated", None)
    return {
        "compute_reward": task.compute_reward,
        **({"compute_terminated": ending} if ending else {}),
    }


def extras_read(env: Env) -> dict[str, Box]:
    """The spaces of the `info` entries that the task's functions read. Plays a few steps of `env`."""
    functions = functions_of(env.unwrapped)
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    env.reset(seed=0)
    extras: dict[str, Box] = {}
    for _ in range(_TRIAL_STEPS):
        observation, reward, terminated, truncated, info = env.step(actions.sample())
        achieved, desired, read = observation["achieved_goal"], observation["desired_goal"], set[str]()
        # Success and failure often read different entries.
        answers = [
            function(achieved, goal, _WatchedInfo(info, read))
            for function in functions.values()
            for goal in (desired, achieved)
        ]
        if not np.allclose(answers[0], as_reward(reward), rtol=1e-4, atol=1e-5):
            raise InvalidInput(f"its compute_reward gives {answers[0]} for a step that paid {reward}")
        if verdicts := read & _VERDICTS:
            raise InvalidInput(f'its reward reads info["{min(verdicts)}"], which holds only for the old goal')
        extras |= {key: _space_of(key, info[key]) for key in sorted(read)}
        if terminated or truncated:
            env.reset()
    return extras


def _space_of(key: str, value: Any) -> Box:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InvalidInput(f'its reward reads info["{key}"], which is not a number or an array of numbers')
    if array.dtype.kind == "b":
        return Box(0, 1, array.shape, np.bool_)  # type: ignore[arg-type]
    return Box(-np.inf, np.inf, array.shape, np.float64)
