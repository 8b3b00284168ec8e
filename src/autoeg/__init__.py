"""AutoEG: an experience-replay service for off-policy reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autoeg.errors import (
    Conflict,
    Error,
    InvalidInput,
    JournalDamaged,
    JournalFull,
    NotFound,
    Timeout,
    Unauthorized,
    Unavailable,
)

if TYPE_CHECKING:
    from autoeg.batch import Batch
    from autoeg.client.batches import BatchStream
    from autoeg.client.connection import Client, connect
    from autoeg.client.table import Table
    from autoeg.client.writer import Writer
    from autoeg.episodes import Episode, Graft, Grafting, GraftReceipt, Policy, Segment
    from autoeg.options import Hindsight, SampleOptions, TableSettings
    from autoeg.record import Record
    from autoeg.stats import Stats
    from autoeg.tutor import Tutor

# Loaded on first use, so that `import autoeg` and `autoeg --help` stay instant.
_LAZY = {
    "batch": ["Batch"],
    "client.batches": ["BatchStream"],
    "client.connection": ["Client", "connect"],
    "client.table": ["Table"],
    "client.writer": ["Writer"],
    "episodes": ["Episode", "Graft", "Grafting", "GraftReceipt", "Policy", "Segment"],
    "options": ["Hindsight", "SampleOptions", "TableSettings"],
    "record": ["Record"],
    "stats": ["Stats"],
    "tutor": ["Tutor"],
}

__all__ = [
    "Batch",
    "BatchStream",
    "Client",
    "Conflict",
    "Episode",
    "Error",
    "Graft",
    "GraftReceipt",
    "Grafting",
    "Hindsight",
    "InvalidInput",
    "JournalDamaged",
    "JournalFull",
    "NotFound",
    "Policy",
    "Record",
    "SampleOptions",
    "Segment",
    "Stats",
    "Table",
    "TableSettings",
    "Timeout",
    "Tutor",
    "Unauthorized",
    "Unavailable",
    "Writer",
    "connect",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _LAZY.items():
            if name in names:
                globals()[name] = getattr(import_module(f"autoeg.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'autoeg' has no attribute {name!r}")
