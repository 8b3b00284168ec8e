"""The paper's six Roboschool tasks, as Gymnasium tasks. They need Python 3.7, so each runs in a child."""

import os
import subprocess
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

NAMES = ("Walker2d", "Hopper", "HalfCheetah", "AtlasForwardWalk", "Humanoid", "HumanoidFlagrun")
_SERVER = Path(__file__).with_name("roboschool_server.py")
_SET_UP = "set ROBOSCHOOL_PYTHON to a Python 3.7 with roboschool, as docs/replication.md shows"


class Roboschool(gymnasium.Env[Any, Any]):
    def __init__(self, task: str) -> None:
        if not (python := os.environ.get("ROBOSCHOOL_PYTHON")):
            raise gymnasium.error.DependencyNotInstalled(_SET_UP)
        self._server, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [python, "-s", _SERVER, task, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                # Without these two, a seed does not repeat.
                env={**os.environ, "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "PYTHONPATH": ""},
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is the parent's to handle. The child ends when its pipe closes.
            )
        try:
            observation_shape, action_shape = self._server.recv()
        except EOFError:
            self.close()
            raise gymnasium.error.DependencyNotInstalled(f"{python} could not make it: {_SET_UP}") from None
        self.observation_space = Box(-np.inf, np.inf, observation_shape, np.float32)
        self.action_space = Box(-1, 1, action_shape, np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._server.send(("reset", int(self.np_random.integers(2**31))))
        return np.array(self._server.recv(), np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._server.send(("step", action.tolist()))
        observation, reward, fell = self._server.recv()
        return np.array(observation, np.float32), reward, fell, False, {}

    def close(self) -> None:
        self._server.close()
        self._child.wait()


for name in NAMES:
    task = f"Roboschool{name}-v1"
    gymnasium.register(task, Roboschool, max_episode_steps=1000, kwargs={"task": task})
