"""Which episodes a horizon counts, and what it pays when it ends.

The episode whose grafts open a horizon is its first step, as in the paper. A later one counts only if
those grafts could have shaped it: it began no earlier than they did, and learning has moved on since.
Nothing counts while nobody samples. Time is told by the policy's version, or by the rows sampled
on a table that has no policy.
"""

from collections.abc import Iterator

from pydantic import BaseModel

from autoeg.errors import InvalidInput
from autoeg.tutor import Outcome, Report

MAX_SOURCES = 1024
_BASELINE_RATE, _SPREAD_RATE, _MAX_REWARD = 0.3, 0.1, 3.0


class Clock(BaseModel):
    policy_version: int
    rows_sampled: int


class Source(BaseModel):
    """One replay shard, as of its last report."""

    table_id: str
    episode_number: int = 0
    steps_written: int = 0
    rows_sampled: int = 0
    policy_version: int = 0
    first_grafts: Clock | None = None
    """When it first grafted in this horizon."""


class Horizon(BaseModel):
    number: int = 0
    episodes: int = 0
    total_reward: float = 0.0
    sources: dict[str, Source] = {}

    @property
    def steps_written(self) -> int:
        return sum(source.steps_written for source in self.sources.values())

    def is_another_table(self, report: Report) -> bool:
        return report.source in self.sources and self.sources[report.source].table_id != report.table_id

    def begin(self, number: int) -> None:
        self.number, self.episodes, self.total_reward = number, 0, 0.0
        for source in self.sources.values():
            source.first_grafts = None

    def count(self, report: Report) -> Iterator[Outcome]:
        """Counts and yields each new outcome that counts. The caller may begin a horizon meanwhile."""
        if report.source not in self.sources and len(self.sources) >= MAX_SOURCES:
            raise InvalidInput(f"source {report.source!r} is past the limit of {MAX_SOURCES} for one table")
        source = self.sources.setdefault(report.source, Source(table_id=report.table_id))
        sampling = report.rows_sampled != source.rows_sampled
        source.steps_written, source.rows_sampled = report.steps_written, report.rows_sampled
        source.policy_version = report.policy_version
        # Only the first shard holds the policy.
        newest_policy = max(each.policy_version for each in self.sources.values())
        now = Clock(policy_version=newest_policy, rows_sampled=report.rows_sampled)

        for outcome in report.outcomes:
            if outcome.episode_number <= source.episode_number:
                continue
            source.episode_number = outcome.episode_number
            if outcome.horizon != self.number:
                continue
            source.first_grafts = source.first_grafts or now
            if sampling and (self.episodes == 0 or _could_have_shaped(source.first_grafts, outcome, now)):
                self.episodes += 1
                self.total_reward += outcome.total_reward
                yield outcome


def _could_have_shaped(first_grafts: Clock, outcome: Outcome, now: Clock) -> bool:
    if now.policy_version:
        then, latest = first_grafts.policy_version, now.policy_version
    else:
        then, latest = first_grafts.rows_sampled, now.rows_sampled
    return outcome.policy_version >= then and latest > then


class Baseline(BaseModel):
    """Returns rise as the agent learns, whatever epsilon is, and their unit differs from task to task."""

    mean: float | None = None
    spread: float = 0.0

    def reward(self, mean_return: float) -> float:
        """How far a horizon beat the recent ones, in units of the usual gap."""
        mean = mean_return if self.mean is None else self.mean
        gap = mean_return - mean
        self.mean = mean + _BASELINE_RATE * gap
        self.spread += (_SPREAD_RATE if self.spread else 1.0) * (abs(gap) - self.spread)
        return max(-_MAX_REWARD, min(_MAX_REWARD, gap / self.spread)) if self.spread else 0.0
