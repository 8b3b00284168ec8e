"""What this shard tells a reader of several, so that it can divide a batch among them."""

import math

from autoeg.limits import MAX_SAMPLED_STEPS
from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import choosing, sampling
from autoeg_replay.contents import Contents
from autoeg_replay.table import Table


def weigh(table: Table, request: pb.WeighRequest) -> pb.WeighResponse:
    options, committer = SampleOptions.from_proto(request.options), table.committer
    sampling.check(committer.contents, options, 1)
    if request.HasField("priorities"):
        table.reading.update_priorities(request.priorities)
    with committer.reading() as contents:
        settings, limiter, mass = contents.settings, contents.limiter, _mass(contents, options)
        response = pb.WeighResponse(
            mass=mass,
            smallest_mass=contents.masses.smallest if contents.masses else 1.0,
            credit=math.inf,
            steps=contents.steps.count,
            graft_starts=contents.grafts.positions(options) if mass and options.synthetic else 0,
        )
        if options.paced:
            limiter.saw_reader(request.client)
            response.short_of_min_size = settings.min_size - contents.counts.steps_written
            response.taken = limiter.batches_allowed(settings, min(request.take, MAX_SAMPLED_STEPS), 1)
            limiter.read(settings, response.taken)
            limiter.starved |= request.starved
            if settings.samples_per_insert is not None:
                response.credit = limiter.batches_allowed(settings, 2**62, 1)
            if limiter.waiting_writers and (response.taken or request.starved):
                committer.changed.notify_all()
        return response


def _mass(contents: Contents, options: SampleOptions) -> float:
    mass = choosing.weigh(contents, options)
    if mass and contents.settings.sampler == "recency":
        # The mean of 2 ** (-age / half_life) over the shard's steps.
        span = math.log(2) * contents.steps.count / contents.settings.half_life
        return mass * -math.expm1(-span) / span
    return mass
