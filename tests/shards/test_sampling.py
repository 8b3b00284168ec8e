"""Unequal shards against one table that holds the same steps."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import chi2_contingency

import autoeg
from autoeg import Graft, Grafting, Segment
from tests.support import line
from tests.support.numbered import add_run, new_table, shares

# The shard, first observation, length and priority of each episode. The small shard has the large priorities.
EPISODES = [(0, 0, 12, 1), (0, 20, 2, 0.25), (0, 30, 9, 2), (1, 100, 3, 16), (2, 200, 5, 4), (2, 210, 1, 0)]
DRAWS = 30_000


def fill(tables, episodes=EPISODES):
    for shard, first, length, priority in episodes:
        table = tables[shard % len(tables)]
        prioritized = table.settings.sampler == "prioritized"
        priorities = priority * (1 + np.arange(length) / 4) if prioritized else None
        add_run(table, first, rewards=np.arange(length), priorities=priorities)


@pytest.fixture
def pair(three, client):
    def make(**settings):
        spread, whole = new_table(three(), **settings), new_table(client, **settings)
        fill(spread.shards)
        fill([whole])
        return spread, whole

    return make


def alike(*samples):
    """The chance of so large a difference between two samples of one distribution."""
    values = np.unique(np.concatenate(samples))
    return chi2_contingency([[np.sum(sample == value) for value in values] for sample in samples]).pvalue


def rows_of(batch):
    fields = ("observation", "action", "reward", "discount", "next_observation", "truncated", "weight")
    return np.unique(
        np.hstack([getattr(batch, name).reshape(len(batch), -1) for name in fields]).round(4), axis=0
    )


@pytest.mark.parametrize("options", [{}, {"n_step": 3, "beta": 1}, {"length": 4}, {"stack": 2}])
@pytest.mark.parametrize("sampler", ["uniform", "prioritized"])
def test_rows_and_their_weights_match_one_table(pair, sampler, options):
    ours, theirs = (
        table.sample(DRAWS, seed=seed, **options) for seed, table in enumerate(pair(sampler=sampler))
    )
    assert alike(*(batch.action.reshape(DRAWS, -1)[:, 0] for batch in (ours, theirs))) > 0.001
    assert rows_of(ours) == approx(rows_of(theirs), abs=2e-4)


def test_the_comparison_tells_when_shards_are_drawn_evenly(pair):
    spread, whole = pair()
    even = np.concatenate([shard.sample(DRAWS // 3, seed=0).action for shard in spread.shards])
    assert alike(even, whole.sample(DRAWS, seed=1).action) < 1e-9


@pytest.mark.parametrize("sampler", ["uniform", "prioritized"])
def test_each_place_in_a_streams_small_batches_matches_one_table(pair, sampler):
    spread, whole = pair(sampler=sampler)
    with spread.batches(2, seed=0, beta=0.7) as stream:
        batches = [next(stream) for _ in range(3000)]
    theirs = whole.sample(DRAWS, seed=1, beta=0.7)
    for place in range(2):
        assert alike(np.array([batch.action[place] for batch in batches]), theirs.action) > 0.001
    weights = dict(zip(theirs.action.tolist(), theirs.weight.tolist(), strict=True))
    assert [batch.weight[0] for batch in batches] == approx([weights[batch.action[0]] for batch in batches])


@pytest.mark.parametrize("sampler", ["uniform", "prioritized"])
def test_whole_episodes_match_one_table_from_the_first_on(pair, sampler):
    spread, whole = pair(sampler=sampler)
    ours, theirs = spread.sample_episodes(4000, seed=0)[:2000], whole.sample_episodes(2000, seed=1)
    assert alike(*(np.array([each.action[0] for each in drawn]) for drawn in (ours, theirs))) > 0.001
    assert {tuple(each.action) for each in ours} == {tuple(each.action) for each in theirs}


def test_priorities_of_1_and_3_on_two_shards_give_the_textbook_values(three):
    table = new_table(three(), sampler="prioritized", alpha=1)
    add_run(table.shards[2], 0, 1, priorities=[1])
    add_run(table.shards[0], 1, 1, priorities=[3])
    batch = table.sample(DRAWS, beta=1, seed=0)
    assert shares(batch.observation) == approx({0: 0.25, 1: 0.75}, abs=0.01)
    assert batch.weight == approx(np.where(batch.observation, 1 / 3, 1))


def test_a_limiter_changes_no_shares_although_one_shard_earned_all_the_credit(three, client):
    spread = new_table(three(), sampler="prioritized", samples_per_insert=DRAWS)
    whole = new_table(client, sampler="prioritized")
    with spread.shards[0].writer(paced=False) as importer:
        add_run(importer, 0, 9, priorities=np.full(9, 2))
    add_run(whole, 0, 9, priorities=np.full(9, 2))
    for table in (spread.shards[1], whole):
        add_run(table, 100, 1, priorities=[1])
    assert alike(spread.sample(DRAWS, seed=0).action, whole.sample(DRAWS, seed=1).action) > 0.001


def test_recency_counts_a_long_past_for_little(three):
    table = new_table(three(2), sampler="recency", half_life=4)
    add_run(table.shards[0], 0, 1000)
    add_run(table.shards[1], 2000, 20)
    found = shares(table.sample(DRAWS, seed=0).observation)
    assert [found[step] for step in (999, 2019, 997, 2017)] == approx([0.146, 0.146, 0.073, 0.073], abs=0.01)


def test_a_seed_repeats(pair):
    table, _ = pair()
    first, again, other = (table.sample(64, seed=seed).id.tolist() for seed in (1, 1, 2))
    assert first == again != other


def graft(table, first, second, copies=1):
    ids = {int(episode.observations[0]): episode.id for episode in table.episodes()}
    joined = Graft((Segment(ids[first], 0, 2), Segment(ids[second], 0, 1, seam_error=0.1)))
    table.add_grafts([Grafting(0, 0.5, 0, [joined] * copies)])


@pytest.mark.parametrize("sampler", ["uniform", "prioritized"])
@pytest.mark.parametrize(("asked", "share"), [(0.25, 0.25), (True, 12 / 44), (1.0, 1)])
def test_grafted_rows_match_one_table_although_a_shard_has_none(pair, sampler, asked, share):
    spread, whole = pair(sampler=sampler)
    for holders in (spread.shards, [whole] * 3):
        graft(holders[0], 0, 30)
        graft(holders[2], 200, 210, copies=3)
    ours, theirs = spread.sample(DRAWS, synthetic=asked, seed=0), whole.sample(DRAWS, synthetic=asked, seed=1)
    assert alike(*(batch.action + 1000 * batch.synthetic for batch in (ours, theirs))) > 0.001
    assert set(ours.id[ours.synthetic]) == {-1} and set(ours.weight[ours.synthetic]) == {1}
    with spread.batches(10, synthetic=asked, seed=0) as stream:
        counts = np.array([next(stream).synthetic.sum() for _ in range(640)])
    assert counts.mean() / 10 == approx(share, abs=0.01) and np.ptp(counts) <= 1


def test_the_newest_grafts_are_counted_over_all_shards(pair):
    table, _ = pair()
    for shard, older, newer in ((0, 0, 30), (1, 100, 100), (2, 200, 200)):
        graft(table.shards[shard], older, older)
        graft(table.shards[shard], newer, newer)
    drawn = set(table.sample(500, synthetic=1.0, newest_grafts=3, seed=0).action)
    assert drawn == {30, 31, 100, 101, 200, 201}


@pytest.mark.parametrize("judge", [{"tolerance": line.TOLERANCE}, {"compute_reward": line.compute_reward}])
def test_hindsight_gives_each_shards_rows_their_own_goals(three, judge):
    table = three().table("t", line.OBSERVATION, line.POINT, hindsight=autoeg.Hindsight(**judge))
    line.visit(table.shards[0], [0, 1, 2])
    line.visit(table.shards[2], [10, 11])
    expected = {(0, 1, 0), (0, 2, -1), (1, 2, 0), (10, 11, 0)}
    assert line.rows(table.sample(500, seed=0), "reward") == expected


def test_an_empty_table_times_out_and_says_why(three):
    with pytest.raises(autoeg.Timeout, match="3 of 3 shards are up, and their 0 steps"):
        new_table(three()).sample(1, timeout=0)


@pytest.mark.parametrize("streaming", [False, True])
def test_an_id_takes_its_priority_to_its_own_shard_and_step(three, streaming):
    table = new_table(three(), sampler="prioritized", alpha=1)
    for index, shard in enumerate(table.shards):
        add_run(shard, 10 * index, 2)
    batch = table.sample(500, seed=0)
    ids = dict(zip(batch.observation.tolist(), batch.id.tolist(), strict=True))
    assert [ids[step] - ids[0] for step in (1, 10, 11, 20)] == [1, 2**53, 2**53 + 1, 2 * 2**53]
    update = [*(ids[step] for step in (0, 1, 10, 11, 20, 21)), -1, 7 * 2**53], [0, 0, 0, 3, 1, 0, 9, 9]
    if streaming:
        with table.batches(1):
            table.update_priorities(*update)
    else:
        table.update_priorities(*update)
    assert shares(new_table(three()).sample(DRAWS, seed=0).observation) == approx(
        {11: 0.75, 20: 0.25}, abs=0.01
    )
    with pytest.raises(autoeg.InvalidInput, match="all 64 bits"):
        table.update_priorities(batch.id.astype(np.int32), batch.weight)
