"""The table's other calls, over shards."""

import pickle
from itertools import islice

import gymnasium
import numpy as np
import pytest

import autoeg
from autoeg import Graft, Grafting, Segment
from autoeg.datasets import export_dataset, import_dataset
from tests.support.numbered import NUMBER, Counter, add_run, new_table, transitions


def steps_of(table):
    return [shard.stats().steps for shard in table.shards]


def test_sizes_are_divided_and_read_back_whole(three):
    given = {"capacity": 30, "capacity_bytes": 9000, "min_size": 6, "max_grafts": 3, "half_life": 12}
    table = new_table(three(), sampler="recency", samples_per_insert=2, **given)
    assert table.shards[1].settings.model_dump(include=set(given)) == {k: v / 3 for k, v in given.items()}
    for opened in (table, three().table("t"), new_table(three(), **given)):
        assert opened.settings.model_dump(include=set(given)) == given
    for episode in range(12):
        add_run(table, 10 * episode, 5)
    stats = table.stats()
    assert (stats.capacity, stats.steps, stats.steps_written, stats.episodes) == (30, 30, 60, 6)
    assert min(transitions(table)) == (60, 61)
    table.configure(min_size=9, samples_per_insert=5)
    assert [(s.settings.min_size, s.settings.samples_per_insert) for s in three().table("t").shards] == [
        (3, 5)
    ] * 3


def test_a_new_shard_takes_the_settings_of_the_old_ones(three):
    add_run(new_table(three(2), capacity=20, sampler="prioritized"), 0, 4)
    with pytest.raises(autoeg.NotFound):
        three().table("t")
    with pytest.raises(autoeg.Conflict, match=r"capacity is 7, but the table has 10.*each of the 3 shards"):
        new_table(three(), capacity=20)
    table = new_table(three())
    assert (table.settings.capacity, table.shards[2].settings.sampler, table.stats().steps) == (
        30,
        "prioritized",
        4,
    )


def test_what_cannot_be_one_table_is_refused(fleet):
    both = fleet.connect((0, 1))
    with pytest.raises(autoeg.InvalidInput, match="cannot have shards"):
        new_table(both, sampler="fifo")
    assert both.tables() == []
    for shard in range(2):
        new_table(fleet.connect([shard]), capacity=10 + shard)
    with pytest.raises(autoeg.Conflict, match="shards differ"):
        both.table("t")
    with pytest.raises(autoeg.Conflict, match="observation"):
        both.table("t", gymnasium.spaces.Discrete(2), NUMBER)
    twice = [fleet.addresses[0], fleet.addresses[0].replace("127.0.0.1", "localhost")]
    with autoeg.connect(twice) as client, pytest.raises(autoeg.InvalidInput, match="same replay"):
        client.table("t")


@pytest.mark.parametrize("ends", [True, False])
def test_a_writer_gives_each_shard_whole_episodes_in_turn(three, ends):
    table = new_table(three())
    with table.writer() as writer:
        with pytest.raises(autoeg.InvalidInput, match="call reset"):
            writer.step(0, 0, 1)
        for first in range(0, 60, 10):
            writer.reset(first)
            writer.step(0, 0, first + 1)
            writer.step(0, 0, first + 2, terminated=ends)
        assert len(set(table.sample(500, seed=0).observation)) == writer.acknowledged == 12
    assert steps_of(table) == [4, 4, 4]
    episodes = sorted(episode.observations.tolist() for episode in table.episodes(partial=True))
    assert episodes == [[first, first + 1, first + 2] for first in range(0, 60, 10)]
    assert table.stats().episodes == 6
    with pytest.raises(autoeg.Error, match="closed"):
        add_run(writer, 0, 1)


def test_the_writer_has_every_call_of_a_plain_one(three):
    table = new_table(three())
    with table.writer() as ours, table.shards[0].writer() as plain:
        assert {name for name in set(dir(plain)) - set(dir(ours)) if name[0] != "_"} == {
            "flush_unless_held",
            "table_id",
        }


def test_a_vector_environment_is_recorded_over_shards(three):
    table = new_table(three())
    env = autoeg.Record(gymnasium.vector.SyncVectorEnv([Counter, lambda: Counter(100)]), table)
    env.reset()
    for _ in range(8):
        env.step(np.zeros(2))
    env.close()
    firsts = (0, 10, 20, 100, 110, 120)
    assert transitions(table) == [(first + at, first + at + 1) for first in firsts for at in range(2)]
    assert steps_of(table) == [4, 4, 4]


def test_episodes_and_grafts_are_listed_with_ids_that_agree(three):
    table = new_table(three())
    for index in (0, 2):
        add_run(table.shards[index], 10 * index, 2)
        add_run(table.shards[index], 10 * index + 5, 2)
        table.shards[index].add_grafts([Grafting(1, 0.5, 0, [Graft((Segment(1, 0, 1), Segment(2, 1, 2)))])])
    episodes, grafts = list(table.episodes()), list(table.grafts())
    starts = {episode.id: episode.observations[0] for episode in episodes}
    assert [[starts[part.episode] for part in graft.segments] for graft in grafts] == [[0, 5], [20, 25]]
    assert [each.id for each in table.episodes(after=episodes[1].number)] == list(starts)[2:]
    assert list(table.grafts(after=grafts[0].id)) == grafts[1:]
    with pytest.raises(autoeg.InvalidInput, match=r"\.shards"):
        table.add_grafts([])

    followed = table.episodes(follow=True)
    assert [episode.id for episode in islice(followed, 4)] == list(starts)
    add_run(table.shards[0], 70, 1)
    assert next(followed).observations[0] == 70


def test_the_policy_lives_on_the_first_shard_and_a_delete_reaches_all(three):
    client = three()
    table = new_table(client)
    assert table.publish_policy(b"weights") == 1
    assert [shard.policy() and shard.policy().data for shard in table.shards] == [b"weights", None, None]
    for _ in range(3):
        add_run(table, 0, 4)
    assert (table.policy().version, table.stats().policy_version, table.stats().policy_lag) == (1, 1, 12)
    table.shards[0].delete()
    assert client.tables() == ["t"]
    table.delete()
    assert client.tables() == []


def test_an_export_holds_every_shard_and_an_import_goes_to_the_emptiest(three, tmp_path):
    client = three()
    table = new_table(client)
    add_run(table.shards[0], 0, 3)
    add_run(table.shards[2], 10, 2)
    export_dataset(table, tmp_path / "all.npz")
    import_dataset(tmp_path / "all.npz", client, "copy")
    assert transitions(client.table("copy")) == transitions(table)
    assert client.table("copy").shards[0].settings.capacity == 1_000_000
    import_dataset(tmp_path / "all.npz", client, "t")
    assert steps_of(table) == [3, 5, 2]


def test_a_copy_of_the_table_reaches_all_shards_and_that_of_a_shard_one(fleet):
    table = new_table(fleet.connect())
    for index, shard in enumerate(table.shards):
        add_run(shard, 0, index + 1)
    assert [pickle.loads(pickle.dumps(each)).stats().steps for each in (table, table.shards[1])] == [6, 2]


def test_addresses_in_another_order_than_the_learners_are_refused(fleet):
    new_table(fleet.connect()).publish_policy(b"weights")
    with pytest.raises(autoeg.Conflict, match="policy is at address 3 of the list"):
        fleet.connect((1, 2, 0)).table("t").stats()
