"""A table as a torch dataset (docs/learners.md)."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from autoeg.client.table import Table
from autoeg.errors import InvalidInput
from autoeg.integrations.fetching import Order, fetch, fetch_apart
from autoeg.integrations.tensors import to_tensors

MAX_WORKERS = 4096


class BatchDataset(IterableDataset[dict[str, Any]]):
    """Yields whole batches, as dicts of tensors, so load it with `DataLoader(dataset, batch_size=None)`.

    A pass has `batches` batches over all workers, or no end. `options` are those of Table.batches().
    Every worker, pass and distributed rank draws its own rows, with a `seed` as well as without.
    """

    def __init__(self, table: Table, batch_size: int, batches: int | None = None, **options: Any) -> None:
        if batches is not None and (not isinstance(batches, int) or batches < 0):
            raise InvalidInput(f"batches is {batches!r}: give a whole number, or None for no end")
        table.batches(batch_size, **options).close()  # Wrong options are refused here, not in a worker.
        self._table, self._batch_size, self._batches, self._options = table, batch_size, batches, options
        self._process = os.getpid()
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        self._rank = torch.distributed.get_rank() if distributed else 0
        # Shared, because a DataLoader starts each pass from a new copy of the dataset.
        self._passes = torch.zeros(MAX_WORKERS, dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]

    def __len__(self) -> int:
        if self._batches is None:
            raise TypeError("the dataset has no end: give batches= for a length")
        return self._batches

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An unpickled table has a connection of its own.
        self.__dict__.update(state, _process=os.getpid())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        self._passes[worker] += 1
        options = dict(self._options)
        if options.get("seed") is not None:
            entropy = [options["seed"], self._rank, worker, int(self._passes[worker])]
            options["seed"] = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
        count = None if self._batches is None else len(range(worker, self._batches, workers))
        source = fetch if os.getpid() == self._process else fetch_apart
        return (to_tensors(batch) for batch in source(Order(self._table, self._batch_size, count, options)))
