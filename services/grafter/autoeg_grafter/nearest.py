"""A library that finds every tail near a state, by standardised RMS distance.

Each coordinate is measured in its own standard deviations, and the mean is over those that vary, so two
unrelated states are about 1.4 apart on any task. Where states vary in many directions, hardly any two
are close, so distances are divided by a relief that lets 0.3 admit one pair in a thousand.

The search is exact. A projection on the main axes can only shorten a distance, so such sketches rule out
most tails before any is measured in full: first a coarse one of every tail, a few axes at a time, then, for
wide states, a fine one of those that remain.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from autoeg_grafter.library import Floats, Integers, Library, Matches, Search, Tails, offer, worth_measuring
from autoeg_grafter.states import States

_GROUP = 8  # Axes of a coarse sketch that are compared in one pass. A narrow state has only these.
_WIDE_COARSE_AXES, _WIDE_FINE_AXES = 32, 32
_BLOCK = 64
_FIT_ROWS = 512
_USUAL_EPSILON, _RAREST_MATCH = 0.3, 1e-3
# A coordinate that varies less than this is constant. It is left out of the mean, and a state that
# departs from the constant is near nothing.
_LEAST_SPREAD = 1e-9
# Room for float32's rounding in the sketches.
_SLACK = 1e-3


class Scale(NamedTuple):
    weights: Floats
    """The distance between two states is the norm of their difference times these."""
    centre: Floats
    projection: NDArray[np.float32]
    """(axes, coordinates), orthonormal or zero."""


class Sketches(NamedTuple):
    coarse: NDArray[np.float32]
    """(blocks, axes, slots of the block), so that one instruction compares many tails."""
    fine: NDArray[np.float32]
    """(slots, further axes)."""


class NearestLibrary(Library):
    def __init__(self, coordinates: int, size: int, max_relief: float = 1.0) -> None:
        super().__init__(coordinates, size)
        self._max_relief, self.relief = max_relief, 1.0
        wide = coordinates > _WIDE_COARSE_AXES + _WIDE_FINE_AXES
        coarse_axes, fine_axes = (_WIDE_COARSE_AXES, _WIDE_FINE_AXES) if wide else (_GROUP, 0)
        self._sketches = Sketches(
            np.zeros((-(-self.capacity // _BLOCK), coarse_axes, _BLOCK), np.float32),
            np.zeros((self.capacity, fine_axes), np.float32),
        )
        projection = np.zeros((coarse_axes + fine_axes, coordinates), np.float32)
        self.scale = Scale(np.ones(coordinates), np.zeros(coordinates), projection)
        self._next_fit = 0

    def _index(self, slots: slice) -> None:
        # The scale is fitted again after every half of the library, which keeps its cost per tail flat.
        if self.added >= self._next_fit:
            self._fit()
            self._next_fit = self.added + self.filled // 2
            slots = slice(0, self.filled)
        _sketch_slots(self.tails.state, slots.start, slots.stop, self.scale, self._sketches)

    def _fit(self) -> None:
        states, (weights, centre, projection) = self.tails.state[: self.filled], self.scale
        centre[:], spread = _moments(states)
        varies = spread > _LEAST_SPREAD
        weights[:] = 1 / np.maximum(spread, _LEAST_SPREAD) / np.sqrt(max(1, varies.sum()))

        slots = np.random.default_rng(0).choice(len(states), min(len(states), _FIT_ROWS), replace=False)
        sample = ((states[slots] - centre) * weights)[:, varies]
        self.relief = min(
            self._max_relief, _relief(sample, self.tails.episode[slots], self.tails.start[slots])
        )
        weights /= self.relief

        # Any orthonormal axes give a true bound, so a few rounds of power iteration on the sample will do.
        axes = np.random.default_rng(0).normal(size=(varies.sum(), len(projection)))
        for _ in range(3):
            axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
        projection[:] = 0
        projection[: axes.shape[1], varies] = axes.T

    def _search(self, states: States, search: Search, matches: Matches) -> None:
        _scan(self.tails, self._sketches, self.filled, states, self.scale, search, matches)


def _relief(states: States, episodes: Integers, starts: Integers) -> float:
    """From standardised states. No head ends on an episode's first state, and those are often all alike."""
    norms = np.einsum("ij,ij->i", states, states)
    squares = norms[:, None] + norms - 2 * states @ states.T
    pairs = squares[(episodes[:, None] != episodes) & (starts[:, None] > 0)]
    rank = int(_RAREST_MATCH * len(pairs))
    if rank == 0:
        return 1.0
    return math.sqrt(max(1.0, np.partition(pairs, rank)[rank] / _USUAL_EPSILON**2))


