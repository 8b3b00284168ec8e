"""All that a table holds in memory. Live writes and a reload change it through the same methods."""

from dataclasses import dataclass, field

import numpy as np

from autoeg.fields import Array
from autoeg.options import TableSettings
from autoeg.schema import Schema
from autoeg.v1 import journal_pb2
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.grafts import Grafts
from autoeg_replay.ledger import Ledger
from autoeg_replay.limiter import Limiter, Usage
from autoeg_replay.masses import Masses, MassLog, mass_of
from autoeg_replay.records import Layout, Record
from autoeg_replay.steps import Steps

_CONTENDERS = 16_384


@dataclass
class Counts:
    """What only a commit changes."""

    next_id: int = 0
    steps_stored: int = 0
    steps_written: int = 0
    steps_paced: int = 0
    steps_unpaced: int = 0
    episodes_started: int = 0
    episodes_finished: int = 0
    grafts_made: int = 0
    oldest_graft: int = 1
    graft_cursor: int = 0
    graft_requests: tuple[int, ...] = ()  # The ids of the last few that the cursor does not cover.
    horizon: int = 0
    epsilon: float | None = None
    next_mass_record: int = 1


@dataclass
class WriterState:
    sequence: int = 0
    # For each lane with an open episode: its id, steps, return so far and policy version.
    lanes: dict[int, tuple[int, int, float, int]] = field(default_factory=dict)
    # When it was given up as dead, in seconds since 1970.
    gone: float | None = None
    # It came back after a gap, so its lanes may start inside an episode.
    resumed: bool = False


class Contents:
    def __init__(self, spec: pb.TableSpec) -> None:
        self.spec = spec
        self.schema = Schema.from_proto(spec.schema)
        self.layout = Layout(self.schema)
        self.settings = TableSettings.model_validate_json(spec.settings_json)
        self.commit_steps = self.settings.capacity
        """The most steps that writes may put in one commit together."""
        # New episodes compete with the stored ones, so they are stored first, and need slots of their own.
        self._evicts_afterwards = self.settings.eviction == "lowest_return"
        if self._evicts_afterwards:
            self.commit_steps = min(self.commit_steps, _CONTENDERS)
        # A full queue takes one more write if a reader waits for more than it holds.
        slots = self.settings.capacity + self.commit_steps * (
            self._evicts_afterwards or self.settings.is_queue
        )
        self.steps = Steps(self.schema, slots)
        self.ledger = Ledger()
        self.grafts = Grafts()
        self.masses = Masses(slots) if self.settings.sampler == "prioritized" else None
        self.mass_log = MassLog(slots if self.masses else 0)
        self.counts = Counts()
        self.limiter = Limiter(Usage())
        self.writers: dict[str, WriterState] = {}
        self.deliveries: dict[str, journal_pb2.Delivery] = {}
        self.policy = pb.Policy()
        self.rule_checked: tuple[object, int] = None, 0
        """The hindsight rule, and the id below which the recorded rewards agree with it."""

    def add(self, record: Record, runs: Array | None = None) -> None:
        slots = self.steps.add(record)
        self.ledger.add(record, runs)
        if self.masses:
            self.masses.set(slots, record.columns["mass"])

    def remove(self, ids: Array, newest: bool = False) -> None:
        """Removes steps that are the oldest, or the newest, of their episodes."""
        if len(ids):
            slots = ids % self.steps.slots
            self.grafts.drop_sources(self.steps.remove(slots, newest))
            self.ledger.remove(ids)
            if self.masses:
                self.masses.set(slots, 0.0)

    def abandon(self, episode: int) -> None:
        """Closes an episode that its writer left."""
        # A LIFO queue may have handed out the episode's end, and the step before that was not truncated.
        if self.settings.sampler != "lifo":
            self.steps.abandon(episode)

    def ids_of(self, slots: Array) -> Array:
        return self.steps.ids_of(slots, self.counts.next_id)

    def excess(self, steps: int, nbytes: int) -> int:
        """About how many stored steps must go before so many more fit."""
        stored, settings = self.steps, self.settings
        excess = stored.count + steps - settings.capacity
        if settings.capacity_bytes and stored.count:
            over = stored.nbytes + nbytes - settings.capacity_bytes
            if over > 0:
                excess = max(excess, over * stored.count // stored.nbytes, 1)
        return max(0, min(excess, stored.count))

    def make_room(self, steps: int, nbytes: int) -> None:
        """Before a commit of so many more steps."""
        if self._evicts_afterwards:
            self._evict(steps - self.commit_steps, 0)
        elif not self.settings.is_queue:
            self._evict(steps, nbytes)

    def shed_excess(self) -> None:
        """After a commit of steps. Also after a reload, as only the next commit saves these evictions."""
        if self._evicts_afterwards:
            self._evict(0, 0)

    def _evict(self, steps: int, nbytes: int) -> None:
        while excess := self.excess(steps, nbytes):
            if self._evicts_afterwards and len(worst := self._worst_episodes(excess)):
                self.remove(self.ids_of(self.steps.slots_of_episodes(worst)))
            else:
                self.remove(self.ledger.end(excess))

    def _worst_episodes(self, steps: int) -> Array:
        """The rows of the ended episodes with the lowest returns, older first, that hold `steps`."""
        episodes = self.steps.episodes
        rows = np.flatnonzero(episodes["ending"])
        returns = episodes["total_reward"][rows]
        if steps < len(rows):
            rows = rows[returns <= np.partition(returns, steps - 1)[steps - 1]]
        rows = rows[np.lexsort((episodes["id"][rows], episodes["total_reward"][rows]))]
        held = np.cumsum(episodes["stop"][rows] - episodes["start"][rows])
        return rows[: np.searchsorted(held, steps) + 1]

    def update_priorities(self, ids: Array, priorities: Array) -> None:
        assert self.masses
        slots = ids % self.steps.slots
        stored = (self.steps.places["row"][slots] > 0) & (self.ids_of(slots) == ids)
        if not stored.all():
            slots, priorities = slots[stored], priorities[stored]
        if len(slots):
            self.masses.set(slots, self._note_masses(priorities))
            self.mass_log.mark(slots)

    def masses_of_new_steps(self, priorities: Array) -> Array:
        """NaN stands for the highest priority given so far, or for 1 if none was."""
        masses = self._note_masses(priorities)
        masses[np.isnan(priorities)] = self.limiter.usage.highest_mass or 1.0
        return masses

    def _note_masses(self, priorities: Array) -> Array:
        masses, usage = mass_of(priorities, self.settings.alpha), self.limiter.usage
        usage.highest_mass = float(masses.max(initial=usage.highest_mass, where=~np.isnan(priorities)))
        return masses
