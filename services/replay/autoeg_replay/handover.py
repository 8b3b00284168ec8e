"""What a table that is rebuilt from its journal takes over from the memory that it replaces."""

import logging

import numpy as np

from autoeg.journal import Commit
from autoeg_replay import storage
from autoeg_replay.contents import Contents

log = logging.getLogger(__name__)
# Clients hold these numbers, so none may come to mean something else.
_RISING = ("next_id", "steps_written", "steps_paced", "episodes_started", "episodes_finished", "grafts_made")


def hand_over(old: Contents, new: Contents) -> Commit:
    """Returns what the journal has yet to learn, besides the counts."""
    usage = new.limiter.usage
    # Waiting calls count themselves out on the limiter that they counted themselves in on.
    new.limiter = old.limiter
    # A queue's memory may have charged for steps that it never delivered.
    if new.settings.is_queue or old.spec.table.id != new.spec.table.id:
        new.limiter.usage = usage
    if old.spec.table.id != new.spec.table.id:
        return Commit()
    if (lost := old.counts.steps_written - new.counts.steps_written) > 0:
        log.error('table "%s": its store lost the last %d acknowledged steps', new.spec.table.name, lost)
    for name in _RISING:
        setattr(new.counts, name, max(getattr(old.counts, name), getattr(new.counts, name)))
    storage.catch_up_credit(new)
    _keep_unsaved_priorities(old, new)
    if old.policy.version <= new.policy.version:
        return Commit()
    new.policy = old.policy
    return Commit(values={storage.POLICY: old.policy.SerializeToString()})


def _keep_unsaved_priorities(old: Contents, new: Contents) -> None:
    if old.masses and new.masses:
        slots = np.flatnonzero(old.mass_log.changed)
        stored = (old.steps.places["row"][slots] > 0) & (new.steps.places["row"][slots] > 0)
        slots = slots[stored & (old.ids_of(slots) == new.ids_of(slots))]
        new.masses.set(slots, old.masses.of[slots])
        new.mass_log.mark(slots)
