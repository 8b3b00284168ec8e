"""The paper's Lib: tails of past episodes, each under its first state, in a ring that drops the oldest."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from autoeg_grafter.states import States

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
MAX_STATE_BYTES = 256 * 2**20


class Tails(NamedTuple):
    """A column per fact and a row per slot. A tail is steps [start, stop) of its episode."""

    episode: Integers
    start: Integers
    stop: Integers
    total_reward: Floats
    state: States


class Matches(NamedTuple):
    """Each state's best tails within epsilon, as (states, tails). A slot of -1 is no match."""

    slot: Integers
    total_reward: Floats
    error: Floats
    hit: NDArray[np.bool_]
    """Per state: whether any tail was within epsilon, whatever its return."""


class Search(NamedTuple):
    least_reward: Floats
    """Per state: a tail with a lower return is of no use."""
    barred: Integers
    """(states, any): episodes whose tails a state may not take."""
    oldest_episode: int
    epsilon: float


class Library(ABC):
    def __init__(self, coordinates: int, size: int) -> None:
        self.capacity = max(1, min(size, MAX_STATE_BYTES // (8 * coordinates)))
        episode, start, stop = np.zeros((3, self.capacity), np.int64)
        self.tails = Tails(
            episode, start, stop, np.zeros(self.capacity), np.zeros((self.capacity, coordinates))
        )
        self.added = 0
        self.oldest_episode = 0
        """Tails of episodes with a smaller id were evicted, and match nothing."""

    @property
    def filled(self) -> int:
        return min(self.added, self.capacity)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.tails.episode[: self.filled] >= self.oldest_episode))

    def add(self, episode: int, starts: Integers, stop: int, total_rewards: Floats, states: States) -> None:
        """Stores tails of one episode, in rising order of start."""
        done = 0
        while done < len(starts):
            at = self.added % self.capacity
            count = min(len(starts) - done, self.capacity - at)
            slots, rows = slice(at, at + count), slice(done, done + count)
            self.tails.episode[slots], self.tails.stop[slots] = episode, stop
            self.tails.start[slots], self.tails.total_reward[slots] = starts[rows], total_rewards[rows]
            self.tails.state[slots] = states[rows]
            self.added += count
            self._index(slots)
            done += count

    def later_slots(self, slot: int) -> Integers:
        """The stored tails of the same episode that start later: the places where a graft can leave it."""
        tails, later = self.tails, []
        following = (slot + 1) % self.capacity
        while tails.episode[following] == tails.episode[slot] and tails.start[following] > tails.start[slot]:
            later.append(following)
            following = (following + 1) % self.capacity
        return np.array(later, np.int64)

    def search(
        self, states: States, least_reward: Floats, barred: Integers, epsilon: float, tails: int
    ) -> Matches:
        """For each state, the `tails` highest-return tails whose seam error is under epsilon."""
        shape = len(states), tails
        matches = Matches(
            np.full(shape, -1), np.full(shape, -np.inf), np.zeros(shape), np.zeros(len(states), np.bool_)
        )
        self._search(states, Search(least_reward, barred, self.oldest_episode, float(epsilon)), matches)
        return matches

    @abstractmethod
    def _index(self, slots: slice) -> None:
        """Makes the newest tails findable."""

    @abstractmethod
    def _search(self, states: States, search: Search, matches: Matches) -> None: ...


@njit(cache=True, inline="always")
def worth_measuring(tails: Tails, slot: int, search: Search, matches: Matches, row: int) -> bool:
    """Whether the tail could change the row's matches, which is far cheaper to tell than its distance."""
    reward, episode = tails.total_reward[slot], tails.episode[slot]
    if matches.hit[row] and (reward < search.least_reward[row] or reward <= matches.total_reward[row, -1]):
        return False
    for at in range(search.barred.shape[1]):
        if episode == search.barred[row, at]:
            return False
    return bool(episode >= search.oldest_episode)


@njit(cache=True, inline="always")
def offer(tails: Tails, slot: int, error: float, search: Search, matches: Matches, row: int) -> None:
    """The paper's Uni: a tail joins only if its error is under epsilon. The best stay, in order."""
    if not error < search.epsilon:
        return
    matches.hit[row] = True
    reward, at = tails.total_reward[slot], matches.slot.shape[1] - 1
    if reward < search.least_reward[row] or reward <= matches.total_reward[row, at]:
        return
    while at > 0 and matches.total_reward[row, at - 1] < reward:
        matches.slot[row, at], matches.error[row, at] = matches.slot[row, at - 1], matches.error[row, at - 1]
        matches.total_reward[row, at] = matches.total_reward[row, at - 1]
        at -= 1
    matches.slot[row, at], matches.error[row, at], matches.total_reward[row, at] = slot, error, reward
