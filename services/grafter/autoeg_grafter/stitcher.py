"""The paper's Algorithm 1, for one table. No clock, socket or store."""

import heapq
import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from autoeg.episodes import Episode, Graft, Segment
from autoeg_grafter.binned import BinnedLibrary
from autoeg_grafter.library import Floats, Integers, Library
from autoeg_grafter.nearest import NearestLibrary
from autoeg_grafter.settings import MAX_POSITIONS, GrafterSettings
from autoeg_grafter.states import StateReader


class Candidate(NamedTuple):
    segments: tuple[Segment, ...]
    total_reward: float
    """The paper's Qua."""
    quality: float
    """The return, less the cost of the seams after the first."""
    slot: int
    """Of its last segment, in the library."""


def best_grafts(candidates: Iterable[Candidate], theta: int) -> list[Candidate]:
    return heapq.nlargest(theta, candidates, key=lambda candidate: candidate.quality)


class Stitcher:
    def __init__(self, settings: GrafterSettings, reader: StateReader, seed: int = 0) -> None:
        self._settings, self._reader, self._seed = settings, reader, seed
        self.library: Library = (
            BinnedLibrary(reader.coordinates, settings.library_size, settings.bin_width, settings.bin_size)
            if settings.index == "binned"
            else NearestLibrary(reader.coordinates, settings.library_size, settings.max_relief)
        )
        self.searches = self.hits = 0
        self._last_extracted = 0

    @property
    def hit_rate(self) -> float:
        """The share of heads that had another episode's tail within epsilon."""
        return self.hits / max(1, self.searches)

    def extract(self, episode: Episode) -> None:
        """Lines 1 to 5 alone, to rebuild the library from an episode that was grafted before."""
        self._extract(episode, _returns_from(episode), self._random(episode))

    def graft(self, episode: Episode, epsilon: float) -> list[Graft]:
        """Stores some of the episode's tails, and returns its best grafts, best first."""
        rng, returns = self._random(episode), _returns_from(episode)
        self._extract(episode, returns, rng)
        # A head takes in the drawn step, and nothing follows a terminal state.
        stops = self._draw(episode, self._settings.attempts, rng) + 1
        if episode.terminated and stops[-1] == episode.length:
            stops = stops[:-1]
        found = newest = self._join(episode, returns, stops, epsilon) if len(stops) else []
        for _ in range(2, self._settings.max_segments):
            newest = self._lengthen(newest, epsilon, rng)
            found = best_grafts(found + newest, self._settings.theta)
        if self._settings.control:
            return [Graft((_whole_source(candidate, episode, rng),)) for candidate in found]
        return [Graft(candidate.segments, total_reward=candidate.total_reward) for candidate in found]

    def _random(self, episode: Episode) -> random.Random:
        return random.Random(self._seed << 64 | episode.number)

    def _draw(self, episode: Episode, draws: int, rng: random.Random) -> Integers:
        draws = min(max(draws, int(self._settings.density * episode.length)), MAX_POSITIONS, episode.length)
        # The steps with the lowest random keys: an even draw, with no Python work per step.
        positions = np.frombuffer(rng.randbytes(8 * episode.length), "<u8").argpartition(draws - 1)[:draws]
        positions.sort()
        return positions

    def _extract(self, episode: Episode, returns: Floats, rng: random.Random) -> None:
        starts = self._draw(episode, self._settings.extractions, rng)
        # An episode comes again if its grafts could not be stored.
        if episode.number > self._last_extracted:
            self._last_extracted = episode.number
            states = self._reader.read(episode.observations, starts)
            self.library.add(episode.id, starts, episode.length, returns[starts], states)

    def _join(self, episode: Episode, returns: Floats, stops: Integers, epsilon: float) -> list[Candidate]:
        """Lines 6 to 16. A graft is as good as the episode if its tail is as good as the one cut off."""
        states, cut_off = self._reader.read(episode.observations, stops), returns[stops]
        barred = np.full((len(stops), 1), episode.id)
        matches = self.library.search(states, cut_off, barred, epsilon, self._settings.tails)
        self.searches += len(stops)
        self.hits += int(np.count_nonzero(matches.hit))

        totals = (matches.total_reward + (returns[0] - cut_off)[:, None]).ravel()
        candidates = []
        for at in (-totals).argsort(kind="stable")[: self._settings.theta].tolist():
            slot = matches.slot.item(at)
            if slot < 0:
                break
            head = Segment(episode.id, 0, stops.item(at // self._settings.tails))
            total = totals.item(at)
            candidates.append(Candidate((head, self._tail(slot, matches.error.item(at))), total, total, slot))
        return candidates

    def _lengthen(self, beam: list[Candidate], epsilon: float, rng: random.Random) -> list[Candidate]:
        """Leaves each graft's last segment early for a better tail, where that pays for one more seam."""
        settings, tails, longer = self._settings, self.library.tails, []
        for graft in beam:
            exits = self.library.later_slots(graft.slot)
            if len(exits) > settings.attempts:
                exits = exits[rng.sample(range(len(exits)), settings.attempts)]
            cost, cut_off = settings.seam_cost * abs(graft.total_reward), tails.total_reward[exits]
            # No episode twice, or a graft could loop over one good stretch for ever.
            barred = np.tile([segment.episode for segment in graft.segments], (len(exits), 1))
            matches = self.library.search(tails.state[exits], cut_off + cost, barred, epsilon, 1)
            gains = matches.total_reward[:, 0] - cut_off
            if len(exits) and gains.max() > cost:
                row = int(gains.argmax())
                *earlier, last = graft.segments
                shortened = Segment(last.episode, last.start, tails.start.item(exits[row]), last.seam_error)
                slot, gain = matches.slot.item(row), gains.item(row)
                segments = *earlier, shortened, self._tail(slot, matches.error.item(row))
                longer.append(
                    Candidate(segments, graft.total_reward + gain, graft.quality + gain - cost, slot)
                )
        return longer

    def _tail(self, slot: int, seam_error: float) -> Segment:
        tails = self.library.tails
        return Segment(tails.episode.item(slot), tails.start.item(slot), tails.stop.item(slot), seam_error)


def _whole_source(graft: Candidate, episode: Episode, rng: random.Random) -> Segment:
    """The head's episode or the last tail's, so that each is sampled as much as it would be in the graft.

    It keeps the graft's seam error, so the learner's epsilon drops it when it would drop the graft.
    """
    head, tail = graft.segments[0], graft.segments[-1]
    error = max(segment.seam_error for segment in graft.segments)
    sources = Segment(episode.id, 0, episode.length, error), Segment(tail.episode, 0, tail.stop, error)
    # Rows are drawn by step, so a longer source must be chosen less often.
    return rng.choices(sources, (head.stop / episode.length, 1 - tail.start / tail.stop))[0]


def _returns_from(episode: Episode) -> Floats:
    """The undiscounted return from each position on; 0 from the end."""
    returns = np.zeros(episode.length + 1)
    np.cumsum(episode.rewards[::-1], dtype=np.float64, out=returns[-2::-1])
    return returns
