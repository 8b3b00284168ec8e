"""The table against a plain list, under random writes, samples, grafts and restarts."""

import tempfile
from contextlib import ExitStack
from itertools import count

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import autoeg
from tests.replay.plain_table import Episode, Graft, PlainTable, row_of
from tests.support.restarts import Restartable

NUMBER = spaces.Box(0, np.inf, ())
FRAME = spaces.Box(0, 255, (32, 32), np.uint8)
# Halves add up exactly, so rows can be compared for equality.
GAMMA = 0.5
# Enough that a step which can be drawn is drawn, in tables as small as these.
DRAWS = 600

rewards = st.integers(-3, 3)
endings = st.sampled_from([(True, False), (False, True), (True, True)])
priorities = st.sampled_from([0.0, 0.5, 1.0, 2.0])
windows = st.fixed_dictionaries({"n_step": st.integers(1, 4), "stack": st.none() | st.integers(1, 3)})
seeds = st.integers(0, 99)


def rows_in(batch):
    rows = batch.reward.size
    seen, next_seen = (o["x"].reshape(rows, -1).tolist() for o in (batch.observation, batch.next_observation))
    for observation in (batch.observation, batch.next_observation):
        if "frame" in observation:
            assert (observation["frame"][..., -1, -1] == observation["x"] % 251).all()
    fields = batch.action, batch.reward, batch.discount, batch.terminated, batch.truncated
    action, reward, discount, terminated, truncated = (field.ravel().tolist() for field in fields)
    columns = map(tuple, seen), action, reward, discount, map(tuple, next_seen), terminated, truncated
    return list(zip(*columns, strict=True))


