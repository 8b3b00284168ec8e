import gc
import pickle

import numpy as np
import psutil
import pytest
import torch
from gymnasium.spaces import Box, Dict
from torch.utils.data import DataLoader

import autoeg
from autoeg.integrations.torch import BatchDataset
from tests.support.commands import survivors
from tests.support.counting import NUMBER

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


def numbered(client, name, steps=1000, **settings):
    table = client.table(name, Dict(number=NUMBER), Box(-1, 1, (1,)), **settings)
    table.add_episode({"number": np.arange(steps + 1.0)[:, None]}, np.zeros((steps, 1)), np.arange(steps))
    return table


def load(dataset, workers, method="fork"):
    return DataLoader(dataset, None, num_workers=workers, multiprocessing_context=method if workers else None)


def one_pass(loader):
    batches = list(loader)
    for batch in batches:
        assert torch.equal(batch["observation"]["number"][:, 0], batch["reward"].double())
    return [tuple(batch["id"].tolist()) for batch in batches]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_draw_their_own_rows_with_the_parents_token(guarded, name, method):
    address, token = guarded
    with autoeg.connect(address, token=token, timeout=120) as client:
        table = numbered(client, name)
        dataset = BatchDataset(table, 8, batches=7, seed=1)
        loader = load(dataset, 2, method)
        with table.batches(8) as busy:  # The parent is in the middle of calls while its workers start.
            next(busy)
            assert len(set(one_pass(loader))) == len(loader) == 7
        assert token.encode() not in pickle.dumps(dataset)


@pytest.mark.parametrize("workers", [0, 1])
def test_passes_differ_and_a_seed_repeats_them(client, name, workers):
    table = numbered(client, name)
    loader = load(BatchDataset(table, 8, 3, seed=1), workers)
    first, second = one_pass(loader), one_pass(loader)
    assert len({*first, *second}) == 6
    assert one_pass(BatchDataset(table, 8, 3, seed=1)) == first != one_pass(BatchDataset(table, 8, 3, seed=2))


def test_workers_take_each_step_of_a_queue_once(client, name):
    table = numbered(client, name, 50, sampler="fifo")
    batches = one_pass(load(BatchDataset(table, 8, 5), 2))
    assert len({number for batch in batches for number in batch}) == 40
    assert table.stats().steps == 10


def test_an_endless_loader_leaves_no_process(client, name):
    before = set(psutil.Process().children(recursive=True))
    batches = iter(load(BatchDataset(numbered(client, name), 8), 1))
    next(batches)
    started = set(psutil.Process().children(recursive=True)) - before
    assert len(started) >= 2
    del batches
    gc.collect()
    assert not survivors(started)


def test_errors_reach_the_caller(client, name):
    table = client.table(name, NUMBER, NUMBER)
    with pytest.raises(autoeg.InvalidInput, match='did you mean "n_step"'):
        BatchDataset(table, 8, n_steps=3)
    with pytest.raises(autoeg.Timeout, match="waits for writers"):
        next(iter(load(BatchDataset(table, 8, timeout=0), 1)))
