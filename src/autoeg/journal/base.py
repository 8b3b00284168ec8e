"""The journal interface, and the seal that every stored record carries. docs/formats.md describes both.

A journal has one owner, named streams of records at rising positions, and named values.
A commit changes any of them atomically.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import xxhash

from autoeg.errors import Conflict, JournalDamaged, Unavailable

FORMAT_VERSION = 1
# Stores count each stream's records, and under this name the values, so that a missing one is noticed.
VALUES = ""
_SEAL_BYTES = 9


@dataclass
class Commit:
    append: list[tuple[str, int, bytes]] = field(default_factory=list)
    """Each position is above all that its stream ever had."""
    remove: list[tuple[str, int]] = field(default_factory=list)
    values: dict[str, bytes | None] = field(default_factory=dict)
    """None deletes a value."""
    bounded: bool = False
    """Its records take the place of others, if not in this very commit."""

    @property
    def grows(self) -> bool:
        """Whether a Redis that is past its maxmemory refuses it."""
        return bool(self.append) and not self.remove and not self.bounded


def _checksum(version: bytes, place: str, payload: bytes | memoryview) -> bytes:
    # Seeded with the place, so that a record found under another key or position fails too.
    return xxhash.xxh3_64_digest(payload, seed=xxhash.xxh3_64_intdigest(version + place.encode()))


def _seal(place: str, payload: bytes) -> bytes:
    version = bytes([FORMAT_VERSION])
    return b"".join((version, _checksum(version, place, payload), payload))


class Journal(ABC):
    def __init__(self, name: str) -> None:
        self.name = name

    def values(self) -> dict[str, bytes]:
        values = {key: self._unseal(key, sealed) for key, sealed in self._values().items()}
        self._check_count(VALUES, len(values))
        return values

    def read(self, stream: str) -> Iterator[tuple[int, bytes]]:
        found = 0
        for position, sealed in self._read(stream):
            found += 1
            yield position, self._unseal(f"{stream}/{position}", sealed)
        self._check_count(stream, found)

    def commit(self, commit: Commit) -> None:
        """Raises JournalFull or Conflict if nothing changed, and Unavailable if that is not known."""
        append = [(stream, at, _seal(f"{stream}/{at}", data)) for stream, at, data in commit.append]
        values = {key: None if data is None else _seal(key, data) for key, data in commit.values.items()}
        self._commit(replace(commit, append=append, values=values))

    def damaged(self, why: str) -> JournalDamaged:
        return JournalDamaged(f'the journal of "{self.name}" is damaged: {why}')

    def _fenced(self) -> Conflict:
        return Conflict(f'another owner took over the journal of "{self.name}"')

    def _changed(self) -> Unavailable:
        return Unavailable(f'the journal of "{self.name}" changed under its owner, as after a failover')

    def _check_count(self, stream: str, found: int) -> None:
        if found != (expected := self._count(stream)):
            what = "values" if stream == VALUES else f'records of "{stream}"'
            raise self.damaged(f"it holds {found:,} {what}, where {expected:,} were stored")

    def _unseal(self, place: str, sealed: bytes) -> bytes:
        if sealed[1:_SEAL_BYTES] != _checksum(sealed[:1], place, memoryview(sealed)[_SEAL_BYTES:]):
            raise self.damaged(f"record {place!r:.200} fails its checksum")
        if sealed[0] != FORMAT_VERSION:
            raise JournalDamaged(
                f'the journal of "{self.name}" has format {sealed[0]} at record {place!r}, '
                f"but this release reads format {FORMAT_VERSION}: upgrade AutoEG"
            )
        return sealed[_SEAL_BYTES:]

    @abstractmethod
    def intact(self) -> bool:
        """Whether the store holds just the commits that this owner saw succeed. Conflict if it has another.

        Once it returns, no commit of unknown fate can land any more. After False, read again and go on.
        """

    @abstractmethod
    def delete(self) -> None: ...

    @abstractmethod
    def _values(self) -> dict[str, bytes]: ...

    @abstractmethod
    def _read(self, stream: str) -> Iterator[tuple[int, bytes]]: ...

    @abstractmethod
    def _count(self, stream: str) -> int: ...

    @abstractmethod
    def _commit(self, commit: Commit) -> None: ...


class Store(ABC):
    durable: bool
    """Whether each commit is synced to disk before it returns."""

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def claim(self, name: str) -> Journal:
        """Creates a journal or takes it over."""

    @abstractmethod
    def check(self) -> None:
        """Raises if the store cannot be reached or may lose records, and refreshes `durable`."""

    @abstractmethod
    def close(self) -> None: ...
