"""What this shard tells a reader of several, so that it can divide a batch among them."""

import math

from autoeg.options import SampleOptions
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import choosing, sampling
from autoeg_replay.table import Table


def weigh(table: Table, request: pb.WeighRequest) -> pb.WeighResponse:
    options, committer = SampleOptions.from_proto(request.options), table.committer
    sampling.check(committer.contents, options, 1)
    if request.HasField("priorities"):
        table.reading.update_priorities(request.priorities)
    with committer.reading() as contents:
        settings, limiter, credit = contents.settings, contents.limiter, math.inf
        if options.paced:
            limiter.saw_reader(request.client)
            if contents.counts.steps_written < settings.min_size:
                credit = 0
            elif settings.samples_per_insert is not None:
                credit = limiter.batches_allowed(settings, 2**62, 1)
        if request.starved and not limiter.starved:
            limiter.starved = True
            committer.changed.notify_all()
        smallest = contents.masses.smallest if contents.masses else 1.0
        return pb.WeighResponse(mass=choosing.weigh(contents, options), smallest_mass=smallest, credit=credit)
