"""The tutor's DDPG agent: a state of two shares in, an action in [-1, 1] out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autoeg_tutor.network import Adam, Floats, Network
from autoeg_tutor.settings import TutorSettings

State = tuple[float, float]


class Transition(NamedTuple):
    synthetic_share: float
    graft_yield: float
    action: float
    reward: float
    next_synthetic_share: float
    next_graft_yield: float
    terminal: float


class Agent:
    def __init__(self, settings: TutorSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed

        def network(late_inputs: int) -> Network:
            return Network(2, late_inputs, settings.hidden, np.random.default_rng([seed, 0, late_inputs]))

        self.actor, self.target_actor = network(0), network(0)
        self.critic, self.target_critic = network(1), network(1)
        self._actor_adam = Adam(self.actor, settings.actor_rate)
        self._critic_adam = Adam(self.critic, settings.critic_rate, settings.weight_decay)
        self._updates = np.zeros(1, np.int64)
        self._memory = np.zeros((settings.memory, len(Transition._fields)), np.float32)
        self._remembered = 0
        self.transitions = 0
        """Ever stored."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that learning changes, as live views."""
        return {
            "actor": self.actor.parameters,
            "target_actor": self.target_actor.parameters,
            "actor_moments": self._actor_adam.moments,
            "critic": self.critic.parameters,
            "target_critic": self.target_critic.parameters,
            "critic_moments": self._critic_adam.moments,
            "updates": self._updates,
        }

    def act(self, state: State) -> float:
        return float(np.tanh(self.actor.forward(np.array([state], np.float32))[0, 0]))

    def remember(self, transition: Transition) -> None:
        self._memory[self.transitions % len(self._memory)] = transition
        self._remembered = min(self._remembered + 1, len(self._memory))
        self.transitions += 1

    def learn(self) -> None:
        """One update. Its batch follows from the seed and the transition count, so a restart can redo it."""
        if self.transitions >= self._settings.warmup:
            rng = np.random.default_rng([self._seed, 1, self.transitions])
            ages = rng.integers(self._remembered, size=self._settings.batch_size)
            self.update(self._memory[(self.transitions - 1 - ages) % len(self._memory)])

    def update(self, batch: Floats) -> None:
        """`batch` has a Transition in each row."""
        settings, rows = self._settings, len(batch)
        state, action, reward, next_state, terminal = np.split(batch, [2, 3, 4, 6], axis=1)
        self._updates += 1
        count = int(self._updates[0])

        next_value = self.target_critic.forward(next_state, np.tanh(self.target_actor.forward(next_state)))
        target = reward + settings.gamma * (1 - terminal) * next_value
        self.critic.backward(2 / rows * (self.critic.forward(state, action) - target))
        self._critic_adam.step(count)

        # The loss is mean(centring * output ** 2 - Q). Without the first term, a critic that has seen only
        # noise still walks the actor to one end of the range.
        output = self.actor.forward(state)
        chosen = np.tanh(output)
        self.critic.forward(state, chosen)
        at_action = self.critic.backward(np.full((rows, 1), -1 / rows, np.float32))
        self.actor.backward(at_action * (1 - chosen**2) + 2 * settings.centring / rows * output)
        self._actor_adam.step(count)

        for follower, leader in (self.target_actor, self.actor), (self.target_critic, self.critic):
            follower.parameters += settings.tau * (leader.parameters - follower.parameters)
