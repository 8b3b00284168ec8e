"""Stock Stable-Baselines3 SAC on a table, with 3-step returns and a share of grafted rows.

autoeg serve &
python examples/sb3_sac.py
"""

import argparse

from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy

from autoeg.integrations.sb3 import ReplayBuffer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", default="Pendulum-v1")
parser.add_argument("--table", default="sb3-sac")
parser.add_argument("--replay", default="localhost:7400")
parser.add_argument("--tutor", default="http://localhost:7402")
parser.add_argument("--steps", type=int, default=8000)
arguments = parser.parse_args()

model = SAC(
    "MlpPolicy",
    arguments.task,
    learning_rate=3e-3,
    batch_size=128,
    policy_kwargs={"net_arch": [64, 64]},
    replay_buffer_class=ReplayBuffer,
    replay_buffer_kwargs={
        "address": arguments.replay,
        "table": arguments.table,
        "n_steps": 3,
        "synthetic": 0.1,
        "tutor": arguments.tutor,
    },
    seed=0,
)
model.learn(arguments.steps)
mean, _ = evaluate_policy(model, model.get_env(), n_eval_episodes=20)
print(f"return: {mean:.2f}")
