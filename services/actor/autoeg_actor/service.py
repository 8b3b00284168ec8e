"""The actor as a process: paces the core by the table's step count and the age of its policy."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from contextlib import ExitStack, closing
from threading import Event
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Gauge

from autoeg import envs
from autoeg.envs.goals import HindsightSettings, table_arguments
from autoeg.errors import JournalFull, Timeout, Unavailable
from autoeg.serving import Listen
from autoeg.serving.probes import serve_probes
from autoeg_actor.actor import Actor
from autoeg_actor.pace import FLUSH_STEPS, Pace
from autoeg_actor.policy_feed import PolicyFeed
from autoeg_actor.settings import ActorSettings

if TYPE_CHECKING:
    from autoeg import Client, Table, Writer

_WRITE_SECONDS = 1.0  # A held-back write returns this often, to see whether it should stop.
_FLUSH_SECONDS = 1.0  # The actor also flushes by count, and a slow task's small messages cost replay dearly.
_IDLE_SECONDS = 0.02


def run(
    settings: ActorSettings,
    *,
    client: Client,
    table: str,
    task: envs.Task | str,
    table_settings: Mapping[str, Any],
    steps: int | None,
    seed: int,
    stop: Event,
    hindsight: HindsightSettings | None = None,
    listen: Listen | None = None,
    http_port: int | None = None,
) -> None:
    """Act until the table has had `steps` steps from all its writers, or `stop` is set."""
    with ExitStack() as stack:
        status = _Status(table)
        stack.enter_context(serve_probes("actor", listen, http_port, lambda: status.problem, status.registry))
        env = stack.enter_context(envs.make(task))
        arguments = table_arguments(env, hindsight or HindsightSettings())
        opened = client.table(table, **arguments, **table_settings)
        feed = stack.enter_context(closing(PolicyFeed(opened)))
        writer = stack.enter_context(opened.writer(timeout=_WRITE_SECONDS, flush_seconds=_FLUSH_SECONDS))
        # Replicas and restarts get the same flags, and would otherwise write the same steps.
        actor = Actor(
            settings, env, writer, seed=[seed, secrets.randbits(64)], extras=arguments.get("extras") or ()
        )
        pace = Pace()
        while not stop.is_set():
            try:
                if not _act_for_a_stretch(settings, actor, opened, writer, feed, pace, steps, stop, status):
                    break
            except (Timeout, Unavailable, JournalFull) as error:
                status.problem = str(error)
                feed.newest()  # Raises once replay has been away for the client's timeout.


class _Status:
    def __init__(self, table: str) -> None:
        self.problem: str | None = "starting"
        self.registry = CollectorRegistry()
        self.steps = Counter("autoeg_actor_steps", "Steps taken.", ["table"], registry=self.registry).labels(
            table
        )
        self.episodes = Counter("autoeg_actor_episodes", "Episodes ended.", registry=self.registry)
        self.version = Gauge("autoeg_actor_policy_version", "The policy in use.", registry=self.registry)


def _act_for_a_stretch(
    settings: ActorSettings,
    actor: Actor,
    table: Table,
    writer: Writer,
    feed: PolicyFeed,
    pace: Pace,
    budget: int | None,
    stop: Event,
    status: _Status,
) -> bool:
    """Returns False once the budget is spent."""
    _flush(table, writer)
    stats = table.stats()
    if budget is not None and stats.steps_written >= budget:
        return False
    warming_up = stats.steps_written < settings.warmup_steps
    has_policy = feed.newest() is not None
    if not warming_up and (not has_policy or stats.policy_lag >= settings.max_policy_lag):
        status.problem = (
            f"waiting for a learner: the newest policy is {stats.policy_lag:,} steps old"
            if has_policy
            else "waiting for a learner's first policy"
        )
        stop.wait(_IDLE_SECONDS)
        return True

    status.problem = None
    actor.set_run_step(stats.steps_written)
    room = [
        settings.warmup_steps - stats.steps_written
        if warming_up
        else settings.max_policy_lag - stats.policy_lag
    ]
    if budget is not None:
        room.append(budget - stats.steps_written)
    for taken in pace.stretch(stats.steps_written, min(room)):
        if stop.is_set():
            break
        if newest := feed.newest():
            actor.use(*newest)
        if actor.step(warming_up):
            status.episodes.inc()
        status.steps.inc()
        if taken % FLUSH_STEPS == 0:
            _flush(table, writer)
    status.version.set(actor.policy_version or 0)
    return True


def _flush(table: Table, writer: Writer) -> None:
    # Steps bound for a shard that is down wait in the writer, while new episodes go to the others.
    if not (writer.stuck and hasattr(table, "shards") and table.stats().shards_down):
        writer.flush()
