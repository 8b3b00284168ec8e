"""The journal interface, and the seal that every stored record carries.

A journal has one owner, named streams of records at rising positions, and named values.
A commit changes any of them atomically.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import xxhash

from autoeg.errors import JournalDamaged

FORMAT_VERSION = 1
_SEAL_BYTES = 9


@dataclass
class Commit:
    append: list[tuple[str, int, bytes]] = field(default_factory=list)
    remove: list[tuple[str, int]] = field(default_factory=list)
    values: dict[str, bytes | None] = field(default_factory=dict)
    """None deletes a value."""


def _checksum(place: str, payload: bytes | memoryview) -> bytes:
    # Seeded with its place, so that a record found under another key or position fails too.
    return xxhash.xxh3_64_digest(payload, seed=xxhash.xxh3_64_intdigest(place.encode()))


def _seal(place: str, payload: bytes) -> bytes:
    return b"".join((bytes([FORMAT_VERSION]), _checksum(place, payload), payload))


class Journal(ABC):
    def __init__(self, name: str) -> None:
        self.name = name

    def values(self) -> dict[str, bytes]:
        return {key: self._unseal(key, sealed) for key, sealed in self._values().items()}

    def read(self, stream: str) -> Iterator[tuple[int, bytes]]:
        for position, sealed in self._read(stream):
            yield position, self._unseal(f"{stream}/{position}", sealed)

    def commit(self, commit: Commit) -> None:
        """Raises JournalFull or Conflict if nothing changed, and Unavailable if that is not known."""
        self._commit(
            Commit(
                [(stream, at, _seal(f"{stream}/{at}", data)) for stream, at, data in commit.append],
                commit.remove,
                {key: None if data is None else _seal(key, data) for key, data in commit.values.items()},
            )
        )

    def _unseal(self, place: str, sealed: bytes) -> bytes:
        if not isinstance(sealed, bytes) or sealed[1:_SEAL_BYTES] != _checksum(
            place, memoryview(sealed)[_SEAL_BYTES:]
        ):
            raise JournalDamaged(
                f'the journal of "{self.name}" is damaged: record {place} fails its checksum'
            )
        if sealed[0] != FORMAT_VERSION:
            raise JournalDamaged(
                f'the journal of "{self.name}" has format {sealed[0]} at record {place}, '
                f"but this release reads format {FORMAT_VERSION}: upgrade AutoEG"
            )
        return sealed[_SEAL_BYTES:]

    @abstractmethod
    def intact(self) -> bool:
        """Whether the store holds just the commits that this owner saw succeed. Conflict if another took over."""

    @abstractmethod
    def delete(self) -> None: ...

    @abstractmethod
    def _values(self) -> dict[str, bytes]: ...

    @abstractmethod
    def _read(self, stream: str) -> Iterator[tuple[int, bytes]]: ...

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
