import copy

import numpy as np
import pytest
import torch

from autoeg_tutor.agent import Agent
from autoeg_tutor.settings import TutorSettings


def as_torch(network):
    return [torch.tensor(layer, requires_grad=True) for layer in network.layers]


def forward(layers, state, action=None):
    first, second, last = layers
    middle = torch.relu(state @ first[:-1] + first[-1])
    middle = middle if action is None else torch.cat([middle, action], 1)
    return torch.relu(middle @ second[:-1] + second[-1]) @ last[:-1] + last[-1]


def flat(tensors):
    return torch.cat([tensor.detach().ravel() for tensor in tensors]).numpy()


@pytest.mark.parametrize("extra", [{"weight_decay": 0.01, "centring": 0}, {"centring": 0.5}])
def test_updates_match_torchs_autograd_and_adam(extra):
    settings = TutorSettings(hidden=(8, 6), actor_rate=0.01, critic_rate=0.02, gamma=0.9, tau=0.1, **extra)
    agent = Agent(settings, seed=3)
    actor, critic = as_torch(agent.actor), as_torch(agent.critic)
    target_actor, target_critic = copy.deepcopy((actor, critic))
    actor_adam = torch.optim.Adam(actor, settings.actor_rate)
    critic_adam = torch.optim.Adam(critic, settings.critic_rate, weight_decay=settings.weight_decay)
    rng = np.random.default_rng(0)

    for _ in range(10):
        batch = rng.normal(size=(16, 7)).astype(np.float32)
        batch[:, 6] = batch[:, 6] > 0.5
        agent.update(batch)

        state, action, reward, next_state, terminal = torch.tensor(batch).split([2, 1, 1, 2, 1], 1)
        with torch.no_grad():
            next_value = forward(target_critic, next_state, forward(target_actor, next_state).tanh())
        critic_adam.zero_grad()
        (
            forward(critic, state, action) - (reward + 0.9 * (1 - terminal) * next_value)
        ).square().mean().backward()
        critic_adam.step()
        actor_adam.zero_grad()
        output = forward(actor, state)
        (settings.centring * output.square() - forward(critic, state, output.tanh())).mean().backward()
        actor_adam.step()
        with torch.no_grad():
            for follower, leader in zip(target_actor + target_critic, actor + critic, strict=True):
                follower.lerp_(leader, 0.1)

        gradient = flat(layer.grad for layer in actor)
        assert np.abs(gradient).max() > 0
        np.testing.assert_allclose(agent.actor.gradient, gradient, atol=1e-3 * np.abs(gradient).max())

    ours = agent.actor, agent.critic, agent.target_actor, agent.target_critic
    for network, layers in zip(ours, (actor, critic, target_actor, target_critic), strict=True):
        np.testing.assert_allclose(network.parameters, flat(layers), atol=1e-4)


def test_gradients_match_torch_for_both_inputs():
    critic = Agent(TutorSettings(hidden=(8, 6)), seed=0).critic
    rng = np.random.default_rng(1)
    critic.parameters[:] = rng.normal(size=critic.parameters.size)
    state, action, slope = np.split(rng.normal(size=(5, 4)).astype(np.float32), [2, 3], axis=1)
    critic.forward(state, action)
    at_action = critic.backward(slope)

    layers, torch_action = as_torch(critic), torch.tensor(action, requires_grad=True)
    forward(layers, torch.tensor(state), torch_action).backward(torch.tensor(slope))
    np.testing.assert_allclose(critic.gradient, flat(layer.grad for layer in layers), atol=1e-5)
    np.testing.assert_allclose(at_action, torch_action.grad, atol=1e-5)
