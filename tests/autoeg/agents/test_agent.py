import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from torch.nn import functional

import autoeg
from autoeg.agents.agent import Agent
from autoeg.agents.moments import Moments
from autoeg.agents.network import layers_of
from autoeg.agents.settings import AgentSettings
from tests.support.slide import batch_of, random_batch

OBSERVATIONS, ACTIONS = Box(-np.inf, np.inf, (5,), np.float64), Box(-1, 1, (2,))
SMALL = {"hidden_sizes": (24, 16), "batch_size": 32, "precision": "float32"}
PLAIN = SMALL | {"normalise_observations": False, "layer_norm": False, "saturation_penalty": 0}
PLAIN |= {"averaged_policy": False}
VARIANTS = {
    "td3": PLAIN,
    "ddpg": PLAIN
    | {"critics": 1, "action_layer": 1, "policy_delay": 1, "target_noise": 0, "critic_weight_decay": 0.01},
    "layer norm": PLAIN | {"layer_norm": True, "hidden_sizes": (24, 16, 8), "critics": 3, "action_layer": 1},
    "wide": PLAIN | {"hidden_sizes": (128, 136), "batch_size": 128},  # oneDNN's, on a CPU with AVX-512.
    "wide, one critic": PLAIN
    | {"hidden_sizes": (128, 136), "batch_size": 128, "critics": 1, "action_layer": 1},
    "averaged policy": PLAIN | {"averaged_policy": True},
    "goal": PLAIN
    | {
        "target_min": -0.5,
        "target_max": 0,
        "action_penalty": 0.7,
        "saturation_penalty": 0.3,
        "target_noise": 0.6,
    },
}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def make(seed=0, **settings):
    return Agent(AgentSettings(**settings), OBSERVATIONS, ACTIONS, seed)


class Textbook:
    """The same algorithm on autograd and torch.optim, one critic at a time."""

    def __init__(self, agent):
        self.agent, self.settings, self.updates = agent, agent.settings, 0
        self.actor = agent.actor.parameters.cpu().clone().requires_grad_()
        self.critics = agent.critics.parameters.cpu().clone().requires_grad_()
        self.target_actor, self.target_critics = self.actor.detach().clone(), self.critics.detach().clone()
        self.actor_adam = torch.optim.Adam([self.actor], self.settings.actor_learning_rate)
        self.critic_adam = torch.optim.Adam(
            [self.critics], self.settings.critic_learning_rate, weight_decay=self.settings.critic_weight_decay
        )

    def act(self, parameters, values):
        *hidden, last = layers_of(parameters, self.agent.actor.architecture)
        for layer in hidden:
            values = functional.linear(values, layer.weight[0], layer.bias[0, 0]).relu()
        return functional.linear(values, last.weight[0], last.bias[0, 0])

    def value(self, parameters, member, values, action):
        *hidden, last = layers_of(parameters, self.agent.critics.architecture)
        for index, layer in enumerate(hidden):
            if index == self.settings.action_layer:
                values = torch.cat([values, action], 1)
            values = functional.linear(values, layer.weight[member], layer.bias[member, 0])
            if index == 0 and self.settings.layer_norm:
                values = functional.layer_norm(values, values.shape[1:])
            values = values.relu()
        return functional.linear(values, last.weight[member], last.bias[member, 0])[:, 0]

    def update(self, batch, rng):
        settings, members = self.settings, range(self.settings.critics)
        observation, action, reward, discount, after, weight = (
            torch.tensor(getattr(batch, name), dtype=torch.float32)
            for name in ("observation", "action", "reward", "discount", "next_observation", "weight")
        )
        noise = torch.from_numpy(rng.standard_normal(action.shape, np.float32)) * settings.target_noise
        bootstrapping = self.actor.detach() if settings.averaged_policy else self.target_actor
        next_action = (self.act(bootstrapping, after).tanh() + noise.clamp(-0.5, 0.5)).clamp(-1, 1)
        next_values = [self.value(self.target_critics, member, after, next_action) for member in members]
        target = reward + discount * torch.stack(next_values).min(0).values
        if settings.target_min is not None:
            target = target.clamp(settings.target_min, settings.target_max)
        errors = [self.value(self.critics, member, observation, action) - target for member in members]
        self.critic_adam.zero_grad()
        sum((weight * error**2).mean() for error in errors).backward()
        self.critic_adam.step()
        self.updates += 1
        if self.updates % settings.policy_delay == 0:
            raw = self.act(self.actor, observation)
            chosen = raw.tanh()
            penalty = settings.action_penalty * chosen**2 + settings.saturation_penalty * raw**2
            value = self.value(self.critics.detach(), 0, observation, chosen)
            self.actor_adam.zero_grad()
            (penalty.mean() - value.mean()).backward()
            self.actor_adam.step()
            self.target_actor += settings.tau * (self.actor.detach() - self.target_actor)
            self.target_critics += settings.tau * (self.critics.detach() - self.target_critics)


