"""DDPG in plain PyTorch. It polls the tutor for epsilon, and publishes its policy to AutoEG's actors.

autoeg serve &
autoeg actor Pendulum-v1 &
python examples/torch_learner.py
"""

import argparse
import copy
from itertools import islice

import gymnasium
import numpy as np
import torch
from torch import nn

import autoeg
from autoeg.envs.spaces import ActionBounds
from autoeg.policy import Policy, Standardiser

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", default="Pendulum-v1")
parser.add_argument("--table", default="Pendulum-v1")
parser.add_argument("--replay", default="localhost:7400")
parser.add_argument("--tutor", default="http://localhost:7402")
parser.add_argument("--updates", type=int, default=8000)
arguments = parser.parse_args()

env = gymnasium.make(arguments.task)
table = autoeg.connect(arguments.replay).table(arguments.table, env.observation_space, env.action_space)
tutor = autoeg.Tutor(arguments.tutor)
bounds, width = ActionBounds.of(table.action_space), table.observation_space.shape[0]


def network(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


def value(critic: nn.Module, observation: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    return critic(torch.cat([observation, action], dim=1)).squeeze(1)


def publish(actor: nn.Sequential) -> None:
    layers = tuple((layer.weight.numpy(force=True), layer.bias.numpy(force=True)) for layer in actor[::2])
    table.publish_policy(Policy(layers, Standardiser(np.zeros(width), np.ones(width)), bounds).to_bytes())


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


torch.manual_seed(0)
actor, critic = live = nn.ModuleList([network(width, bounds.size), network(width + bounds.size, 1)])
target_actor, target_critic = targets = copy.deepcopy(live)
actor_optimizer, critic_optimizer = (torch.optim.Adam(net.parameters(), 1e-3) for net in live)

publish(actor)  # After their warm-up, actors wait for a first policy.
epsilon = tutor.epsilon(table.name)
with table.batches(128, n_step=3, gamma=0.98, synthetic=0.1, epsilon=epsilon) as batches:
    for update, batch in enumerate(islice(batches, arguments.updates), 1):
        fields = batch.observation, bounds.to_unit(batch.action), batch.reward, batch.discount
        observation, action, reward, discount = (torch.as_tensor(field).float() for field in fields)
        with torch.no_grad():
            after = torch.as_tensor(batch.next_observation).float()
            target = reward + discount * value(target_critic, after, target_actor(after).tanh())
        descend(critic_optimizer, nn.functional.mse_loss(value(critic, observation, action), target))
        descend(actor_optimizer, -value(critic, observation, actor(observation).tanh()).mean())
        for slow, fast in zip(targets.parameters(), live.parameters(), strict=True):
            slow.data.lerp_(fast.data, 0.02)
        if update % 50 == 0:
            publish(actor)
            batches.epsilon = tutor.epsilon(table.name)  # Grafts with a looser seam are left out.
        if update % 500 == 0:
            print(f"update {update}: epsilon {batches.epsilon:.3f}, mean target {target.mean():.2f}")
