"""Follows one table's finished episodes, a page at a time."""

from collections import deque

from autoeg import Episode, Grafting, GraftReceipt, Stats, Table
from autoeg.limits import MAX_SEGMENTS
from autoeg.tutor import MAX_RETURN, Decision, Outcome, Report
from autoeg_grafter.advice import Advice
from autoeg_grafter.settings import GrafterSettings
from autoeg_grafter.states import StateReader
from autoeg_grafter.stitcher import Stitcher

PAGE_EPISODES = 1000


class Follower:
    def __init__(
        self, settings: GrafterSettings, table: Table, stats: Stats, advice: Advice, seed: int, source: str
    ) -> None:
        self._table, self._advice, self._source, self._theta = table, advice, source, settings.theta
        self._page_size = min(PAGE_EPISODES, MAX_SEGMENTS // (settings.theta * settings.max_segments))
        self.stitcher = Stitcher(settings, StateReader(table.observation_space), seed)
        # Every episode leaves at least one tail, so those before this are out of the library anyway.
        self.position = max(0, stats.graft_cursor - self.stitcher.library.capacity)
        """The number of the last episode read."""
        epsilon = stats.epsilon if advice.has_tutor and stats.epsilon is not None else settings.epsilon
        self.decision = Decision(epsilon=epsilon, version=0, horizon=stats.horizon, purge=False, pinned=False)
        self._unreported: deque[Outcome] = deque(maxlen=PAGE_EPISODES)
        self._finished, self._cursor = stats.episodes_finished, stats.graft_cursor
        self.episodes = self.grafts = 0

    @property
    def behind(self) -> bool:
        return self.position < self._finished

    @property
    def lag(self) -> int:
        return max(0, self._finished - max(self.position, self._cursor))

    def step(self, stats: Stats) -> int:
        """Reads a page, and returns its size. Episodes up to the cursor only rebuild the library."""
        self.stitcher.library.oldest_episode = stats.oldest_episode
        self._finished, self._cursor = stats.episodes_finished, stats.graft_cursor
        page = []
        if self.behind:
            page = self._table.episode_page(after=self.position, limit=self._page_size)
            for episode in page:
                if episode.number <= stats.graft_cursor:
                    self.stitcher.extract(episode)
            if new := [episode for episode in page if episode.number > stats.graft_cursor]:
                self._graft(new, stats)
            # An empty page means that the rest were evicted.
            self.position = page[-1].number if page else stats.episodes_finished
        if self._unreported:
            self._report(stats.table_id)
        return len(page)

    def _graft(self, episodes: list[Episode], stats: Stats) -> None:
        self.decision = self._advice.ask(lambda tutor: tutor.decision(self._table.name)) or self.decision
        epsilon, horizon = self.decision.epsilon, self._horizon(stats)
        receipts = self._table.add_grafts(
            [
                Grafting(episode.number, epsilon, horizon, self.stitcher.graft(episode, epsilon))
                for episode in episodes
            ]
        )
        self.episodes += len(episodes)
        self.grafts += sum(receipt.added for receipt in receipts)
        if self._advice.has_tutor:
            self._unreported += map(self._outcome, episodes, receipts)

    def _horizon(self, stats: Stats) -> int:
        """The table purges when this rises, and refuses it if it falls."""
        return max(stats.horizon, self.decision.horizon) if self.decision.purge else stats.horizon

    def _outcome(self, episode: Episode, receipt: GraftReceipt) -> Outcome:
        return Outcome(
            episode_number=episode.number,
            total_reward=max(-MAX_RETURN, min(MAX_RETURN, episode.total_reward)),
            policy_version=episode.policy_version,
            epsilon=self.decision.epsilon,
            horizon=self.decision.horizon,
            synthetic_share=receipt.graft_steps / max(1, receipt.graft_steps + receipt.steps),
            graft_yield=receipt.added / self._theta,
        )

    def _report(self, table_id: str) -> None:
        # Read again: the tutor needs to know how far learning had come when these grafts went in.
        stats = self._table.stats()
        report = Report(
            source=self._source,
            table_id=table_id,
            horizon=stats.horizon,
            steps_written=stats.steps_written,
            rows_sampled=stats.rows_sampled,
            policy_version=stats.policy_version,
            outcomes=list(self._unreported),
        )
        if decision := self._advice.ask(lambda tutor: tutor.report(self._table.name, report)):
            self._unreported.clear()
            self.decision = decision
            if (horizon := self._horizon(stats)) > stats.horizon:
                self._table.add_grafts([Grafting(0, decision.epsilon, horizon)])
