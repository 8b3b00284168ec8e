"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2016) as its special case.

Inside, observations are standardised and actions lie in [-1, 1]. All random numbers come from the
agent's own generator, on the host.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor

from autoeg import heap
from autoeg.agents.adam import Adam
from autoeg.agents.device import Staging, choose_device, choose_dtype, replayed
from autoeg.agents.moments import Moments
from autoeg.agents.motion import relieved_rewards
from autoeg.agents.network import Architecture, Network, initial_parameters, layers_of
from autoeg.agents.settings import AgentSettings
from autoeg.envs.spaces import ActionBounds, ObservationLayout, is_goal_space
from autoeg.errors import Error, InvalidInput
from autoeg.fields import Array
from autoeg.policy import Policy

if TYPE_CHECKING:
    from autoeg import Batch

_UPDATES_PER_MOMENT = 16  # The moments move slowly, so after the first batches they see one in this many.


class _Rows(NamedTuple):
    """A batch as the update reads it. Each field is [1, batch, size]."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_observation: Tensor
    loss_weight: Tensor
    target_noise: Tensor


class Agent:
    def __init__(
        self,
        settings: AgentSettings,
        observation_space: Space[Any],
        action_space: Space[Any],
        seed: int | Sequence[int] = 0,
    ) -> None:
        heap.reuse_message_memory()  # A layer's output is as large as a message.
        self.settings = settings
        self.device = choose_device(settings.device)
        self.dtype = choose_dtype(settings, self.device)
        self.updates = 0
        self.rng = np.random.default_rng(seed)
        self.layout = ObservationLayout.of(observation_space, relative_goal=settings.relative_goal)
        if settings.motion_relief and not is_goal_space(observation_space):
            raise InvalidInput("motion_relief needs a goal task, whose observations have an achieved_goal")
        self.bounds = ActionBounds.of(action_space)
        inputs, actions, batch = self.layout.size, self.bounds.size, settings.batch_size

        self.actor = self._network(Architecture(inputs, settings.hidden_sizes, actions))
        self.critics = self._network(
            Architecture(
                inputs,
                settings.hidden_sizes,
                outputs=1,
                members=settings.critics,
                actions=actions,
                action_layer=settings.action_layer,
                layer_norm=settings.layer_norm,
            )
        )
        self.target_actor = self.actor.copy()
        self.target_critics = self.critics.copy()
        # The live policy swings from update to update. Its slow copy plays more steadily.
        self._acting, self._bootstrapping = (
            (self.target_actor, self.actor) if settings.averaged_policy else (self.actor, self.target_actor)
        )
        self._actor_optimiser = Adam(self.actor, settings.actor_learning_rate)
        self._critic_optimiser = Adam(
            self.critics, settings.critic_learning_rate, settings.critic_weight_decay
        )
        self._moments = Moments(inputs)
        self._standardiser = self._moments.standardiser()
        self._policy: Policy | None = None

        widths = (inputs, actions, 1, 1, inputs, 1, actions)
        self._staging = Staging([(batch, width) for width in widths], self.device)
        self._rows = _Rows(*self._staging.tensors)
        self._errors = self.critics.parameters.new_zeros(settings.critics, batch, 1)
        self._mean_ascent = self.critics.parameters.new_full((1, batch, 1), -1 / batch)
        self._critic_step = replayed(self._update_critics, self.device)
        self._actor_step = replayed(self._update_actor_and_targets, self.device)

    def _network(self, architecture: Architecture) -> Network:
        parameters = initial_parameters(architecture, self.rng, self.settings.output_init)
        return Network(architecture, parameters.to(self.device), self.dtype)

    def update(self, batch: Batch) -> None:
        """One gradient step, on `settings.batch_size` rows."""
        self._stage(batch)
        self.updates += 1
        with torch.inference_mode():
            self._critic_step()
            if self.updates % self.settings.policy_delay == 0:
                self._actor_step()
                self._policy = None

    def _update_critics(self) -> None:
        """Descend each critic's weighted mean of (Q(s, a) - target) ** 2."""
        rows, settings = self._rows, self.settings
        next_action = self._bootstrapping.forward(rows.next_observation).output.tanh_()
        if settings.target_noise:
            next_action.add_(rows.target_noise).clamp_(-1, 1)
        next_value = self.target_critics.forward(rows.next_observation, next_action).output.amin(
            0, keepdim=True
        )
        target = torch.addcmul(rows.reward, rows.discount, next_value)
        if settings.target_min is not None or settings.target_max is not None:
            target.clamp_(settings.target_min, settings.target_max)

        values = self.critics.forward(rows.observation, rows.action)
        torch.sub(values.output, target, out=self._errors)
        self.critics.backward(values, self._errors * rows.loss_weight)
        self._critic_optimiser.step()

    def _update_actor_and_targets(self) -> None:
        """Ascend the first critic's mean value of the policy's actions, less their penalties."""
        rows, settings = self._rows, self.settings
        acting = self.actor.forward(rows.observation)
        action = acting.output.tanh()
        value = self.critics.forward(rows.observation, action, first_only=True)
        gradient = self.critics.action_gradient(value, self._mean_ascent)
        if settings.action_penalty:
            gradient.add_(action, alpha=2 * settings.action_penalty / action.numel())
        gradient = torch.ops.aten.tanh_backward.default(gradient, action)
        if settings.saturation_penalty:
            gradient.add_(acting.output, alpha=2 * settings.saturation_penalty / action.numel())
        self.actor.backward(acting, gradient)
        self._actor_optimiser.step()

        self.target_actor.follow(self.actor, settings.tau)
        self.target_critics.follow(self.critics, settings.tau)

    def _stage(self, batch: Batch) -> None:
        settings, size = self.settings, self.settings.batch_size
        if len(batch.reward) != size:
            raise InvalidInput(
                f"the batch has {len(batch.reward)} rows, but the agent's batch_size is {size}"
            )
        flat = self.layout.flatten(batch.observation, size)
        moments_due = self.updates < _UPDATES_PER_MOMENT or self.updates % _UPDATES_PER_MOMENT == 0
        if settings.normalise_observations and moments_due:
            self._moments.add(flat)
            self._standardiser = self._moments.standardiser()
            self._policy = None

        observation, action, reward, discount, next_observation, loss_weight, noise = self._staging.arrays
        self._standardiser.apply(flat, out=observation)
        self._standardiser.apply(self.layout.flatten(batch.next_observation, size), out=next_observation)
        action[:] = self.bounds.to_unit(batch.action)
        reward[:, 0] = relieved_rewards(batch, settings) if settings.motion_relief else batch.reward
        discount[:, 0] = batch.discount
        loss_weight[:, 0] = batch.weight * (2 / size)  # From the derivative of a mean of squares.
        if settings.target_noise:
            self.rng.standard_normal(dtype=np.float32, out=noise)
            noise *= settings.target_noise
            noise.clip(-settings.target_noise_clip, settings.target_noise_clip, out=noise)
        self._staging.send()

    def errors(self) -> Array:
        """Q(s, a) - target in the last update, as [critics, batch]."""
        return self._errors[..., 0].cpu().numpy().copy()

    def policy(self) -> Policy:
        """A snapshot of the current policy, which later updates leave alone."""
        if self._policy is None:
            layers = layers_of(self._acting.parameters.to("cpu", copy=True), self.actor.architecture)
            arrays = tuple((layer.weight.numpy()[0], layer.bias.numpy()[0, 0]) for layer in layers)
            try:
                self._policy = Policy(arrays, self._standardiser, self.bounds, self.layout.keys)
            except InvalidInput as error:
                raise self._diverged() from error
        return self._policy

    def arrays(self) -> dict[str, Array]:
        """A copy of everything that updates change, apart from `updates` and `rng`."""
        arrays = {name: tensor.to("cpu", copy=True).numpy() for name, tensor in self._state().items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self._diverged()
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Take what `arrays` gave, from an agent of the same architecture."""
        for name, tensor in self._state().items():
            tensor.copy_(torch.from_numpy(arrays[name]))
        for network in (self.actor, self.critics, self.target_actor, self.target_critics):
            network.refresh()
        self._standardiser = self._moments.standardiser()
        self._policy = None

    def _state(self) -> dict[str, Tensor]:
        state = {
            f"observation.{name}": torch.from_numpy(getattr(self._moments, name))
            for name in ("count", "mean", "variance")
        }
        for name, network, target, optimiser in (
            ("actor", self.actor, self.target_actor, self._actor_optimiser),
            ("critics", self.critics, self.target_critics, self._critic_optimiser),
        ):
            state[f"{name}.parameters"] = network.parameters
            state[f"{name}.target"] = target.parameters
            state[f"{name}.adam.mean"] = optimiser.mean
            state[f"{name}.adam.square"] = optimiser.square
            state[f"{name}.adam.steps"] = optimiser.steps
        return state

    def _diverged(self) -> Error:
        return Error(
            f"training diverged: the networks hold NaN or infinity after {self.updates:,} updates. "
            "Scale the rewards down, or lower the learning rates."
        )
