"""An agent, its table and its folder. No threads and no sockets of its own.

Publishing, evaluating and saving each go to a lane. By default a lane runs its job at once, so a
lockstep run repeats bit for bit; the service passes lanes with threads.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import torch

from autoeg.agents.agent import Agent
from autoeg.envs import Task
from autoeg.errors import Conflict
from autoeg.files import replace_file
from autoeg.policy import Policy
from autoeg_learner import checkpoint, records
from autoeg_learner.evaluation import Evaluator, LocalEvaluator, Trial
from autoeg_learner.lanes import Lane
from autoeg_learner.meter import Meter
from autoeg_learner.sampling import Sampling
from autoeg_learner.settings import LearnerSettings

if TYPE_CHECKING:
    from autoeg import Batch, Stats, Table

_REPORT_SECONDS = 0.5
_SMALLEST_PRIORITY = 1e-6  # Keeps a perfectly predicted step drawable.


@dataclass(frozen=True)
class Lanes:
    replay: Lane = field(default_factory=Lane)
    disk: Lane = field(default_factory=Lane)
    evaluation: Lane = field(default_factory=Lane)


class Learner:
    """Resumes from `folder`. Evaluates with `evaluator`, else on `task` in this process, else not at all."""

    def __init__(
        self,
        settings: LearnerSettings,
        table: Table,
        *,
        folder: Path,
        task: Task | str | None = None,
        seed: int = 0,
        steps: int | None = None,
        evaluator: Evaluator | None = None,
        lanes: Lanes | None = None,
    ) -> None:
        torch.set_num_threads(settings.threads)
        self._settings, self._table, self._folder, self._seed = settings, table, folder, seed
        self._lanes = lanes or Lanes()
        self.agent = Agent(settings, table.observation_space, table.action_space, seed)
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / records.CHECKPOINT).exists():
            checkpoint.restore(self.agent, folder / records.CHECKPOINT)
        evaluations, progress = records.read_evaluations(folder), records.read_progress(folder)
        opening = table.stats()
        self._table_id = _same_table_id(opening, progress, folder)
        # A checkpoint trails what was reported before a crash. The run's count goes on from the report.
        reported = [record.updates for record in (*evaluations, progress) if record]
        self._lost_updates = max([self.agent.updates, *reported]) - self.agent.updates
        self._evaluated_step = evaluations[-1].step if evaluations else 0
        self._evaluator = evaluator or (LocalEvaluator(task) if task else None)

        self.sampling = Sampling(
            settings, table, opening, steps, seed=[seed, opening.steps_written, 1], task=task
        )
        self.meter = Meter()
        self.policy_version: int | None = opening.policy_version or None
        self._prioritized = table.settings.sampler == "prioritized"
        self._first_paced_step = max(opening.steps_written, table.settings.min_size)
        # A run that stopped between two updates had earned part of the next. Rounding can go below 0.
        self._part_earned = max(opening.credit, 0) % settings.batch_size / settings.batch_size
        self._paced_updates = 0
        self._published_updates: int | None = None
        self._saved_at = self._reported_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._evaluator:
            self._evaluator.close()

    @property
    def updates(self) -> int:
        return self.agent.updates + self._lost_updates

    @property
    def epsilon(self) -> float | None:
        return self.sampling.epsilon

    @epsilon.setter
    def epsilon(self, value: float | None) -> None:
        self.sampling.epsilon = value

    def policy(self) -> Policy:
        return self.agent.policy()

    def learn(self, batch: Batch) -> None:
        self.agent.update(batch)
        self.meter.count_update()
        if self._prioritized:
            priorities = np.abs(self.agent.errors()).max(0) + _SMALLEST_PRIORITY
            with self.meter:
                self._lanes.replay.submit(lambda: self._table.update_priorities(batch.id, priorities))

    def catch_up(self, step: int) -> None:
        """In lockstep: make the updates that the run's first `step` steps have earned, then `attend`."""
        due = int(self._part_earned + (step - self._first_paced_step) * self._settings.updates_per_step)
        while self._paced_updates < due:
            with self.meter:
                batches = self.sampling.draw_up_to(due - self._paced_updates)
            for batch in batches:
                self.learn(batch)
            self._paced_updates += len(batches)
        self.attend(step)

    def replay_grafts(self) -> None:
        """In lockstep, after an episode was grafted: the paper's extra updates.

        Then publishes, so that the tutor sees the next episode begin with a policy newer than its epsilon.
        """
        if self._settings.updates_per_graft:
            for _ in range(self.sampling.extra_updates_due(self._table.stats())):
                with self.meter:
                    batch = self.sampling.draw(paced=False)
                self.learn(batch)
        if self._table.settings.grafting:
            self.publish()

    def attend(self, step: int) -> None:
        """Publish, evaluate, save and report, each if it is due."""
        settings, now = self._settings, time.monotonic()
        self.sampling.step = step
        if (
            self._published_updates is None
            or self.updates - self._published_updates >= settings.publish_every
        ):
            self.publish()
        every = settings.eval_every
        if every and step // every > self._evaluated_step // every and self._lanes.evaluation.idle():
            self._evaluate(step, settings.eval_episodes)
        if now - self._saved_at >= settings.checkpoint_seconds and self._lanes.disk.idle():
            self._checkpoint()
        elif now - self._reported_at >= _REPORT_SECONDS and self._lanes.disk.idle():
            self._report(step)

    def publish(self) -> None:
        with self.meter:
            policy, self._published_updates = self.policy(), self.updates

            def send() -> None:
                self.policy_version = self._table.publish_policy(policy.to_bytes())

            self._lanes.replay.submit(send)

    def save(self, step: int) -> None:
        """For an interrupted run. Returns when the checkpoint is on disk."""
        self._checkpoint()
        self._report(step)
        self._lanes.disk.wait()

    def finish(self, step: int) -> None:
        """Save, publish, make the final evaluation, and only then report that the run is finished."""
        self.save(step)
        self.publish()
        self._evaluate(step, self._settings.final_eval_episodes)
        self._lanes.evaluation.wait()
        self._lanes.replay.wait()
        self._report(step, finished=True)
        self._lanes.disk.wait()

    def progress(self, step: int, finished: bool = False) -> records.Progress:
        loss = float(np.square(self.agent.errors(), dtype=np.float64).mean())
        return records.Progress(
            step=step,
            updates=self.updates,
            updates_per_second=self.meter.updates_per_second,
            critic_loss=loss if self.meter.updates else None,
            service_share=self.meter.service_share,
            epsilon=self.epsilon,
            finished=finished,
            table_id=self._table_id,
        )

    def _evaluate(self, step: int, episodes: int) -> None:
        self._evaluated_step = step
        if evaluator := self._evaluator:
            policy, trial = self.policy(), Trial(episodes, self._seed, step, self.updates)
            self._lanes.evaluation.submit(
                lambda: records.add_evaluation(self._folder, evaluator.evaluate(policy, trial))
            )

    def _checkpoint(self) -> None:
        files = {
            records.CHECKPOINT: checkpoint.to_bytes(self.agent),
            records.POLICY: self.policy().to_bytes(),
        }

        def write() -> None:
            for name, data in files.items():
                replace_file(self._folder / name, data)

        self._lanes.disk.submit(write)
        self._saved_at = time.monotonic()

    def _report(self, step: int, finished: bool = False) -> None:
        progress = self.progress(step, finished)
        self._lanes.disk.submit(lambda: records.write_progress(self._folder, progress))
        self._reported_at = time.monotonic()


def _same_table_id(table: Stats, progress: records.Progress | None, folder: Path) -> str | None:
    """Refuses the folder of an earlier table, whose agent and evaluations would pass for this run's."""
    saved = progress.table_id if progress else None
    if table.shards_down:  # The id is the first shard's, which may be one of those.
        return saved
    if saved not in (None, table.table_id):
        raise Conflict(
            f'{folder} holds the run of another table, or of "{table.name}" before it was made again. '
            f"Choose another --out. To start from the old agent, copy {records.CHECKPOINT} into it."
        )
    return table.table_id
