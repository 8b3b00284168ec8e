"""Sampling from shards as from one table: weigh each, collect credit, and draw by mass.

Credit is taken wherever it was earned and spent on any shard. So the limiter decides when rows come, and
never which.
"""

import math
import threading
import time
from contextlib import suppress
from functools import partial

import numpy as np

from autoeg.client.reader import Fetched, Reader
from autoeg.client.session import NOW, deadline_after
from autoeg.client.shards import mixing
from autoeg.client.shards.calls import STRIDE, Rounds
from autoeg.client.shards.mixing import Rng, Weights
from autoeg.errors import Error, Timeout, Unavailable
from autoeg.fields import Array
from autoeg.limits import MAX_SAMPLED_STEPS
from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb

_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05
# A fast stream divides its messages by one weighing for this long, which halves its calls.
_REUSE_SECONDS = 0.02


class ShardedReader:
    def __init__(self, name: str, readers: list[Reader], rounds: Rounds) -> None:
        self._what, self._readers, self._rounds = f'table "{name}"', readers, rounds
        self._paying = threading.Lock()
        # Credit taken from shards and not yet spent. Whole episodes overdraw it, as their size comes late.
        self._purse = 0
        # As last seen, so that a shard that goes down takes none of its steps out of the count.
        self._short_of_min_size: dict[int, int] = {}
        self._starved = False
        self._reusable: tuple[SampleOptions | None, Weights, float] = None, {}, NOW
        self.prioritized = readers[0].prioritized

    def count_streams(self, change: int) -> None:
        for reader in self._readers:
            reader.count_streams(change)

    def fetch(self, options: SampleOptions, batches: int, deadline: float) -> Fetched:
        batches = max(1, min(batches, MAX_SAMPLED_STEPS // (options.rows * options.n_step)))
        if options.newest_grafts:
            each = math.ceil(options.newest_grafts / len(self._readers))
            options = options.model_copy(update={"newest_grafts": each})
        rng, pause = np.random.default_rng(options.seed), _FIRST_PAUSE
        while True:
            outcome = self._try(options, batches, self._weigh_all(options, reuse=batches > 1), rng)
            if options.paced:
                self._starved = isinstance(outcome, Error)
            if isinstance(outcome, Fetched):
                return outcome
            if time.monotonic() >= deadline:
                raise outcome
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _weigh_all(self, options: SampleOptions, reuse: bool) -> Weights:
        weighed_for, weights, until = self._reusable
        if reuse and time.monotonic() < until and weighed_for == options:
            return weights
        weights = self._rounds.ask({s: partial(self._weigh, s, options) for s in range(len(self._readers))})
        if options.seed is None and all(weight.credit == math.inf for weight in weights.values()):
            self._reusable = options, weights, deadline_after(_REUSE_SECONDS)
        return weights

    def _weigh(self, shard: int, options: SampleOptions) -> pb.WeighResponse:
        self._readers[shard].flush_writers(NOW, unless_down=True)
        return self._readers[shard].weigh(options, self._starved)

    def _try(self, options: SampleOptions, batches: int, weights: Weights, rng: Rng) -> Fetched | Error:
        if not weights:
            return Unavailable(f"{self._what}: every shard is down: {self._rounds.cause}")
        if options.paced:
            self._short_of_min_size |= {shard: weight.short_of_min_size for shard, weight in weights.items()}
            if (short := sum(self._short_of_min_size.values())) > 0:
                return self._waiting(weights, f"min_size asks for {short:,} more steps")
        if not any(weight.mass for weight in weights.values()):
            steps = sum(weight.steps for weight in weights.values())
            return self._waiting(weights, f"their {steps:,} steps hold nothing that this sample can draw")
        credit = sum(weight.credit for weight in weights.values())
        limited = credit < math.inf
        if limited and not (batches := self._pay(options, batches, weights)):
            held = max(credit + self._purse, 0)
            reason = f"samples_per_insert leaves credit for {held:,.0f} of the {options.rows:,} rows"
            return self._waiting(weights, reason)
        fetched = self._draw(options, batches, weights, rng)
        if limited:
            with self._paying:
                self._purse += batches * options.rows - (fetched.columns["id"].size if fetched else 0)
        return fetched or self._waiting(weights, "those with steps failed to give them")

    def _waiting(self, weights: Weights, reason: str) -> Timeout:
        up = f"{len(weights)} of {len(self._readers)} shards are up"
        return Timeout(f"{self._what}: the reader waits for writers: {up}, and {reason}")

    def _pay(self, options: SampleOptions, batches: int, weights: Weights) -> int:
        """Spends credit on as many of the batches as it covers, and counts them."""
        with self._paying:
            wanted = batches * options.rows - self._purse
            offers = [max(0, min(int(weight.credit), wanted)) for weight in weights.values()]
            batches = max(0, min(batches, (self._purse + sum(offers)) // options.rows))
            if batches and (due := batches * options.rows - self._purse) > 0:
                shares = np.diff(np.cumsum([0, *offers]) * due // sum(offers)).tolist()
                takings = {
                    shard: partial(self._readers[shard].weigh, options, take=share)
                    for shard, share in zip(weights, shares, strict=True)
                    if share
                }
                # Another reader may have come first.
                self._purse += sum(answer.taken for answer in self._rounds.ask(takings).values())
                batches = max(0, min(batches, self._purse // options.rows))
            self._purse -= batches * options.rows
            return batches

    def _draw(self, options: SampleOptions, batches: int, weights: Weights, rng: Rng) -> Fetched | None:
        """If a shard fails now, all is drawn again from the others."""
        while any(weight.mass for weight in weights.values()):
            asked = mixing.divide(options, batches, weights, rng)
            draws = {shard: partial(self._draw_from, shard, part) for shard, part in asked.items()}
            parts = {shard: part for shard, part in self._rounds.ask(draws, patient=True).items() if part}
            if len(parts) == len(asked):
                return mixing.join(parts, batches, weights, rng)
            weights = {shard: weights[shard] for shard in weights if shard in parts or shard not in asked}
        return None

    def _draw_from(self, shard: int, options: SampleOptions) -> Fetched | None:
        with suppress(Timeout):  # What it weighed was evicted meanwhile.
            return self._readers[shard].request(options, 1, NOW)
        return None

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
        if not self._rounds.is_silent(shard):
            with suppress(Unavailable):
                self._readers[shard].send_priorities(NOW)
