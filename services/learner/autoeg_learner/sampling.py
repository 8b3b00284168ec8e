"""What the learner asks its table for."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autoeg import envs
from autoeg.envs.goal_functions import functions_of
from autoeg.envs.goals import is_goal_task, moving_tolerance
from autoeg.envs.schedule import Schedule
from autoeg_learner.settings import LearnerSettings

if TYPE_CHECKING:
    from autoeg import Batch, Stats, Table
    from autoeg.options import Hindsight

_ROWS_PER_CALL = 4096
_log = logging.getLogger(__name__)


class Sampling:
    def __init__(
        self,
        settings: LearnerSettings,
        table: Table,
        opening: Stats,
        steps: int | None,
        seed: Sequence[int],
        task: envs.Task | str | None = None,
    ) -> None:
        self._settings = settings
        self._table = table
        self._budget = steps
        self._seeds = np.random.default_rng(seed)
        self._grafts_seen = opening.grafts_made
        self.step = opening.steps_written
        self.epsilon: float | None = None
        self._prefer_new = settings.prefer_new if table.settings.sampler == "uniform" else 0
        self.notice_imports(opening)
        self._tolerance: Schedule | None = None
        if task and table.settings.hindsight:
            self._judge_as(task, table.settings.hindsight)

    def notice_imports(self, stats: Stats) -> None:
        """A dataset's order says nothing of which steps matter."""
        if self._prefer_new and stats.steps_unpaced:
            _log.info("the table holds imported steps, so rows are drawn evenly, whatever prefer_new is")
            self._prefer_new = 0

    def _judge_as(self, task: envs.Task | str, hindsight: Hindsight) -> None:
        """Take from the task what a table cannot hold: its schedule, or its functions."""
        env = envs.make(task)  # Stays open: its functions are called for as long as the learner samples.
        self._tolerance = moving_tolerance(env)
        if hindsight.tolerance is None and not hindsight.compute_reward and is_goal_task(env):
            self._table.configure(hindsight=hindsight.model_copy(update=functions_of(env.unwrapped)))

    def options(self) -> dict[str, Any]:
        """For `table.sample` and `table.batches`."""
        settings = self._settings
        done = min(self.step / self._budget, 1) if self._budget else 0
        return {
            "n_step": settings.n_step,
            "gamma": settings.gamma,
            "prefer_new": self._prefer_new,
            "beta": settings.beta + (1 - settings.beta) * done,
            "synthetic": True if settings.synthetic == "natural" else settings.synthetic,
            "newest_grafts": settings.newest_grafts or None,
            "cross_seams": settings.cross_seams,
            "epsilon": self.epsilon if settings.filter_grafts else None,
            "tolerance": self._tolerance.at(self.step) if self._tolerance else None,
        }

    def draw(self, paced: bool = True) -> Batch:
        return self.draw_up_to(1, paced)[0]

    def draw_up_to(self, batches: int, paced: bool = True) -> list[Batch]:
        """At least one batch, in one call. Rows are dealt in turns, so each gets its share of grafts."""
        size, seed = self._settings.batch_size, int(self._seeds.integers(2**63))
        count = max(1, min(batches, _ROWS_PER_CALL // size))
        rows = self._table.sample(count * size, seed=seed, paced=paced, **self.options())
        return [rows[first::count] for first in range(count)]

    def extra_updates_due(self, stats: Stats) -> int:
        """The paper's updates for the grafts made since the last call. The warm-up earns none."""
        new, self._grafts_seen = stats.grafts_made - self._grafts_seen, stats.grafts_made
        return (
            new * self._settings.updates_per_graft
            if stats.steps_written >= self._table.settings.min_size
            else 0
        )
