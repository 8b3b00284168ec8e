"""Dividing a sample among shards and putting it together again, so that it is distributed as one table's."""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np

from autoeg.client.reader import Fetched
from autoeg.client.shards.calls import STRIDE
from autoeg.fields import Array
from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb

Rng = np.random.Generator
Weights = Mapping[int, pb.WeighResponse]


def divide(options: SampleOptions, batches: int, weights: Weights, rng: Rng) -> dict[int, SampleOptions]:
    """What to ask of each shard: real rows go by mass, and grafted rows by the number of grafted steps."""
    masses = np.array([weight.mass for weight in weights.values()])
    starts = np.array([weight.graft_starts for weight in weights.values()])
    grafted = np.zeros(len(weights), np.int64)
    if all_starts := starts.sum():
        natural = all_starts / (all_starts + sum(weight.steps for weight in weights.values()))
        share = natural if options.synthetic is True else options.synthetic
        total = int(np.floor(share * options.batch_size + rng.random(batches)).sum())
        grafted = rng.multinomial(total, starts / all_starts)
    counts = grafted + rng.multinomial(batches * options.batch_size - grafted.sum(), masses / masses.sum())
    seeds = rng.integers(2**63, size=len(weights))
    return {
        shard: options.model_copy(
            update={"batch_size": count, "synthetic": synthetic / count, "seed": seed, "paced": False}
        )
        for shard, count, synthetic, seed in zip(
            weights, counts.tolist(), grafted.tolist(), seeds.tolist(), strict=True
        )
        if count
    }


def join(parts: Mapping[int, Fetched], batches: int, weights: Weights, rng: Rng) -> Fetched:
    """With the whole table's ids and weights, in an order that says nothing of the shards."""
    smallest = min(weight.smallest_mass for weight in weights.values())
    smallest = min(smallest, *(part.smallest_mass for part in parts.values()))
    for shard, part in parts.items():
        real = ~part.columns["synthetic"]
        if shard:
            np.add(part.columns["id"], shard * STRIDE, out=part.columns["id"], where=real)
        if part.smallest_mass != smallest:
            part.columns["weight"][real] *= smallest / part.smallest_mass
    pieces = [part.columns for part in parts.values()]
    lengths = [length for part in parts.values() for length in part.episode_lengths]
    if lengths:
        order, lengths = _shuffle_episodes(lengths, rng)
    else:
        order = _deal(np.concatenate([piece["synthetic"] for piece in pieces]), batches, rng)
    joined = {name: np.concatenate([piece[name] for piece in pieces]).take(order, 0) for name in pieces[0]}
    return Fetched(joined, lengths, smallest)


def _deal(synthetic: Array, batches: int, rng: Rng) -> Array:
    """Shuffles, then deals the real rows and the grafted ones like cards, so each batch has its share."""
    order = rng.permutation(len(synthetic))
    if synthetic.any():
        grafted = synthetic.reshape(len(order), -1)[order, 0]
        return order[np.argsort(grafted, kind="stable")].reshape(-1, batches).T.ravel()
    return order


def _shuffle_episodes(lengths: list[int], rng: Rng) -> tuple[Array, list[int]]:
    episodes = [np.arange(start, stop) for start, stop in pairwise([0, *accumulate(lengths)])]
    rng.shuffle(episodes)
    return np.concatenate(episodes), [len(episode) for episode in episodes]
