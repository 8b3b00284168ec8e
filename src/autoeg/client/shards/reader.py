"""Sampling from shards as from one table: weigh each, split the rows by mass, draw, and shuffle."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from autoeg.client.reader import Fetched, Reader
from autoeg.client.session import NOW
from autoeg.client.shards.calls import STRIDE, Rounds
from autoeg.errors import Timeout, Unavailable
from autoeg.fields import Array
from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb

_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


def split_rows(rng: np.random.Generator, count: int, masses: Array, most: Array) -> Array:
    """Each row goes to a shard by mass. What a shard has no credit for goes to the others, by mass again."""
    counts = np.zeros(len(masses), np.int64)
    while missing := count - int(counts.sum()):
        open_masses = masses * (counts < most)
        counts = np.minimum(counts + rng.multinomial(missing, open_masses / open_masses.sum()), most)
    return counts


@dataclass
class _Piece:
    shard: int
    count: int
    fetched: Fetched


class ShardedReader:
    def __init__(self, name: str, readers: list[Reader]) -> None:
        self._name, self._readers = name, readers
        self._weighing = Rounds[pb.WeighResponse](len(readers))
        self._drawing = Rounds[Fetched | None](len(readers))
        # One plan at a time, so that two never count on the same credit.
        self._planning = threading.Lock()
        self.prioritized = readers[0].prioritized

    def count_streams(self, change: int) -> None:
        for reader in self._readers:
            reader.count_streams(change)

    def fetch(self, options: SampleOptions, batches: int, deadline: float) -> Fetched:
        for reader in self._readers:
            reader.flush_writers(deadline, unless_down=True)
        rng, size = np.random.default_rng(options.seed), options.batch_size
        pieces: list[_Piece] = []
        pause, starved = _FIRST_PAUSE, False
        while True:
            with self._planning:
                weights = self._weigh(options, starved)
                masses, most = self._limits(options, batches, weights)
                held = sum(piece.count for piece in pieces)
                wanted = min(batches, (held + int(most.sum())) // size) * size - held
                starved = wanted <= 0
                if not starved:
                    pieces += self._draw(options, split_rows(rng, wanted, masses, most), rng)
            drawn = sum(piece.count for piece in pieces)
            if drawn and drawn % size == 0:
                smallest = min(weight.smallest_mass for weight in weights.values())
                return _join(pieces, smallest, None if options.whole_episodes else rng)
            if time.monotonic() >= deadline:
                raise self._obstacle(options, weights)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _weigh(self, options: SampleOptions, starved: bool) -> dict[int, pb.WeighResponse]:
        readers = enumerate(self._readers)
        return self._weighing.ask(
            {shard: partial(reader.weigh, options, starved) for shard, reader in readers}
        )

    def _limits(
        self, options: SampleOptions, batches: int, weights: dict[int, pb.WeighResponse]
    ) -> tuple[Array, Array]:
        """Each shard's mass, and the most rows, sequences or episodes that it can give now."""
        masses, most = np.zeros(len(self._readers)), np.zeros(len(self._readers), np.int64)
        for shard, weight in weights.items():
            if weight.mass and not self._drawing.is_late(shard):
                masses[shard] = weight.mass
                most[shard] = min(weight.credit / (options.length or 1), batches * options.batch_size)
        return masses, most

    def _draw(self, options: SampleOptions, counts: Array, rng: np.random.Generator) -> list[_Piece]:
        def draw(shard: int, seed: int) -> Fetched | None:
            part = options.model_copy(update={"batch_size": int(counts[shard]), "seed": seed})
            with suppress(Timeout):  # Another reader took the credit.
                return self._readers[shard].request(part, 1, NOW)
            return None

        seeds = rng.integers(2**63, size=len(counts)).tolist()
        answers = self._drawing.ask({s: partial(draw, s, seeds[s]) for s in np.flatnonzero(counts).tolist()})
        return [_Piece(shard, int(counts[shard]), fetched) for shard, fetched in answers.items() if fetched]

    def _obstacle(self, options: SampleOptions, weights: dict[int, pb.WeighResponse]) -> Exception:
        if not weights:
            return Unavailable(f'table "{self._name}": every shard is down: {self._weighing.cause}')
        credit = sum(weight.credit for weight in weights.values() if weight.mass)
        return Timeout(
            f'table "{self._name}": the reader waits for writers: {len(weights)} of {len(self._readers)} '
            f"shards are up, and they have steps and credit for {credit:,.0f} of the {options.rows:,} rows"
        )

    def update_priorities(self, ids: Array, priorities: Array) -> None:
        shards, own_ids = np.divmod(ids, STRIDE)
        for shard, reader in enumerate(self._readers):
            mine = shards == shard
            if mine.any() and not reader.hold(own_ids[mine], priorities[mine]):
                self._send_priorities(shard)

    def send_priorities(self) -> None:
        for shard in range(len(self._readers)):
            self._send_priorities(shard)

    def _send_priorities(self, shard: int) -> None:
        # Those for a shard that is down stay held, and go with the next request that it answers.
        if not self._weighing.is_late(shard):
            with suppress(Unavailable):
                self._readers[shard].send_priorities(NOW)


def _join(pieces: list[_Piece], smallest_mass: float, shuffle: np.random.Generator | None) -> Fetched:
    smallest_mass = min(smallest_mass, *(piece.fetched.smallest_mass for piece in pieces))
    for piece in pieces:
        columns = piece.fetched.columns
        real = ~columns["synthetic"]
        columns["id"] += real * (piece.shard * STRIDE)
        columns["weight"][real] *= smallest_mass / piece.fetched.smallest_mass
    parts = [piece.fetched for piece in pieces]
    joined = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    if shuffle:
        order = shuffle.permutation(len(joined["id"]))
        joined = {name: values.take(order, axis=0) for name, values in joined.items()}
    return Fetched(joined, [length for part in parts for length in part.episode_lengths], smallest_mass)
