"""A library that finds every tail near a state, by standardised RMS distance.

Each coordinate is measured in its own standard deviations, and the mean is over those that vary, so two
unrelated states are about 1.4 apart on any task. The search is exact. A projection on the main axes can only
shorten a distance, so a pass over that short sketch rules out most tails before any is measured in full.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from autoeg_grafter.library import Floats, Library, Matches, Search, Tails, offer, worth_measuring
from autoeg_grafter.states import States

Sketches = NDArray[np.float32]
_AXES = 8
_BLOCK = 64
_FIT_ROWS = 1024
# A coordinate that varies less than this is constant. It is left out of the mean; a state that departs
# from the constant is near nothing.
_LEAST_SPREAD = 1e-9
# Room for float32's rounding in the sketch.
_SLACK = 1e-3


class NearestLibrary(Library):
    def __init__(self, coordinates: int, size: int) -> None:
        super().__init__(coordinates, size)
        self._sketches = np.zeros((-(-self.capacity // _BLOCK), _AXES, _BLOCK), np.float32)
        self._centre = np.zeros(coordinates)
        self._projection = np.zeros((_AXES, coordinates))
        self.weights = np.ones(coordinates)
        """The distance between two states is the norm of their difference times these."""
        self._next_fit = 0

    def _index(self, slots: slice) -> None:
        # The scale is fitted again after every half of the library, which keeps its cost per tail flat.
        if self.added >= self._next_fit:
            self._fit()
            self._next_fit = self.added + self.filled // 2
            slots = slice(0, self.filled)
        _sketch_slots(
            self.tails.state, slots.start, slots.stop, self._centre, self._projection, self._sketches
        )

    def _fit(self) -> None:
        states = self.tails.state[: self.filled]
        self._centre = states[0] + (states - states[0]).mean(axis=0)  # exact for a constant coordinate
        centred = states - self._centre
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(states))
        varies = spread > _LEAST_SPREAD
        self.weights = 1 / np.maximum(spread, _LEAST_SPREAD) / np.sqrt(max(1, varies.sum()))

        # Any orthonormal axes give a true bound, so a few rounds of power iteration on a sample will do.
        sample = centred[:: -(-len(states) // _FIT_ROWS)] * (self.weights * varies)
        axes = np.random.default_rng(0).normal(size=(len(spread), min(_AXES, len(spread))))
        for _ in range(3):
            axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
        self._projection[: axes.shape[1]] = axes.T * (self.weights * varies)

    def _search(self, states: States, search: Search, matches: Matches) -> None:
        scale = self._centre, self._projection, self.weights
        _scan(self.tails, self._sketches, self.filled, states, *scale, search, matches)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _sketch(state: Floats, centre: Floats, projection: Floats, out: Sketches) -> None:
    for axis in range(_AXES):
        along = 0.0
        for at in range(len(state)):
            along += (state[at] - centre[at]) * projection[axis, at]
        out[axis] = along


@njit(cache=True)
def _sketch_slots(
    states: States, start: int, stop: int, centre: Floats, projection: Floats, out: Sketches
) -> None:
    for slot in range(start, stop):
        _sketch(states[slot], centre, projection, out[slot // _BLOCK, :, slot % _BLOCK])


@njit(cache=True, fastmath={"reassoc", "contract"})
def _distance(states: States, slot: int, wanted: States, row: int, weights: Floats) -> float:
    squares = 0.0
    for at in range(len(weights)):
        squares += ((states[slot, at] - wanted[row, at]) * weights[at]) ** 2
    return float(np.sqrt(squares))


@njit(cache=True, fastmath={"reassoc", "contract"})
def _scan(
    tails: Tails,
    sketches: Sketches,
    filled: int,
    states: States,
    centre: Floats,
    projection: Floats,
    weights: Floats,
    search: Search,
    matches: Matches,
) -> None:
    wanted = np.empty((len(states), _AXES), np.float32)
    for row in range(len(states)):
        _sketch(states[row], centre, projection, wanted[row])
    bound = np.float32((search.epsilon + _SLACK) ** 2)
    passed = np.empty(_BLOCK, np.int32)

    # A block stays in the fastest cache while every state is held against it.
    for block in range(-(-filled // _BLOCK)):
        first = block * _BLOCK
        for row in range(len(states)):
            passes = 0
            for at in range(_BLOCK):
                squares = np.float32(0)
                for axis in range(_AXES):
                    gap = sketches[block, axis, at] - wanted[row, axis]
                    squares += gap * gap
                passed[at] = squares < bound
                passes |= passed[at]
            if not passes:
                continue
            for at in range(min(_BLOCK, filled - first)):
                if passed[at] and worth_measuring(tails, first + at, search, matches, row):
                    error = _distance(tails.state, first + at, states, row, weights)
                    offer(tails, first + at, error, search, matches, row)
