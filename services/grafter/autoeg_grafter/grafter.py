"""Grafts every table that can be grafted. Lockstep and the service call the same object."""

import logging
from contextlib import suppress

from autoeg import Client, Conflict, InvalidInput, JournalDamaged, JournalFull, NotFound, Stats, Table
from autoeg_grafter.advice import Advice, Tutoring
from autoeg_grafter.follower import Follower
from autoeg_grafter.settings import GrafterSettings
from autoeg_grafter.states import StateReader

logger = logging.getLogger(__name__)


class Grafter:
    def __init__(
        self,
        settings: GrafterSettings,
        client: Client,
        tutor: Tutoring | None = None,
        seed: int = 0,
        source: str = "0",
    ) -> None:
        self._settings, self._client, self._seed, self._source = settings, client, seed, source
        self.advice = Advice(tutor)
        self._tables: dict[str, tuple[Table, str]] = {}
        self._skipped: set[str] = set()
        self.followers: dict[str, Follower] = {}
        self._added = 0

    @property
    def behind(self) -> bool:
        """Whether the last step left finished episodes unread."""
        return any(follower.behind for follower in self.followers.values())

    def catch_up(self) -> int:
        """Grafts all that is finished. Returns the number of grafts added."""
        before = self._added
        self.step()
        while self.behind:
            self.step()
        return self._added - before

    def step(self) -> int:
        """Handles a page of each table, and returns the episodes read. One table's fault is raised last."""
        names, episodes, fault = self._client.tables(), 0, None
        for name in self._tables.keys() - names:
            self._drop(name)
        for name in names:
            try:
                episodes += self._step_table(name)
            except NotFound:
                pass  # deleted just now: the next round finds it gone, or made again
            except (Conflict, JournalFull, JournalDamaged, InvalidInput) as error:
                fault = error
        if fault:
            raise fault
        return episodes

    def _step_table(self, name: str) -> int:
        table, stats = self._open(name)
        follower = self.followers.get(name)
        # A store that lost its last writes hands out their episode numbers again.
        if not stats.grafting or (follower and follower.position > stats.episodes_finished):
            self.followers.pop(name, None)
        if name in self._skipped or not stats.grafting:
            return 0
        if name not in self.followers:
            self.followers[name] = Follower(
                self._settings, table, stats, self.advice, self._seed, self._source
            )
        follower = self.followers[name]
        before = follower.grafts
        episodes = follower.step(stats)
        self._added += follower.grafts - before
        return episodes

    def _open(self, name: str) -> tuple[Table, Stats]:
        if name in self._tables:
            table, table_id = self._tables[name]
            with suppress(NotFound):
                if (stats := table.stats()).table_id == table_id:
                    return table, stats
            self._drop(name)
        table = self._client.table(name)
        stats = table.stats()
        self._tables[name] = table, stats.table_id
        if obstacle := StateReader(table.observation_space).obstacle():
            self._skipped.add(name)
            logger.info('table "%s" is not grafted: %s', name, obstacle)
        return table, stats

    def _drop(self, name: str) -> None:
        del self._tables[name]
        self._skipped.discard(name)
        self.followers.pop(name, None)
        self.advice.ask(lambda tutor: tutor.forget(name))
