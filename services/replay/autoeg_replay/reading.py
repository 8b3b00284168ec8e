"""A table's samples: waiting for steps and credit, and removing what a queue hands out."""

import time

import numpy as np

from autoeg import columns
from autoeg.errors import Conflict, InvalidInput, Timeout
from autoeg.journal import Commit
from autoeg.limits import MAX_SAMPLED_STEPS, check_name
from autoeg.options import SampleOptions
from autoeg.v1 import journal_pb2
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import sampling, storage
from autoeg_replay.committer import Committer
from autoeg_replay.contents import Contents


class Reading:
    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._rng = np.random.default_rng()

    def update_priorities(self, priorities: pb.Priorities) -> None:
        ids, values = priorities.ids, priorities.values
        if len(ids) % 8 or len(ids) != 2 * len(values):
            raise InvalidInput("priorities need one float32 value for each int64 id")
        given = np.frombuffer(values, np.float32)
        if len(given) and not 0 <= given.min() <= given.max() < np.inf:
            raise InvalidInput("a priority is negative, NaN or infinite")
        with self._committer.reading() as contents:
            if not contents.masses:
                raise InvalidInput(
                    f'priorities need sampler="prioritized", not "{contents.settings.sampler}"'
                )
            was_empty = not contents.masses.total
            contents.update_priorities(np.frombuffer(ids, np.int64), given)
            if was_empty:
                self._committer.changed.notify_all()

    def sample(self, request: pb.SampleRequest, deadline: float) -> bytes:
        """A serialised SampleResponse."""
        options, committer = SampleOptions.from_proto(request.options), self._committer
        queue = committer.contents.settings.is_queue
        # Whole episodes have no size known ahead, and a queue is never read ahead.
        most = 1 if queue or options.whole_episodes else MAX_SAMPLED_STEPS // (options.rows * options.n_step)
        batches = max(1, min(request.batches, most))
        sampling.check(committer.contents, options, batches)
        if request.HasField("priorities"):
            self.update_priorities(request.priorities)
        if queue:
            return self._consume(request, options, deadline).SerializeToString()
        with committer.reading():
            while isinstance(outcome := self._try(options, batches, request.client), str):
                self._wait(outcome, deadline)
        return self._response(outcome)

    def _try(self, options: SampleOptions, batches: int, client: str) -> sampling.Sample | str:
        """A sample, or what the reader waits for."""
        contents = self._committer.contents
        settings, limiter, written = contents.settings, contents.limiter, contents.counts.steps_written
        if options.paced:
            limiter.saw_reader(client)
            batches = limiter.batches_allowed(settings, batches, options.rows)
        if written < settings.min_size and options.paced:
            return f"the table has {written:,} of the {settings.min_size:,} steps that min_size asks for"
        if not batches:
            return (
                f"samples_per_insert={settings.samples_per_insert:g} leaves credit for "
                f"{max(limiter.usage.credit, 0):,.0f} of the {options.rows:,} rows"
            )
        rng = self._rng if options.seed is None else np.random.default_rng(options.seed)
        sample = sampling.sample(contents, options, batches, rng)
        if sample is None:
            return f"the table's {contents.steps.count:,} steps hold too few {_wanted(contents, options)}"
        synthetic = sample.columns["synthetic"]
        limiter.usage.rows_sampled += synthetic.size
        limiter.usage.rows_synthetic += int(np.count_nonzero(synthetic))
        if options.paced:
            limiter.read(settings, synthetic.size)
            if limiter.waiting_writers:
                self._committer.changed.notify_all()
        return sample

    def _wait(self, reason: str, deadline: float) -> None:
        committer = self._committer
        limiter = committer.contents.limiter
        if not limiter.starved:
            limiter.starved = True
            committer.changed.notify_all()
        if time.monotonic() >= deadline:
            raise Timeout(f"the reader waits for writers: {reason}")
        limiter.waiting_readers += 1
        committer.changed.wait(min(deadline - time.monotonic(), 1.0))
        limiter.waiting_readers -= 1
        committer.check()

    def _response(self, sample: sampling.Sample) -> bytes:
        response = pb.SampleResponse(
            batches=sample.batches,
            episode_lengths=sample.episode_lengths,
            total_mass=sample.total_mass,
            smallest_mass=sample.smallest_mass,
        )
        return columns.serialize(response, sample.columns, self._committer.contents.layout.sampled)

    def _consume(
        self, request: pb.SampleRequest, options: SampleOptions, deadline: float
    ) -> pb.SampleResponse:
        committer = self._committer
        reader = check_name("the reader name", request.reader) if request.reader else None
        while True:
            with committer.turn() as contents:
                last = contents.deliveries.get(reader or "")
                if last and last.sequence == request.sequence:
                    return last.response
                if last and request.sequence < last.sequence:
                    # A copy that was still waiting when its connection dropped: nobody would get its steps.
                    raise Conflict(f"the reader is past sequence {request.sequence}")
                with committer.changed:
                    counts = contents.counts
                    outcome = self._try(options, 1, request.client)
                    if not isinstance(outcome, str):
                        # Until the commit is through, only the journal is right.
                        committer.must_reload = True
                        from_top = contents.settings.sampler == "lifo" and not options.whole_episodes
                        contents.remove(outcome.columns["id"], newest=from_top)
                if not isinstance(outcome, str):
                    response = pb.SampleResponse.FromString(self._response(outcome))
                    return self._deliver(contents, response, reader, request.sequence)
            with committer.reading() as contents:
                if contents.counts is counts:
                    self._wait(outcome, deadline)

    def _deliver(
        self, contents: Contents, response: pb.SampleResponse, reader: str | None, sequence: int
    ) -> pb.SampleResponse:
        """Commits the removal together with the answer, so that steps are neither lost nor repeated."""
        commit = Commit()
        if reader:
            delivery = journal_pb2.Delivery(sequence=sequence, time=time.time(), response=response)
            contents.deliveries[reader] = delivery
            commit.values[storage.DELIVERY + reader] = delivery.SerializeToString()
        self._committer.commit(commit)
        return response


def _wanted(contents: Contents, options: SampleOptions) -> str:
    if options.whole_episodes:
        return "whole, finished episodes"
    if options.length:
        return f"sequences of {options.length} steps"
    return "with a priority above 0" if contents.masses and contents.steps.count else "to sample"
