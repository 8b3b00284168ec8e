"""Watch a run's table, for both ways of running: record its episodes, show its progress, sum it up."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import fmean
from typing import TYPE_CHECKING

from autoeg.errors import Conflict
from autoeg_cli.settings.model import Settings
from autoeg_cli.training.display import Display, Snapshot
from autoeg_cli.training.episodes import EpisodeLog, read_rows
from autoeg_cli.training.events import Events
from autoeg_cli.training.folder import RunFolder, Summary
from autoeg_learner.records import read_evaluations, read_progress

if TYPE_CHECKING:
    from autoeg import Client, Stats, Table

_SHOW_SECONDS = 0.5
_RATE_SAMPLES = 20


class Monitor:
    def __init__(self, settings: Settings, folder: RunFolder, client: "Client", display: Display) -> None:
        """Call this before any actor starts: it refuses a store that lacks the run's steps."""
        self._settings = settings
        self._folder = folder
        self._display = display
        name = settings.chosen_table()
        stats = client.table(name).stats() if name in client.tables() else None
        self.first_step = stats.steps_written if stats else 0
        if not self.first_step and read_rows(folder.episodes):
            raise Conflict(
                f"{folder.path} holds a run whose steps are not in this store. It was using "
                f"{folder.identity().store or folder.journal}. "
                "Resume with that store, or choose another --out."
            )
        self.episodes = EpisodeLog(folder.episodes, stats.episodes_finished if stats else 0)
        self._counts: deque[tuple[float, int]] = deque(maxlen=_RATE_SAMPLES)
        self._charted_evaluations = set(read_evaluations(folder.path))
        self._charted_step = self.first_step

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record that the run goes ahead with these settings. `show` and `conclude` belong inside."""
        from autoeg.journal import redact

        settings, folder = self._settings, self._folder
        folder.drop_summary()
        folder.save_settings(settings)
        store = redact(settings.location) if settings.store else None
        folder.save_identity(folder.identity().model_copy(update={"store": store, "addresses": {}}))
        what = f"{settings.task} (recipe {settings.recipe}, seed {settings.seed})"
        self._display.say(
            f"Resuming {what} at step {self.first_step:,}" if self.first_step else f"Training {what}"
        )
        self._display.say(f"run folder: {folder.path}")
        with closing(Events(folder.events)) as self._events:
            yield

    def show(self, table: "Table", last: bool = False) -> None:
        now = time.monotonic()
        if self._counts and now - self._counts[-1][0] < _SHOW_SECONDS and not last:
            return
        stats = table.stats()
        self._counts.append((now, stats.steps_written))
        then, steps_then = self._counts[0]
        recent = [row.total_reward for row in self.episodes.recent]
        rate = (stats.steps_written - steps_then) / (now - then) if now > then else 0.0
        self._chart(stats, rate, last)
        self._display.show(
            Snapshot(
                steps=stats.steps_written,
                budget=self._settings.steps or 0,
                steps_per_second=rate,
                recent_return=fmean(recent) if recent else None,
                epsilon=stats.epsilon,
                grafts=stats.grafts_made,
                running=not last,
            )
        )

    def _chart(self, stats: "Stats", steps_per_second: float, last: bool) -> None:
        events, folder = self._events, self._folder.path
        for row in self.episodes.take_new():
            events.add(row.step, {"episode/return": row.total_reward, "episode/length": row.length})
        for each in read_evaluations(folder):
            if each not in self._charted_evaluations:
                self._charted_evaluations.add(each)
                events.add(
                    each.step,
                    {
                        "evaluation/return": each.mean_return,
                        "evaluation/success_rate": each.success_rate,
                        "evaluation/shaped_return": each.shaped_return,
                    },
                )
        if stats.steps_written > self._charted_step or last:
            self._charted_step = step = stats.steps_written
            events.add(step, {"run/steps_per_second": steps_per_second})
            if stats.epsilon is not None:
                events.add(step, {"grafting/epsilon": stats.epsilon, "grafting/grafts": stats.grafts_made})
            if progress := read_progress(folder):
                events.add(
                    step,
                    {
                        "learner/critic_loss": progress.critic_loss,
                        "learner/service_share": progress.service_share,
                    },
                )
        events.flush()

    def conclude(self, table: "Table") -> Summary | None:
        """Record the last episodes. The summary, if the learner finished."""
        while self.episodes.follow(table):
            pass
        self.show(table, last=True)
        settings, stats, progress = self._settings, table.stats(), read_progress(self._folder.path)
        if not (progress and progress.finished and progress.step >= (settings.steps or 0)):
            return None
        evaluation = read_evaluations(self._folder.path)[-1]
        return Summary(
            task=settings.required_task(),
            recipe=settings.recipe,
            seed=settings.seed,
            steps=stats.steps_written,
            episodes=self.episodes.count,
            updates=progress.updates,
            grafts=stats.grafts_made,
            epsilon=stats.epsilon,
            eval_return=evaluation.mean_return,
            success_rate=evaluation.success_rate,
            shaped_return=evaluation.shaped_return,
            service_share=progress.service_share,
        )
