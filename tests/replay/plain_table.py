"""What a table must do, written with plain lists and no thought for speed."""

from dataclasses import dataclass, field
from itertools import count, groupby


@dataclass(eq=False)
class Episode:
    name: int
    length: int = 0
    total_reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    number: int = 0
    age: int = 0


@dataclass(eq=False)
class Step:
    episode: Episode
    offset: int
    reward: float
    priority: float

    @property
    def value(self):
        """The step's observation and action. Its next observation is one more."""
        return 1000 * self.episode.name + self.offset

    @property
    def terminated(self):
        return self.episode.terminated and self.offset + 1 == self.episode.length

    @property
    def truncated(self):
        return self.episode.truncated and self.offset + 1 == self.episode.length


@dataclass(eq=False)
class Graft:
    segments: list
    seam_error: float

    @property
    def steps(self):
        return [step for segment in self.segments for step in segment]


@dataclass
class PlainTable:
    capacity: int
    sampler: str
    eviction: str
    max_grafts: int
    steps: list = field(default_factory=list)
    grafts: list = field(default_factory=list)
    highest_priority: float = 0.0
    written: int = 0
    numbers: count = field(default_factory=lambda: count(1))

    @property
    def is_queue(self):
        return self.sampler in ("fifo", "lifo")

    def add(self, episode, reward, terminated, truncated, priority):
        self.highest_priority = max(self.highest_priority, priority or 0)
        priority = (self.highest_priority or 1) if priority is None else priority
        self.steps.append(Step(episode, episode.length, reward, priority))
        self.written += 1
        episode.age = episode.age or self.written
        episode.length += 1
        episode.total_reward += reward
        if terminated or truncated:
            episode.terminated, episode.truncated, episode.number = terminated, truncated, next(self.numbers)

    def abandon(self, episode):
        episode.truncated = self.sampler != "lifo"

    def evict(self):
        while len(self.steps) > self.capacity:
            ended = {step.episode for step in self.steps if step.episode.terminated or step.episode.truncated}
            if self.eviction == "lowest_return" and ended:
                self.remove(self.steps_of(min(ended, key=lambda e: (e.total_reward, e.age))))
            else:
                self.remove(self.steps[:1])

    def remove(self, steps):
        self.steps = [step for step in self.steps if step not in steps]
        lost = {step.episode for step in steps}
        self.grafts = [g for g in self.grafts if not any(step.episode in lost for step in g.steps)]

    def steps_of(self, episode):
        return [step for step in self.steps if step.episode is episode]

    def runs(self):
        """Each episode's stored steps. Only a LIFO queue can leave one episode in several runs."""
        ordered = sorted(self.steps, key=lambda step: step.value)
        runs = groupby(enumerate(ordered), lambda item: item[1].value - item[0])
        return [[step for _, step in run] for _, run in runs]

    def whole_episodes(self):
        whole = [run for run in self.runs() if len(run) == run[0].episode.length and run[0].episode.number]
        return sorted(whole, key=lambda run: run[0].episode.number)

    def real_paths(self, stack):
        """From each step that can be drawn to the end of what is stored of its episode."""
        return [
            run[at:]
            for run in self.runs()
            for at, step in enumerate(run)
            if (not run[0].offset or at >= stack - 1) and (step.priority or self.sampler != "prioritized")
        ]

    def grafted_paths(self, epsilon, newest, cross_seams):
        grafts = [graft for graft in self.grafts if epsilon is None or graft.seam_error <= epsilon]
        grafts = grafts[-newest:] if newest else grafts
        runs = [run for graft in grafts for run in ([graft.steps] if cross_seams else graft.segments)]
        return [run[at:] for run in runs for at in range(len(run))]


def row_of(path, n_step, gamma, stack):
    """What sampling gives for the first step of `path`."""
    window, first, last = path[:n_step], path[0], path[:n_step][-1]

    def stacked(step, ahead):
        return tuple(max(step.value + ahead - back, step.value - step.offset) for back in range(stack)[::-1])

    return (
        stacked(first, 0),
        first.value,
        sum(gamma**k * step.reward for k, step in enumerate(window)),
        0 if last.terminated else gamma ** len(window),
        stacked(last, 1),
        last.terminated,
        last.truncated,
    )