class TableMachine(RuleBasedStateMachine):
    def __init__(self, sampler, eviction):
        super().__init__()
        self.kind = {"sampler": sampler, "eviction": eviction}
        self.stack = ExitStack()
        self.replay = self.stack.enter_context(
            Restartable(self.stack.enter_context(tempfile.TemporaryDirectory()))
        )
        self.names = count(1)
        self.open = {}
        self.values_by_id = {}
        self.horizon = 0
        self.grafts_made = []

    def teardown(self):
        self.stack.close()

    @initialize(capacity=st.integers(1, 14), frames=st.booleans(), max_grafts=st.integers(1, 4))
    def create(self, capacity, frames, max_grafts):
        given = {**self.kind, "capacity": capacity, "max_grafts": max_grafts}
        self.plain, self.frames = PlainTable(**given), frames
        self.prioritized = given["sampler"] == "prioritized"
        observation_space = spaces.Dict({"x": NUMBER} | ({"frame": FRAME} if frames else {}))
        alpha = {"alpha": 1.0} if self.prioritized else {}
        self.table = self.replay.client.table("t", observation_space, NUMBER, **given, **alpha)
        self.writers = [self.table.writer() for _ in range(2)]

    def observation(self, value):
        return {"x": value} | ({"frame": np.full((32, 32), value % 251, np.uint8)} if self.frames else {})

    def has_room(self, steps):
        return steps <= self.plain.capacity - len(self.plain.steps) * self.plain.is_queue

    @rule(
        who=st.integers(0, 1),
        lane=st.integers(0, 1),
        anew=st.sampled_from([False, False, False, True]),
        rewards=st.lists(rewards, min_size=1, max_size=4),
        ending=st.none() | endings,
        priority=st.none() | priorities,
    )
    def write_steps(self, who, lane, anew, rewards, ending, priority):
        if not self.has_room(len(rewards)):
            return
        writer, priority = self.writers[who], priority if self.prioritized else None
        if anew or (who, lane) not in self.open:
            if (who, lane) in self.open:
                self.plain.abandon(self.open[who, lane])
            self.open[who, lane] = Episode(next(self.names))
            writer.reset(self.observation(1000 * self.open[who, lane].name), lane=lane)
        episode = self.open[who, lane]
        for left, reward in zip(range(len(rewards))[::-1], rewards, strict=True):
            value, flags = 1000 * episode.name + episode.length, ending if ending and not left else (0, 0)
            writer.step(value, reward, self.observation(value + 1), *flags, priority=priority, lane=lane)
            self.plain.add(episode, reward, *flags, priority)
            self.plain.evict()
            if self.plain.eviction == "lowest_return":
                writer.flush()  # An episode can lose only once replay has seen its end.
        writer.flush()
        if ending:
            del self.open[who, lane]

    @rule(
        episodes=st.lists(st.lists(rewards, min_size=1, max_size=5), min_size=1, max_size=3), ending=endings
    )
    def write_episodes(self, episodes, ending):
        writer = self.writers[0]
        for rewards in episodes:
            if self.has_room(len(rewards)):
                episode = Episode(next(self.names))
                values = range(1000 * episode.name, 1000 * episode.name + len(rewards) + 1)
                observations = [self.observation(value) for value in values]
                writer.add_episode(observations, values[:-1], rewards, ending[0], truncated=ending[1])
                for at, reward in enumerate(rewards, 1):
                    self.plain.add(episode, reward, *(ending if at == len(rewards) else (0, 0)), None)
                self.plain.evict()
                if self.plain.eviction == "lowest_return":
                    writer.flush()
        writer.flush()

    @rule(who=st.integers(0, 1))
    def replace_a_writer(self, who):
        self.writers[who].close()
        self.writers[who] = self.table.writer()
        for place in [place for place in self.open if place[0] == who]:
            self.plain.abandon(self.open.pop(place))

    @rule(seed=seeds, length=st.none() | st.integers(1, 3))
    def restart(self, seed, length):
        def draw():
            try:
                batch = self.table.sample(32, seed=seed, length=length, synthetic=0.5, timeout=0)
            except (autoeg.Timeout, autoeg.InvalidInput):
                return None
            return rows_in(batch), batch.id.tolist(), batch.weight.tolist()

        before = draw(), self.table.stats()
        self.replay.restart()
        assert before[::-1] == (self.table.stats(), draw())

    @precondition(lambda self: self.prioritized and self.values_by_id)
    @rule(data=st.data())
    def update_priorities(self, data):
        recent = sorted(self.values_by_id)[-20:]
        updates = data.draw(st.dictionaries(st.sampled_from(recent), priorities, min_size=1, max_size=5))
        self.table.update_priorities(list(updates), list(updates.values()))
        by_value = {self.values_by_id[id_]: priority for id_, priority in updates.items()}
        for step in self.plain.steps:
            if step.value in by_value:
                step.priority = by_value[step.value]
                self.plain.highest_priority = max(self.plain.highest_priority, step.priority)

    @precondition(lambda self: not self.plain.is_queue and self.plain.whole_episodes())
    @rule(data=st.data(), parts=st.integers(1, 3), seam_error=st.sampled_from([0.0, 0.5]), purge=seeds)
    def graft(self, data, parts, seam_error, purge):
        ids = {episode.actions[0]: episode.id for episode in self.table.episodes()}
        runs, segments = [], []
        while len(runs) < parts and not (runs and runs[-1][-1].terminated):
            source = data.draw(st.sampled_from(self.plain.whole_episodes()))
            start = data.draw(st.integers(0, len(source) - 1))
            stop = data.draw(st.integers(start + 1, len(source)))
            segments.append(autoeg.Segment(ids[source[0].value], start, stop, seam_error * bool(runs)))
            runs.append(source[start:stop])
        if purge > 80:
            self.horizon += 1
            self.plain.grafts = []
        self.table.add_grafts([autoeg.Grafting(0, 1.0, self.horizon, [autoeg.Graft(tuple(segments))])])
        self.grafts_made.append(Graft(runs, segments[-1].seam_error))
        newest = self.grafts_made[-self.plain.max_grafts :]
        self.plain.grafts = [graft for graft in [*self.plain.grafts, newest[-1]] if graft in newest]

    def expect(self, paths, length, n_step, stack):
        return {
            tuple(row_of(path[at:], n_step, GAMMA, stack or 1) for at in range(length))
            for path in paths
            if len(path) >= length
        }

    def check_ids_and_weights(self, batch):
        ids, values = batch.id.ravel().tolist(), batch.action.ravel().tolist()
        assert all(
            self.values_by_id.setdefault(i, value) == value for i, value in zip(ids, values, strict=True)
        )
        assert len(set(self.values_by_id.values())) == len(self.values_by_id)
        if self.prioritized:
            priority = {step.value: step.priority for step in self.plain.steps}
            firsts = batch.action.reshape(len(batch), -1)[:, 0].tolist()
            expected = min(filter(None, priority.values())) / np.array([priority[value] for value in firsts])
            assert (expected == batch.weight.T).all()

    @precondition(lambda self: not self.plain.is_queue)
    @rule(window=windows, length=st.none() | st.integers(1, 3), seed=seeds)
    def sample(self, window, length, seed):
        size = length or 1
        expected = self.expect(self.plain.real_paths(window["stack"] or 1), size, **window)
        options = {**window, "length": length, "gamma": GAMMA, "beta": 1, "seed": seed, "timeout": 0}
        if not expected:
            with pytest.raises(autoeg.InvalidInput if size > self.plain.capacity else autoeg.Timeout):
                self.table.sample(DRAWS, **options)
            return
        batch = self.table.sample(DRAWS, **options)
        assert set(zip(*[iter(rows_in(batch))] * size, strict=True)) == expected
        assert not batch.synthetic.any()
        self.check_ids_and_weights(batch)

    @precondition(lambda self: self.plain.grafts and any(step.priority for step in self.plain.steps))
    @rule(
        window=windows,
        length=st.integers(1, 3),
        epsilon=st.sampled_from([None, 0.25, 0.5]),
        newest=st.none() | st.integers(1, 2),
        cross=st.booleans(),
    )
    def sample_grafts(self, window, length, epsilon, newest, cross):
        expected = self.expect(self.plain.grafted_paths(epsilon, newest, cross), length, **window)
        if expected and length <= self.plain.capacity:
            grafts = {"synthetic": 1.0, "epsilon": epsilon, "newest_grafts": newest, "cross_seams": cross}
            batch = self.table.sample(DRAWS, length=length, gamma=GAMMA, seed=0, **window, **grafts)
            assert set(zip(*[iter(rows_in(batch))] * length, strict=True)) == expected
            assert batch.synthetic.all() and (batch.id == -1).all() and (batch.weight == 1).all()

    @rule(window=windows, wanted=st.integers(1, 2))
    def sample_episodes(self, window, wanted):
        whole, queue = self.plain.whole_episodes(), self.plain.is_queue
        whole = [run for run in whole if run[0].priority]
        options = {**window, "gamma": GAMMA, "seed": 0, "timeout": 0}
        if len(whole) < (wanted if queue else 1):
            with pytest.raises(
                autoeg.InvalidInput if queue and wanted > self.plain.capacity else autoeg.Timeout
            ):
                self.table.sample_episodes(wanted, **options)
            return
        drawn = [tuple(rows_in(batch)) for batch in self.table.sample_episodes(wanted, **options)]
        expected = [self.expect([run], len(run), **window).pop() for run in whole]
        if not queue:
            assert len(drawn) == wanted and set(drawn) <= set(expected)
            return
        order = slice(None, None, -1 if self.plain.sampler == "lifo" else 1)
        assert drawn == expected[order][:wanted]
        self.plain.remove([step for run in whole[order][:wanted] for step in run])

    @precondition(lambda self: self.plain.is_queue and self.plain.steps)
    @rule(wanted=st.integers(1, 4), n_step=st.integers(1, 3))
    def take(self, wanted, n_step):
        lifo = self.plain.sampler == "lifo"
        taken, n_step = (self.plain.steps[::-1][:wanted], 1) if lifo else (self.plain.steps[:wanted], n_step)
        paths = {path[0]: path for path in self.plain.real_paths(1)}
        batch = self.table.sample(len(taken), n_step=n_step, gamma=GAMMA, timeout=0)
        assert rows_in(batch) == [row_of(paths[step], n_step, GAMMA, 1) for step in taken]
        self.check_ids_and_weights(batch)
        self.plain.remove(taken)

    @invariant()
    def holds_what_the_list_holds(self):
        plain, stats, episodes = self.plain, self.table.stats(), list(self.table.episodes(partial=True))
        stored = [
            (e.observations["x"].tolist(), e.rewards.tolist(), e.evicted, e.terminated, e.truncated)
            for e in episodes
        ]
        assert sorted(stored) == [
            (
                list(range(run[0].value, run[-1].value + 2)),
                [step.reward for step in run],
                run[0].offset,
                run[-1].terminated,
                run[-1].truncated,
            )
            for run in plain.runs()
        ]
        whole = [
            (run[0].value, run[0].episode.number, run[0].episode.total_reward)
            for run in plain.whole_episodes()
        ]
        assert [(e.actions[0], e.number, e.total_reward) for e in self.table.episodes()] == whole
        assert (stats.steps, stats.steps_written) == (len(plain.steps), plain.written)
        assert stats.episodes == sum(e.terminated or e.truncated for e in episodes)
        if begun := [e.id for e in episodes if not e.evicted]:
            assert stats.oldest_episode == min(begun)
        returns = [sum(step.reward for step in graft.steps) for graft in plain.grafts]
        assert [graft.total_reward for graft in self.table.grafts()] == returns
        assert (stats.grafts, stats.graft_steps) == (len(returns), sum(len(g.steps) for g in plain.grafts))


@pytest.mark.parametrize(
    ("sampler", "eviction"),
    [
        *((s, e) for s in ("uniform", "prioritized", "recency") for e in ("oldest", "lowest_return")),
        ("fifo", "oldest"),
        ("lifo", "oldest"),
    ],
)
def test_the_table_behaves_as_a_plain_list(sampler, eviction):
    quick = settings(
        max_examples=int(__import__("os").environ.get("N", 8)),
        stateful_step_count=40,
        derandomize=True,
        database=None,
        phases=[Phase.generate],  # Shrinking takes minutes.
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: TableMachine(sampler, eviction), settings=quick)
