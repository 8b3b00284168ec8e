"""The paper's library: a state is compared, by Wasserstein distance, with the tails in its own bin."""

import numpy as np
import xxhash
from numba import njit

from autoeg_grafter.library import Floats, Integers, Library, Matches, Search, Tails, offer, worth_measuring
from autoeg_grafter.states import States


def cumulative_softmax(states: States) -> Floats:
    """The paper's P, as each row's cumulative distribution over coordinate positions."""
    sums = np.exp(states - states.max(axis=1, keepdims=True)).cumsum(axis=1)
    cumulative: Floats = sums / sums[:, -1:]
    return cumulative


@njit(cache=True, fastmath={"reassoc"})
def wasserstein(first: Floats, second: Floats) -> float:
    """The paper's W, from two cumulative distributions over the same evenly spaced points."""
    distance = 0.0
    for at in range(len(first)):
        distance += abs(first[at] - second[at])
    return distance


class BinnedLibrary(Library):
    """Each tail holds the serial number of the one before it in its bin. A slot is a serial % capacity."""

    def __init__(self, coordinates: int, size: int, bin_width: float, bin_size: int) -> None:
        super().__init__(coordinates, size)
        self._bin_width, self._bin_size = bin_width, bin_size
        self._cumulative = np.zeros(self.tails.state.shape)
        self._previous = np.zeros(self.capacity, np.int64)
        self._newest: dict[bytes, int] = {}
        self._bin_of_slot: list[bytes] = [b""] * self.capacity

    def _bins(self, states: States) -> list[bytes]:
        # Adding zero turns -0.0 into 0.0.
        return [xxhash.xxh3_128_digest(row) for row in np.floor(states / self._bin_width) + 0.0]

    def _index(self, slots: slice) -> None:
        states = self.tails.state[slots]
        self._cumulative[slots] = cumulative_softmax(states)
        for serial, name in enumerate(self._bins(states), self.added - len(states)):
            slot = serial % self.capacity
            if self._newest.get(self._bin_of_slot[slot]) == serial - self.capacity:
                del self._newest[self._bin_of_slot[slot]]
            self._previous[slot] = self._newest.get(name, -1)
            self._newest[name], self._bin_of_slot[slot] = serial, name

    def _search(self, states: States, search: Search, matches: Matches) -> None:
        newest = np.array([self._newest.get(name, -1) for name in self._bins(states)], np.int64)
        chains = newest, self._previous, self.added - self.filled, self._bin_size
        _walk_bins(self.tails, self._cumulative, cumulative_softmax(states), *chains, search, matches)


@njit(cache=True)
def _walk_bins(
    tails: Tails,
    stored: Floats,
    wanted: Floats,
    newest: Integers,
    previous: Integers,
    oldest_serial: int,
    bin_size: int,
    search: Search,
    matches: Matches,
) -> None:
    for row in range(len(wanted)):
        serial = newest[row]
        for _ in range(bin_size):
            if serial < oldest_serial:
                break
            slot = serial % len(previous)
            if worth_measuring(tails, slot, search, matches, row):
                offer(tails, slot, wasserstein(stored[slot], wanted[row]), search, matches, row)
            serial = previous[slot]