def update_both(agent, updates):
    textbook, rng = Textbook(agent), np.random.default_rng(1)
    for _ in range(updates):
        batch = random_batch(rng, agent.settings.batch_size, 5, 2)
        textbook.update(batch, copy.deepcopy(agent.rng))
        agent.update(batch)
    return textbook


@pytest.mark.parametrize("variant", VARIANTS)
def test_updates_match_autograd_and_torch_adam(variant):
    agent = make(**VARIANTS[variant])
    textbook = update_both(agent, 12)  # On a GPU, the later ones are replayed graphs.
    for ours, theirs in [
        (agent.critics.gradient, textbook.critics.grad),
        (agent.actor.gradient, textbook.actor.grad),
        (agent.critics.parameters, textbook.critics),
        (agent.actor.parameters, textbook.actor),
        (agent.target_critics.parameters, textbook.target_critics),
        (agent.target_actor.parameters, textbook.target_actor),
    ]:
        torch.testing.assert_close(ours.cpu(), theirs.detach(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_bfloat16_gradients_stay_close_to_exact_ones(variant):
    agent = make(**VARIANTS[variant] | {"precision": "bfloat16", "batch_size": 256})
    textbook = update_both(agent, 2)
    for ours, exact in [(agent.critics, textbook.critics), (agent.actor, textbook.actor)]:
        assert 0 < (ours.gradient.cpu() - exact.grad).norm() < 0.1 * exact.grad.norm()


def test_bfloat16_keeps_small_differences_between_large_values():
    agent = make(**PLAIN | {"precision": "bfloat16", "batch_size": 1})
    layers_of(agent.critics.parameters, agent.critics.architecture)[-1].weight.zero_()
    agent.critics.parameters[-2:] = 300.25
    agent.update(batch_of(np.ones((1, 5)), np.zeros((1, 2)), [300], [0], np.ones((1, 5))))
    assert agent.errors().tolist() == [[0.25], [0.25]]


def test_small_networks_stay_in_float32_which_is_faster_for_them():
    assert make(**SMALL | {"precision": "auto"}).dtype == torch.float32
    assert make(hidden_sizes=(400, 300), batch_size=16).dtype == torch.float32


def test_one_update_worked_by_hand():
    settings = PLAIN | {
        "hidden_sizes": (1,),
        "batch_size": 1,
        "policy_delay": 1,
        "target_noise": 0,
        "tau": 0.5,
    }
    rates = {"critic_learning_rate": 0.1, "actor_learning_rate": 0.01}
    agent = Agent(AgentSettings(**settings, **rates), Box(-9, 9, (1,)), Box(0, 4, (1,)))
    # The policy is tanh(0 * relu(s)) = 0. The critics are 2 * relu(s + a) and 3 * relu(s + a).
    actor, critics = np.float32([1, 0, 0, 0]), np.float32([1, 1, 1, 1, 0, 0, 2, 3, 0, 0])
    start = {"actor.parameters": actor, "actor.target": actor, "critics.parameters": critics}
    agent.restore(agent.arrays() | start | {"critics.target": critics})

    # The action 3 is 0.5 in [-1, 1]. The target is 1.75 + 0.5 * min(2 * 2, 3 * 2) = 3.75.
    agent.update(batch_of(np.array([[1.0]]), np.array([[3.0]]), [1.75], [0.5], np.array([[2.0]])))

    assert agent.errors().tolist() == [[3 - 3.75], [4.5 - 3.75]]
    # Twice the error, times: output weight * (s, a); output weight; the hidden unit's 1.5; and 1.
    assert agent.critics.gradient.tolist() == [-3, -1.5, 4.5, 2.25, -3, 4.5, -2.25, 2.25, -1.5, 1.5]
    # Adam's first step is its learning rate, against the gradient's sign.
    arrays, moved = agent.arrays(), np.array([1, 1, -1, -1, 1, -1, 1, -1, 1, -1])
    assert arrays["critics.parameters"] == pytest.approx(critics + 0.1 * moved)
    assert arrays["critics.target"] == pytest.approx(critics + 0.05 * moved)
    # The updated first critic's slope in the action is 2.1 * 1.1.
    assert agent.actor.gradient.tolist() == pytest.approx([0, 0, -2.31, -2.31])
    assert agent.policy().act(np.array([1.0])) == pytest.approx(2 + 2 * np.tanh(0.02))


def test_the_policy_and_the_targets_wait_for_the_delay():
    agent, rng = make(**SMALL, policy_delay=3), np.random.default_rng(0)
    changed = []
    for _ in range(3):
        before = agent.arrays()
        agent.update(random_batch(rng, 32, 5, 2))
        names = ("critics.parameters", "critics.target", "actor.parameters", "actor.target")
        changed.append([(agent.arrays()[name] != before[name]).any() for name in names])
    assert changed == [[True, False, False, False]] * 2 + [[True] * 4]


@pytest.mark.parametrize(("averaged", "network"), [(True, "target_actor"), (False, "actor")])
def test_the_numpy_policy_agrees_with_the_torch_network(averaged, network):
    agent, rng = make(**SMALL, averaged_policy=averaged), np.random.default_rng(0)
    for _ in range(20):
        batch = random_batch(rng, 32, 5, 2)
        batch.observation = 1e9 + batch.observation * [1, 10, 0.1, 0, 3]  # float32 would round these to 64s.
        agent.update(batch)
    arrays = agent.arrays()
    deviation = np.maximum(np.sqrt(arrays["observation.variance"]), 1e-3)
    assert deviation == pytest.approx([1, 10, 0.1, 1e-3, 3], rel=0.15)
    batch.observation[0, 0] += 1000
    inputs = np.clip((batch.observation - arrays["observation.mean"]) / deviation, -5, 5)
    expected = getattr(agent, network).forward(
        torch.tensor(inputs[None], dtype=torch.float32, device=agent.device)
    )
    actions = np.array([agent.policy().act(row) for row in batch.observation])
    assert actions == pytest.approx(expected.output.tanh().cpu().numpy()[0], abs=1e-5)


def test_a_policy_snapshot_is_left_alone_by_later_updates():
    agent, rng = make(**SMALL), np.random.default_rng(0)
    policy = agent.policy()
    before = policy.to_bytes()
    for _ in range(2):
        agent.update(random_batch(rng, 32, 5, 2))
    assert policy.to_bytes() == before != agent.policy().to_bytes()


def test_a_seed_fixes_the_result_and_global_generators_are_untouched():
    def trained(seed):
        agent, rng = make(seed, **SMALL), np.random.default_rng(0)
        for _ in range(4):
            agent.update(random_batch(rng, 32, 5, 2))
        return agent.policy().to_bytes()

    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()[1].copy()
    assert trained(1) == trained(1) != trained(2)
    assert torch.equal(torch_state, torch.get_rng_state()) and (numpy_state == np.random.get_state()[1]).all()


def test_output_layers_can_start_small():
    agent = make(**SMALL, output_init=3e-3)
    for network in (agent.actor, agent.critics):
        first, *_, last = layers_of(network.parameters, network.architecture)
        assert 1e-3 < last.weight.abs().max() <= 3e-3 < first.weight.abs().max()


def test_moments_merged_in_parts_equal_those_of_the_whole():
    rows, moments = np.random.default_rng(0).normal(1e6, 2, (100, 3)), Moments(3)
    for part in np.split(rows, [1, 40]):
        moments.add(part)
    assert moments.mean == pytest.approx(rows.mean(0), abs=1e-6)
    assert moments.variance == pytest.approx(rows.var(0))


def test_a_diverged_agent_hands_out_nothing():
    agent = make(**SMALL)
    batch = random_batch(np.random.default_rng(0), 32, 5, 2)
    batch.reward[:] = np.inf
    agent.update(batch)
    agent.update(batch)
    for hand_out in (agent.policy, agent.arrays):
        with pytest.raises(autoeg.Error, match="training diverged"):
            hand_out()


def test_bad_input_is_named():
    with pytest.raises(autoeg.InvalidInput, match=r"3 rows.*batch_size is 32"):
        make(**SMALL).update(random_batch(np.random.default_rng(0), 3, 5, 2))
    with pytest.raises(autoeg.InvalidInput, match='device is "cuda:99"'):
        make(device="cuda:99")
    with pytest.raises(ValueError, match="action_layer is 2"):
        make(action_layer=2)
    with pytest.raises(ValueError, match="target_min"):
        make(target_min=0, target_max=-1)
