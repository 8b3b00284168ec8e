"""DDPG in plain JAX, which drives AutoEG's actors. Nothing here needs torch.

autoeg serve &
autoeg actor Pendulum-v1 &
python examples/jax_learner.py
"""

import argparse
from itertools import islice, pairwise
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries.optimizers import adam

import autoeg
from autoeg.envs.spaces import ActionBounds
from autoeg.policy import Policy, Standardiser

Layers = list[tuple[Any, Any]]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--task", default="Pendulum-v1")
parser.add_argument("--table", default="Pendulum-v1")
parser.add_argument("--replay", default="localhost:7400")
parser.add_argument("--updates", type=int, default=8000)
arguments = parser.parse_args()

env = gymnasium.make(arguments.task)
table = autoeg.connect(arguments.replay).table(arguments.table, env.observation_space, env.action_space)
bounds, width = ActionBounds.of(table.action_space), table.observation_space.shape[0]
rng = np.random.default_rng(0)
start, descend, parameters_of = adam(1e-3)


def network(*sizes: int) -> Layers:
    """Weights are (outputs, inputs), as the policy format has them."""
    return [
        (np.float32(rng.uniform(-1, 1, (outputs, inputs)) / inputs**0.5), np.zeros(outputs, np.float32))
        for inputs, outputs in pairwise(sizes)
    ]


def apply(layers: Layers, *inputs: jax.Array) -> jax.Array:
    values = jnp.concatenate(inputs, axis=1)
    for weight, bias in layers[:-1]:
        values = jax.nn.relu(values @ weight.T + bias)
    weight, bias = layers[-1]
    return values @ weight.T + bias


def loss(live: Any, targets: Any, rows: tuple[jax.Array, ...]) -> jax.Array:
    (actor, critic), (target_actor, target_critic) = live, targets
    observation, action, reward, discount, after = rows
    target = reward + discount * apply(target_critic, after, jnp.tanh(apply(target_actor, after)))[:, 0]
    critic_loss = jnp.mean((apply(critic, observation, action)[:, 0] - target) ** 2)
    chosen = jnp.tanh(apply(actor, observation))
    return critic_loss - jnp.mean(apply(jax.lax.stop_gradient(critic), observation, chosen))


@jax.jit
def learn(update: int, state: Any, targets: Any, rows: tuple[jax.Array, ...]) -> tuple[Any, Any]:
    state = descend(update, jax.grad(loss)(parameters_of(state), targets, rows), state)
    return state, jax.tree.map(lambda slow, fast: slow + 0.02 * (fast - slow), targets, parameters_of(state))


def publish(actor: Layers) -> int:
    unscaled = Standardiser(np.zeros(width), np.ones(width))
    return table.publish_policy(Policy(tuple(jax.device_get(actor)), unscaled, bounds).to_bytes())


targets = [network(width, 64, 64, bounds.size), network(width + bounds.size, 64, 64, 1)]
state = start(targets)
publish(targets[0])  # After their warm-up, actors wait for a first policy.
with table.batches(128, n_step=3, gamma=0.98) as batches:
    for update, batch in enumerate(islice(batches, arguments.updates)):
        action = bounds.to_unit(batch.action)
        rows = batch.observation, action, batch.reward, batch.discount, batch.next_observation
        state, targets = learn(update, state, targets, rows)
        if update % 50 == 0:
            publish(parameters_of(state)[0])
print(f"published policy {publish(parameters_of(state)[0])}")
