"""Times Stable-Baselines3 on a table, beside the same model on SB3's own buffer.

    python benchmarks/sb3.py [CASE ...] [--seconds 8] [--store URL]

Replay runs as its own process, and syncs each write to a journal on disk. The two models take turns of
half a second, so that a change in the machine's speed falls on both. A turn is one call of learn(), which
ends by waiting for the journal: that wait is counted. Exits with 1 if a case misses the target.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import gymnasium_robotics
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.envs import FakeImageEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from autoeg.integrations.sb3 import HerReplayBuffer, ReplayBuffer

TARGET_SLOWDOWN = 0.05
TURN_SECONDS = 0.5


@dataclass
class Case:
    """SB3's default settings, after `filled` random steps."""

    algorithm: Any
    task: str
    filled: int = 5000
    policy: str = "MlpPolicy"
    copies: int = 1
    normalize: bool = False
    hindsight: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


# Random 84x84 frames, which do not compress.
gymnasium.register("Noise-v0", FakeImageEnv)

CASES = {
    "sac": Case(sb3.SAC, "Pendulum-v1"),
    "td3": Case(sb3.TD3, "Hopper-v5"),
    "ddpg-wide": Case(sb3.DDPG, "Humanoid-v5", filled=2000),
    "dqn": Case(sb3.DQN, "CartPole-v1"),
    "dqn-large": Case(sb3.DQN, "CartPole-v1", filled=50_000),
    "dqn-images": Case(
        sb3.DQN, "Noise-v0", filled=2000, policy="CnnPolicy", settings={"buffer_size": 20_000}
    ),
    "td3-vector": Case(sb3.TD3, "Pendulum-v1", copies=8, normalize=True, settings={"n_steps": 3}),
    "sac-her": Case(sb3.SAC, "FetchReach-v4", filled=1000, policy="MultiInputPolicy", hindsight=True),
}


@contextmanager
def replay(store: str | None) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--port=0", "--http-port=0", f"--store={store or folder}"]
        command = [sys.executable, "-m", "autoeg_cli", "replay", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                yield next(found[1] for line in process.stdout if (found := re.match(r"replay: (\S+)", line)))
            finally:
                process.terminate()


def build(case: Case, table: dict[str, Any] | None) -> Any:
    env: VecEnv = DummyVecEnv([lambda: gymnasium.make(case.task)] * case.copies)
    env = VecNormalize(env) if case.normalize else env
    settings = dict(case.settings)
    if table is None:
        settings["replay_buffer_class"] = sb3.HerReplayBuffer if case.hindsight else None
    else:
        settings["replay_buffer_class"] = HerReplayBuffer if case.hindsight else ReplayBuffer
        settings["replay_buffer_kwargs"] = table | {"n_steps": settings.pop("n_steps", 1)}
    model = case.algorithm(case.policy, env, learning_starts=case.filled, device="cpu", seed=0, **settings)
    return model.learn(case.filled + 8 * case.copies, log_interval=None)


def seconds_for(model: Any, steps: int) -> float:
    began = time.perf_counter()
    model.learn(steps, log_interval=None, reset_num_timesteps=False)
    return time.perf_counter() - began


def measure(name: str, address: str, seconds: float) -> bool:
    case = CASES[name]
    theirs, ours = build(case, None), build(case, {"address": address, "table": f"{name}-{time.time_ns()}"})
    unit = 4 * case.copies
    steps = unit * max(1, round(TURN_SECONDS / (seconds_for(theirs, 4 * unit) / 4)))
    turns = np.zeros((max(4, round(seconds / TURN_SECONDS / 2)), 2))
    for turn, times in enumerate(turns):
        for side in (0, 1) if turn % 2 else (1, 0):
            times[side] = seconds_for((theirs, ours)[side], steps)
    ours.replay_buffer.table.delete()
    ours.replay_buffer.close()

    resampled = turns[np.random.default_rng(0).integers(len(turns), size=(2000, len(turns)))].sum(axis=1)
    low, high = np.quantile(resampled[:, 1] / resampled[:, 0] - 1, [0.025, 0.975])
    their_rate, our_rate = steps / turns.mean(axis=0)
    slowdown = their_rate / our_rate - 1
    verdict = "met" if slowdown < TARGET_SLOWDOWN else "MISSED"
    interval = f"[{low:+.1%}, {high:+.1%}]"
    print(f"{name:12}{their_rate:10,.0f}{our_rate:10,.0f}{slowdown:+10.1%}  {interval}  {verdict}")
    return bool(slowdown < TARGET_SLOWDOWN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seconds", type=float, default=8, help="timed seconds for each case")
    parser.add_argument("--store", help="replay's store; SQLite in a temporary folder by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)!r}: choose from {', '.join(CASES)}")
    gymnasium.register_envs(gymnasium_robotics)
    torch.set_num_threads(1)
    print(
        f"{'steps/s':12}{'SB3':>10}{'table':>10}{'slowdown':>10}  95% interval, target {TARGET_SLOWDOWN:.0%}"
    )
    with replay(arguments.store) as address:
        met = [measure(name, address, arguments.seconds) for name in arguments.cases or CASES]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
