"""TorchRL's collector and TD3 loss on a prioritized table.

autoeg serve &
python examples/torchrl_td3.py
"""

import argparse

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers import DtypeObservation, RescaleAction
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, AdditiveGaussianModule, TanhModule, ValueOperator
from torchrl.objectives import SoftUpdate, TD3Loss

import autoeg
from autoeg.integrations.torchrl import ReplayBuffer

GAMMA, FRAMES = 0.98, 50

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", default="Pendulum-v1")
parser.add_argument("--table", default="torchrl-td3")
parser.add_argument("--replay", default="localhost:7400")
parser.add_argument("--steps", type=int, default=10_000)
arguments = parser.parse_args()

torch.manual_seed(0)
task = DtypeObservation(RescaleAction(gymnasium.make(arguments.task), -1, 1), np.float32)
env = GymWrapper(task)
table = autoeg.connect(arguments.replay).table(
    arguments.table, task.observation_space, task.action_space, sampler="prioritized"
)
buffer = ReplayBuffer(table, batch_size=128, prefetch=8, n_step=3, gamma=GAMMA)

inputs, outputs = task.observation_space.shape[0], task.action_space.shape[0]
hidden = {"num_cells": [64, 64], "activation_class": torch.nn.ReLU}
actor = TensorDictSequential(
    TensorDictModule(MLP(inputs, outputs, **hidden), ["observation"], ["raw"]),
    TanhModule(["raw"], ["action"], spec=env.action_spec),
)
critic = ValueOperator(MLP(inputs + outputs, 1, **hidden), ["observation", "action"])
loss = TD3Loss(actor, critic, action_spec=env.action_spec)
loss.make_value_estimator(gamma=GAMMA)
targets = SoftUpdate(loss, tau=0.02)
# A critic that learns faster than the actor keeps early errors from saturating the actor's tanh.
groups = [(loss.actor_network_params, 1e-3), (loss.qvalue_network_params, 5e-3)]
optimizer = torch.optim.Adam([{"params": part.values(True, True), "lr": rate} for part, rate in groups])

explorer = TensorDictSequential(actor, AdditiveGaussianModule(env.action_spec, sigma_init=0.4))
for steps in Collector(env, explorer, frames_per_batch=FRAMES, total_frames=arguments.steps):
    buffer.extend(steps)
    for _ in range(FRAMES // 2):
        sample = buffer.sample()
        losses = loss(sample)  # Applies "priority_weight", and writes "td_error".
        optimizer.zero_grad()
        (losses["loss_actor"] + losses["loss_qvalue"]).backward()
        optimizer.step()
        targets.step()
        buffer.update_tensordict_priority(sample)
buffer.shutdown()

with torch.no_grad():
    returns = [env.rollout(1000, actor)["next", "reward"].sum() for _ in range(20)]
print(f"return: {torch.stack(returns).mean():.2f}")
