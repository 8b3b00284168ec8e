"""A table behind SB3's ReplayBuffer interface."""

import weakref
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common import buffers
from stable_baselines3.common.preprocessing import get_action_dim, get_obs_shape
from stable_baselines3.common.utils import get_device
from stable_baselines3.common.vec_env import VecNormalize

from autoeg.client.table import Table
from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.integrations.sb3.link import Link, Target, refuse_priorities
from autoeg.integrations.sb3.model import calling_model, window_options
from autoeg.integrations.sb3.samples import ActionUnits, deal, to_samples
from autoeg.limits import check_name
from autoeg.options import Hindsight, SampleOptions, TableSettings
from autoeg.schema import Space, rows_of

FORMAT = 1
_GRAFT_OPTIONS = ("synthetic", "epsilon", "newest_grafts", "cross_seams")
_SAMPLE_OPTIONS = (*_GRAFT_OPTIONS, "tolerance", "relabel", "paced")


class ReplayBuffer(buffers.ReplayBuffer):
    """Pass it as `replay_buffer_class`, with `address` and `table` in `replay_buffer_kwargs`.

    `more` takes the settings of Client.table() and the graft and hindsight options of Table.sample().
    It connects on first use, so a saved model loads and predicts with no service running.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: Space,
        action_space: Space,
        device: torch.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        *,
        table: str,
        address: str = "localhost:7400",
        n_steps: int | None = None,
        gamma: float | None = None,
        tutor: str | None = None,
        token: str | None = None,
        tls_ca: str | Path | None = None,
        timeout: float = 30.0,
        **more: Any,
    ) -> None:
        if optimize_memory_usage:
            raise InvalidInput(
                "a table already stores each observation once: leave out optimize_memory_usage"
            )
        if "n_step" in more:
            raise InvalidInput('"n_step" is unknown: SB3 and this buffer spell it "n_steps"')
        if isinstance(hindsight := more.get("hindsight"), Hindsight):
            # Plain values, so that a saved buffer does not depend on the class's layout.
            more["hindsight"] = {name: getattr(hindsight, name) for name in hindsight.model_fields_set}
        model = calling_model()
        options = {name: more.pop(name) for name in _SAMPLE_OPTIONS if name in more}
        options |= window_options(model, n_steps, gamma)
        _check(f'table "{check_name("the table name", table)}"', more, options, tutor)
        if model is not None and token is not None:
            # save() writes these arguments into the model's file as plain text.
            model.replay_buffer_kwargs = {k: v for k, v in model.replay_buffer_kwargs.items() if k != "token"}
        authority = None if tls_ca is None else str(tls_ca)
        target = Target(address, table, buffer_size, more, options, tutor, authority, timeout)
        self._set_up(target, observation_space, action_space, device, n_envs, handle_timeout_termination)
        self._token = token

    def _set_up(
        self,
        target: Target,
        observation_space: Space,
        action_space: Space,
        device: torch.device | str,
        n_envs: int,
        handle_timeout_termination: bool,
    ) -> None:
        # SB3's own constructor would allocate the arrays that the table replaces.
        self.observation_space, self.action_space = observation_space, action_space
        self.obs_shape = get_obs_shape(observation_space)  # type: ignore[assignment]
        self.action_dim = get_action_dim(action_space)
        self.device, self.n_envs = get_device(device), n_envs
        self.buffer_size = max(target.capacity // n_envs, 1)
        self.handle_timeout_termination, self.optimize_memory_usage = handle_timeout_termination, False
        self._target, self._units = target, ActionUnits(action_space)
        self._link: Link | None = None
        self._token = None
        model = calling_model()
        self._model = weakref.ref(model) if model is not None else lambda: None

    def _connect(self) -> Link:
        spaces = self.observation_space, self.action_space
        dealer = partial(
            deal, self._units, self._target.options.get("gamma"), not self.handle_timeout_termination
        )
        self._link = Link(self._target, spaces, self._token, self._table_settings(), dealer)
        return self._link

    def _table_settings(self) -> dict[str, Any]:
        return self._target.settings

    @property
    def table(self) -> Table:
        """The table, holding every step added so far."""
        link = self._link or self._connect()
        link.transitions.writer.flush()
        return link.table

    def add(
        self, obs: Any, next_obs: Any, action: Array, reward: Array, done: Array, infos: list[dict[str, Any]]
    ) -> None:
        link = self._link or self._connect()
        transitions, actions = link.transitions, self._units.to_table(action)
        link.supply.admit(len(infos))
        transitions.writer.make_room()
        for lane, (step_reward, ended, info) in enumerate(
            zip(reward.tolist(), done.tolist(), infos, strict=True)
        ):
            truncated = bool(ended and info.get("TimeLimit.truncated", False))
            transitions.add(
                lane,
                rows_of(obs, lane),
                actions[lane],
                step_reward,
                rows_of(next_obs, lane),
                bool(ended) and not truncated,
                truncated,
                {name: info[name] for name in link.extras if name in info} if link.extras else None,
            )
        model = self._model()
        if model is not None and model.num_timesteps >= model._total_timesteps > 0:
            transitions.writer.flush()  # So that the table is complete when learn() returns.

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> Any:
        rows = (self._link or self._connect()).supply.take(batch_size)
        return to_samples(rows, self._target.options.get("gamma"), env, self.device)

    def size(self) -> int:
        """The table's steps from all writers, per environment, as SB3 counts."""
        return self.table.stats().steps // self.n_envs

    @property
    def pos(self) -> int:  # type: ignore[override]
        stats = self.table.stats()
        return stats.steps_written % stats.capacity // self.n_envs

    @property
    def full(self) -> bool:  # type: ignore[override]
        stats = self.table.stats()
        return stats.steps_written >= stats.capacity

    def reset(self) -> None:
        raise InvalidInput(
            f'reset() would empty table "{self._target.table}" for everyone who uses it. '
            "Use a new table name, or call buffer.table.delete()."
        )

    def close(self) -> None:
        """Delivers the last steps and disconnects. Using the buffer again reconnects."""
        link, self._link = self._link, None
        if link is not None:
            link.close()

    def __getstate__(self) -> dict[str, Any]:
        """Names the table. It holds neither steps nor the token."""
        self.table  # noqa: B018 (opens the table, and waits until it has every step)
        return {
            "format": FORMAT,
            "target": {field.name: getattr(self._target, field.name) for field in fields(Target)},
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "device": str(self.device),
            "n_envs": self.n_envs,
            "handle_timeout_termination": self.handle_timeout_termination,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (found := state.pop("format")) != FORMAT:
            raise InvalidInput(
                f"the buffer has format {found!r}, but this release reads {FORMAT}. Upgrade autoeg."
            )
        self._set_up(Target(**state.pop("target")), **state)
        model = self._model()
        if model is not None and isinstance(replaced := model.replay_buffer, ReplayBuffer):
            self._reach_as(replaced)

    def _reach_as(self, replaced: "ReplayBuffer") -> None:
        """The model knows where the service is now, and its token; the file knows which table."""
        ours, theirs = self._target, replaced._target
        if ours.table == theirs.table:
            ours.address, ours.tls_ca, ours.tutor = theirs.address, theirs.tls_ca, theirs.tutor
        if ours.address == theirs.address:
            self._token = replaced._token


def _check(what: str, settings: dict[str, Any], options: dict[str, Any], tutor: str | None) -> None:
    """Refuses wrong arguments when the model is built, rather than at its first update."""
    named = {name: value for name, value in settings.items() if name not in ("extras", "reward_dtype")}
    refuse_priorities(what, TableSettings.parse(what, named))
    SampleOptions.parse(what, {"batch_size": 1, **options})
    if tutor and ("epsilon" in options or not options.get("synthetic")):
        raise InvalidInput(
            f"{what}: tutor sets the epsilon of grafted rows: give it with synthetic, without epsilon"
        )
