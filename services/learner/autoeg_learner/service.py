"""The learner as a process: the core, fed by a prefetching stream, with every side job on a thread."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Gauge

from autoeg.envs import Task
from autoeg.errors import NotFound, Timeout, Unavailable
from autoeg.serving import Listen
from autoeg.serving.probes import serve_probes
from autoeg_learner.evaluator_process import EvaluatorProcess
from autoeg_learner.lanes import BackgroundLane
from autoeg_learner.learner import Lanes, Learner
from autoeg_learner.settings import LearnerSettings
from autoeg_learner.watch import Watch

if TYPE_CHECKING:
    from autoeg import Client, Stats, Table, Tutor

# Batches. Each message interrupts the updates, so few and large ones cost least; many more would go stale.
_PREFETCH = 96
_PATIENCE_SECONDS = 0.25


def run(
    settings: LearnerSettings,
    *,
    client: Client,
    table: str,
    task: Task | str | None,
    folder: Path,
    steps: int | None,
    seed: int,
    stop: Event,
    tutor: Tutor | None = None,
    listen: Listen | None = None,
    http_port: int | None = None,
) -> None:
    """Learn until the table has had `steps` steps and their updates are made, or `stop` is set."""
    with ExitStack() as stack:
        status = _Status(f'waiting for an actor to create the table "{table}"')
        stack.enter_context(
            serve_probes("learner", listen, http_port, lambda: status.problem, status.registry)
        )
        evaluator = stack.enter_context(closing(EvaluatorProcess(task))) if task else None
        opened = _await_table(client, table, stop)
        if opened is None:
            return
        lanes = Lanes(
            replay=stack.enter_context(closing(BackgroundLane("replay", backlog=_PREFETCH))),
            disk=stack.enter_context(closing(BackgroundLane("disk", backlog=2))),
            evaluation=stack.enter_context(closing(BackgroundLane("evaluation", backlog=1))),
        )
        learner = Learner(
            settings,
            opened,
            folder=folder,
            task=task,
            seed=seed,
            steps=steps,
            evaluator=evaluator,
            lanes=lanes,
        )
        status.describe(learner)
        watch = stack.enter_context(closing(Watch(opened, tutor, learner.sampling)))
        try:
            finished = _learn(settings, learner, opened, watch, steps, stop, status)
        except (Unavailable, Timeout, NotFound):
            learner.save(learner.sampling.step)
            raise
        if finished:
            learner.finish(watch.stats().steps_written)
        else:
            learner.save(learner.sampling.step)


class _Status:
    def __init__(self, problem: str) -> None:
        self.problem: str | None = problem
        self.registry = CollectorRegistry()

    def describe(self, learner: Learner) -> None:
        for name, meaning, read in (
            ("updates", "Updates in this run.", lambda: learner.updates),
            (
                "service_share",
                "Share of wall time lost to the services.",
                lambda: learner.meter.service_share,
            ),
            ("policy_version", "The last policy published.", lambda: learner.policy_version or 0),
        ):
            Gauge(f"autoeg_learner_{name}", meaning, registry=self.registry).set_function(read)


def _await_table(client: Client, name: str, stop: Event) -> Table | None:
    while not stop.is_set():
        try:
            return client.table(name)
        except NotFound:
            stop.wait(_PATIENCE_SECONDS)
    return None


def _learn(
    settings: LearnerSettings,
    learner: Learner,
    table: Table,
    watch: Watch,
    budget: int | None,
    stop: Event,
    status: _Status,
) -> bool:
    """Returns whether the run is finished."""
    limited = table.settings.samples_per_insert is not None

    def nothing_due(stats: Stats) -> bool:
        spent = budget is not None and stats.steps_written >= budget
        return spent and (not limited or stats.credit < settings.batch_size)

    options = learner.sampling.options()
    with table.batches(
        settings.batch_size, prefetch=_PREFETCH, timeout=_PATIENCE_SECONDS, **options
    ) as stream:
        stats, draining = watch.stats(), False
        while not stop.is_set():
            if (latest := watch.stats()) is not stats:
                stats, options = latest, learner.sampling.options()
                stream.epsilon, stream.beta = options["epsilon"], options["beta"]
                stream.tolerance, stream.prefer_new = options["tolerance"], options["prefer_new"]
            if not limited and nothing_due(stats):
                return True
            learner.attend(stats.steps_written)
            try:
                with learner.meter:
                    batch = watch.extra_batch() or next(stream)
            except Unavailable as error:
                status.problem = str(error)  # The watch gives up once the client's timeout has passed.
                continue
            except Timeout as error:
                # Batches may be on their way when the credit runs out, so wait once more after it does.
                if draining:
                    return True
                status.problem = str(error)
                draining = nothing_due(watch.poll_table())
                if not draining and watch.stats().policy_lag:
                    learner.publish()  # The actors may be waiting for a newer policy while we wait for them.
                continue
            status.problem, draining = None, False
            learner.learn(batch)
    return False
