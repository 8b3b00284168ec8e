"""What a table does by itself, about twice a second: saves behind, and gives up on those who went silent."""

import time
from dataclasses import replace

from autoeg.errors import Error
from autoeg.journal import Commit
from autoeg_replay import storage
from autoeg_replay.contents import Contents, WriterState
from autoeg_replay.table import Table

WRITER_DEAD_SECONDS = 60.0
WRITER_FORGOTTEN_SECONDS = 24 * 3600.0
DELIVERY_KEPT_SECONDS = 600.0


def tend(table: Table) -> None:
    committer = table.committer
    table.writing.imports.drop_silent()
    with committer.turn() as contents:
        commit = Commit()
        table.writing.forget_closed()
        writers = _silent_writers(table, contents)
        for name, writer in writers.items():
            storage.put_writer(commit, name, writer)
        old = time.time() - DELIVERY_KEPT_SECONDS
        readers = [name for name, delivery in contents.deliveries.items() if delivery.time < old]
        commit.values.update({storage.DELIVERY + name: None for name in readers})

        def apply() -> None:
            for name in readers:
                del contents.deliveries[name]
            for name, writer in writers.items():
                for episode, *_ in contents.writers.pop(name).lanes.values():
                    contents.abandon(episode)
                if writer:
                    contents.writers[name] = writer

        if commit.values or storage.to_json(contents.limiter.usage) != committer.saved_usage:
            committer.commit(commit, apply=apply)
        if contents.masses and contents.mass_log.any_changed:
            _save_masses(table, contents)


def _silent_writers(table: Table, contents: Contents) -> dict[str, WriterState | None]:
    last_seen, now = table.writing.last_seen, time.monotonic()
    for name, seen in list(last_seen.items()):
        if name not in contents.writers and now - seen > WRITER_DEAD_SECONDS:
            last_seen.pop(name, None)
    changes: dict[str, WriterState | None] = {}
    for name, writer in contents.writers.items():
        if writer.gone is None and now - last_seen.setdefault(name, now) > WRITER_DEAD_SECONDS:
            # Its lanes stay, so that it can go on where it was if it only paused.
            changes[name] = replace(writer, gone=time.time())
        elif writer.gone is not None and time.time() - writer.gone > WRITER_FORGOTTEN_SECONDS:
            changes[name] = None
    return changes


def _save_masses(table: Table, contents: Contents) -> None:
    assert contents.masses
    commit, log = Commit(), contents.mass_log
    with table.committer.changed:
        slots = log.take(contents.masses, contents.counts.next_id, commit)
    counts = replace(contents.counts, steps_stored=contents.steps.count, next_mass_record=log.next_position)
    try:
        table.committer.commit(commit, counts, log.saved)
    except Error:
        with table.committer.changed:
            log.mark(slots)
        raise