@njit(cache=True)
def _moments(states: States) -> tuple[Floats, Floats]:
    """Each coordinate's mean and standard deviation, taken from the first state so a constant gives 0."""
    sums, squares = np.zeros(states.shape[1]), np.zeros(states.shape[1])
    for row in range(len(states)):
        for at in range(len(sums)):
            gap = states[row, at] - states[0, at]
            sums[at] += gap
            squares[at] += gap * gap
    mean = sums / len(states)
    return states[0] + mean, np.sqrt(np.maximum(squares / len(states) - mean * mean, 0))


@njit(cache=True, fastmath={"reassoc", "contract"})
def _sketch(states: States, scale: Scale) -> NDArray[np.float32]:
    weights, centre, projection = scale
    sketches = np.empty((len(states), len(projection)), np.float32)
    standard = np.empty(len(centre), np.float32)
    for row in range(len(states)):
        for at in range(len(centre)):
            standard[at] = (states[row, at] - centre[at]) * weights[at]
        for axis in range(len(projection)):
            along = np.float32(0)
            for at in range(len(centre)):
                along += standard[at] * projection[axis, at]
            sketches[row, axis] = along
    return sketches


@njit(cache=True)
def _sketch_slots(states: States, start: int, stop: int, scale: Scale, out: Sketches) -> None:
    sketches, coarse_axes = _sketch(states[start:stop], scale), out.coarse.shape[1]
    for slot in range(start, stop):
        for axis in range(coarse_axes):
            out.coarse[slot // _BLOCK, axis, slot % _BLOCK] = sketches[slot - start, axis]
        for axis in range(out.fine.shape[1]):
            out.fine[slot, axis] = sketches[slot - start, coarse_axes + axis]


@njit(cache=True, fastmath={"reassoc", "contract"})
def _scan(
    tails: Tails,
    sketches: Sketches,
    filled: int,
    states: States,
    scale: Scale,
    search: Search,
    found: Matches,
) -> None:
    (coarse, fine), stored, weights = sketches, tails.state, scale.weights
    wanted, coarse_axes = _sketch(states, scale), coarse.shape[1]
    bound = np.float32((search.epsilon + _SLACK) ** 2)
    shadows = np.empty(_BLOCK, np.float32)  # squared distances between coarse sketches
    rewards = np.empty(_BLOCK, np.float32)
    floors = np.full(len(states), -np.inf, np.float32)  # rounding keeps order, so no better tail is lost

    # A block stays in the fastest cache while every state is held against it.
    for block in range(-(-filled // _BLOCK)):
        first, best = block * _BLOCK, np.float32(-np.inf)
        size = min(_BLOCK, filled - first)
        for at in range(_BLOCK):
            rewards[at] = tails.total_reward[first + min(at, size - 1)]
            best = max(best, rewards[at])
        for row in range(len(states)):
            floor = floors[row]
            promising, axes = best >= floor, 0
            while promising and axes < coarse_axes:
                theirs, ours, promising = coarse[block, axes:], wanted[row, axes:], False
                for at in range(_BLOCK):
                    shadow = shadows[at] if axes else np.float32(0)
                    for axis in range(_GROUP):
                        gap = theirs[axis, at] - ours[axis]
                        shadow += gap * gap
                    shadows[at] = shadow
                    promising |= bool((shadow < bound) & (rewards[at] >= floor))
                axes += _GROUP
            for at in range(size if promising else 0):
                slot, shadow = first + at, shadows[at]
                if not (shadow < bound) & (rewards[at] >= floors[row]):
                    continue
                for axis in range(fine.shape[1]):
                    gap = fine[slot, axis] - wanted[row, coarse_axes + axis]
                    shadow += gap * gap
                if shadow < bound and worth_measuring(tails, slot, search, found, row):
                    squares = 0.0
                    for axis in range(len(weights)):
                        squares += ((stored[slot, axis] - states[row, axis]) * weights[axis]) ** 2
                    offer(tails, slot, np.sqrt(squares), search, found, row)
                    if found.hit[row]:
                        floors[row] = max(search.least_reward[row], found.total_reward[row, -1])
