"""A table behind TorchRL's ReplayBuffer interface."""

import threading
from functools import partial
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase
from torchrl import data as torchrl_data

from autoeg.client.batches import BatchStream
from autoeg.client.session import deadline_after, time_left
from autoeg.client.table import Table
from autoeg.client.writer import PRIORITY
from autoeg.errors import InvalidInput
from autoeg.integrations.torchrl.layout import Layout
from autoeg.integrations.torchrl.storage import TableStorage
from autoeg.integrations.transitions import TransitionWriter
from autoeg.limits import MAX_LANES
from autoeg.schema import rows_of

_POLL_SECONDS = 0.05


class ReplayBuffer(torchrl_data.ReplayBuffer):  # type: ignore[misc]
    """Yields TensorDicts and takes priorities. `options` are those of Table.batches().

    It proxies the whole buffer: a Storage keeps its cursor in the client, so two writers would collide.
    """

    def __init__(
        self,
        table: Table,
        *,
        batch_size: int | None = None,
        prefetch: int = 0,
        transform: Any = None,
        device: torch.device | str | None = None,
        one_hot: bool = False,
        priority_key: str = "td_error",
        eps: float = 1e-8,
        **options: Any,
    ) -> None:
        if options.get("n_step", 1) != 1:
            if "gamma" not in options:
                raise InvalidInput(f"n_step={options['n_step']} needs gamma, the same as the loss's")
            options["step_rewards"] = True
        options["prefetch"] = prefetch
        table.batches(batch_size or 1, **options).close()  # Wrong options are refused here, not mid-run.
        super().__init__(
            storage=TableStorage(table), batch_size=batch_size, transform=transform, collate_fn=list
        )
        self.table, self.priority_key, self.beta = table, priority_key, options.get("beta", 0.4)
        self._layout, self._options = Layout(table.schema, one_hot), options
        self._device, self._one_hot, self._eps = device, one_hot, eps
        self._prioritized = table.settings.sampler == "prioritized"
        self._streams: dict[int, BatchStream] = {}
        self._transitions: TransitionWriter | None = None
        self._writing, self._reading = threading.Lock(), threading.Lock()

    def __repr__(self) -> str:
        return f"ReplayBuffer({self.table!r}, batch_size={self._batch_size})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new client of the same table. It takes no seed, which would repeat this one's rows."""
        arguments: dict[str, Any] = {
            "batch_size": self._batch_size,
            "transform": self._transform,
            "device": self._device,
            "one_hot": self._one_hot,
            "priority_key": self.priority_key,
            "eps": self._eps,
            **self._options,
            "seed": None,
            "beta": self.beta,
        }
        return partial(type(self), **arguments), (self.table,)

    def _sample(self, batch_size: int) -> tuple[TensorDictBase, dict[str, Any]]:
        with self._reading:
            if batch_size not in self._streams:
                self._streams[batch_size] = self.table.batches(batch_size, **self._options)
            stream = self._streams[batch_size]
            stream.beta = self.beta
            data = self._layout.to_tensordict(next(stream))
        if self._device is not None:
            data = data.to(self._device)
        info = {key: data.get(key) for key in ("index", "priority_weight")}
        return self._transform(data) if len(self._transform) else data, info

    def _add(self, data: TensorDictBase) -> torch.Tensor:
        return self._extend(data)

    def _extend(self, data: TensorDictBase, *, update_priority: bool | None = None) -> torch.Tensor:
        """Returns no indices: replay numbers the steps. Give first priorities under `priority_key`."""
        if not isinstance(data, TensorDictBase):
            raise InvalidInput(f"a table takes a TensorDict of steps, not a {type(data).__name__}")
        if not data.numel():
            return torch.empty(0, dtype=torch.int64)
        # The last axis is time. Without the collector's ids, each row of the other axes is one environment.
        rows = torch.arange(data.numel()) // (data.shape[-1] if data.ndim else 1)
        data = data.reshape(-1)
        lanes = data.get(("collector", "traj_ids"), rows).reshape(-1) % (MAX_LANES - 1)
        if (real := data.get(("collector", "mask"), None)) is not None:
            data, lanes = data[real], lanes[real]
        observation, action, reward, next_observation, terminated, truncated, extras = (
            self._layout.to_columns(data)
        )
        priorities = self._priorities_of(data) if self._prioritized else None

        # Checked whole first, so that a refused TensorDict leaves nothing in the table.
        schema, count = self.table.schema, len(lanes)
        for part, values in (
            (schema.observation, observation),
            (schema.observation, next_observation),
            (schema.action, action),
            (schema.extras, extras),
        ):
            part.convert(values, count)
        rewards = schema.reward.convert(reward, (count,)).tolist()
        firsts = [None] * count if priorities is None else PRIORITY.convert(priorities, (count,)).tolist()
        steps = zip(lanes.tolist(), rewards, terminated.tolist(), truncated.tolist(), firsts, strict=True)
        with self._writing:
            transitions = self._transitions = self._transitions or TransitionWriter(self.table)
            transitions.writer.make_room()
            for row, (lane, step_reward, ends, is_cut, priority) in enumerate(steps):
                seen, chosen, seen_next, more = rows_of((observation, action, next_observation, extras), row)
                transitions.add(
                    lane, seen, chosen, step_reward, seen_next, ends, is_cut, more or None, priority
                )
        return torch.empty(0, dtype=torch.int64)

    def _priorities_of(self, data: TensorDictBase) -> Any:
        """One for each row or sequence: the largest of its values."""
        errors = data.get(self.priority_key, None)
        return (
            None
            if errors is None
            else errors.reshape(len(data), -1).numpy(force=True).max(axis=1) + self._eps
        )

    def update_priority(self, index: Any, priority: Any) -> None:
        """`index` is a sample's "index". As in TorchRL, a table that is not prioritized ignores it."""
        if self._prioritized:
            ids, values = (torch.as_tensor(given).numpy(force=True) for given in (index, priority))
            values = np.broadcast_to(values, ids.shape) if values.size == 1 else values
            self.table.update_priorities(ids, values + self._eps)

    def update_tensordict_priority(self, data: TensorDictBase) -> None:
        """Takes the priorities that a loss wrote into a sample."""
        if self._prioritized:
            priorities = self._priorities_of(data)
            if priorities is None:
                raise InvalidInput(f'the sample has no "{self.priority_key}": run the loss on it first')
            self.table.update_priorities(data.get("index"), priorities)

    def synchronize(self) -> None:
        """Waits until the table has every step that this buffer was given."""
        if self._transitions is not None:
            self._transitions.writer.flush()

    def __len__(self) -> int:
        self.synchronize()
        return len(self._storage)

    @property
    def write_count(self) -> int:
        self.synchronize()
        return self.table.stats().steps_written

    def stats(self) -> dict[str, Any]:
        written = self.write_count
        return {**super().stats(), "write_count": written}

    def state_dict(self) -> dict[str, Any]:
        """Names the table, which keeps the steps and their priorities."""
        self.synchronize()
        return dict(super().state_dict())

    def can_sample(self, batch_size: int | None = None) -> bool:
        return len(self) > 0

    def wait_until_sampleable(
        self, min_items: int | None = None, timeout: float | None = None, cancel_event: Any = None
    ) -> bool:
        # Other processes write too, and tell nobody here.
        deadline, cancelled = deadline_after(timeout), cancel_event or threading.Event()
        while len(self) < (min_items or self._batch_size or 1):
            if not (pause := time_left(deadline, _POLL_SECONDS)) or cancelled.wait(pause):
                return False
        return True

    def shutdown(self, timeout: float | None = None) -> None:
        """Delivers the last steps and priorities. The table stays."""
        while self._streams:
            self._streams.popitem()[1].close()
        if self._transitions is not None:
            self._transitions.writer.close()
            self._transitions = None
        super().shutdown(timeout)
