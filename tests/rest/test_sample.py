import dataclasses
import io

import numpy as np
import pytest
from gymnasium import spaces

import autoeg
from autoeg.options import SampleOptions
from tests.support.stitched import add_counted, stitched_table
from tests.support.walks import SPACES


def as_json(http, **query):
    return http.get("/v1/tables/walker/sample", params=query).raise_for_status().json()


def as_npz(http, **query):
    reply = http.get("/v1/tables/walker/sample", params={**query, "format": "npz"}).raise_for_status()
    return dict(np.load(io.BytesIO(reply.content)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_step": 3, "gamma": 0.5, "beta": 0.9},
        {"length": 2, "stack": 2},
        {"synthetic": True},
        {"synthetic": 1},
        {"synthetic": 0.5, "epsilon": 0.2, "cross_seams": True, "n_step": 4},
    ],
    ids=str,
)
def test_both_formats_give_the_clients_batch(http, client, options):
    table = stitched_table(client, sampler="prioritized")
    table.update_priorities(np.arange(12), np.arange(12) + 1.0)
    batch = table.sample(64, seed=7, **options)
    text, file = (get(http, batch_size=64, seed=7, **options) for get in (as_json, as_npz))
    expected = {
        name: value for name, value in dataclasses.asdict(batch).items() if isinstance(value, np.ndarray)
    }
    assert file.keys() == expected.keys() == text.keys() - {"extras"}
    for name, values in expected.items():
        np.testing.assert_array_equal(file[name], values, strict=True)
        np.testing.assert_array_equal(np.array(text[name], values.dtype), values)


def test_every_sample_option_is_a_parameter(http):
    route = http.get("/openapi.json").json()["paths"]["/v1/tables/{name}/sample"]["get"]
    named = {parameter["name"] for parameter in route["parameters"]}
    assert named == SampleOptions.model_fields.keys() - {"paced"} | {"name", "format"}


def test_whole_episodes_come_with_their_lengths(http, client):
    episodes = stitched_table(client).sample_episodes(5, seed=1)
    sample = as_json(http, batch_size=5, whole_episodes=True, seed=1)
    assert sample["episode_lengths"] == [len(episode) for episode in episodes]
    assert sample["reward"] == [reward for episode in episodes for reward in episode.reward]


def test_nested_spaces_and_images_keep_their_values(http, client):
    image = spaces.Box(0, 255, (32, 32), np.uint8)
    pair = spaces.Tuple([spaces.Box(0, 2**64 - 1, (), np.uint64), spaces.Box(0, 1, (1,), np.float16)])
    table = client.table("walker", spaces.Dict(image=image, pair=pair), spaces.Discrete(3), capacity=4)
    frames = np.arange(2048).reshape(2, 32, 32) % 251
    table.add_episode({"image": frames, "pair": (np.uint64([2**64 - 1, 0]), [[0.5], [0.25]])}, [2], [1.0])
    text, file = as_json(http, batch_size=1), as_npz(http, batch_size=1)
    assert text["observation"] == {"image": frames[:1].tolist(), "pair": [[2**64 - 1], [[0.5]]]}
    assert text["action"] == [2]
    np.testing.assert_array_equal(file["next_observation/image"], frames[1:].astype(np.uint8), strict=True)


def test_goals_are_relabelled_as_for_the_client(http, client):
    goals = spaces.Dict(achieved_goal=spaces.Box(0, 99, (1,)), desired_goal=spaces.Box(0, 99, (1,)))
    table = client.table("walker", goals, spaces.Discrete(2), hindsight=autoeg.Hindsight(tolerance=0.5))
    seen = {"achieved_goal": np.arange(6.0)[:, None], "desired_goal": np.full((6, 1), 99.0)}
    table.add_episode(seen, [0] * 5, [-1.0] * 5)
    batch, sample = table.sample(32, seed=3), as_json(http, seed=3)
    assert set(sample["reward"]) == {-1, 0}
    assert sample["reward"] == batch.reward.tolist()
    assert sample["relabelled"] == batch.relabelled.tolist()
    assert sample["observation"]["desired_goal"] == batch.observation["desired_goal"].tolist()


@pytest.mark.parametrize("sampler", ["fifo", "lifo"])
def test_a_queue_shows_its_next_rows_and_keeps_them(http, client, sampler):
    table = client.table("walker", **SPACES, sampler=sampler)
    add_counted(table, 1, [1, 2, 3, 4])
    before = table.stats()
    seen = [as_json(http, batch_size=3)["reward"] for _ in range(2)]
    as_npz(http, batch_size=1, whole_episodes=True)
    assert table.stats() == before
    assert seen == 2 * [table.sample(3).reward.tolist()]


def test_the_limiter_neither_stops_a_sample_nor_counts_it(http, client):
    table = stitched_table(client, samples_per_insert=1, min_size=1000)
    before = table.stats()
    assert len(as_json(http, batch_size=500, synthetic=0.5)["reward"]) == 500
    assert table.stats() == before


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("length=9", 409, "too little"),
        ("paced=true", 422, "paced"),
        ("batchsize=4", 422, "batchsize"),
        ("gamma=nan", 422, "gamma"),
        ("synthetic=2", 422, "share from 0 to 1"),
        ("format=csv", 422, "format"),
        ("batch_size=1000000", 422, "format=npz"),
        ("batch_size=100000&whole_episodes=true", 422, "format=npz"),
        ("batch_size=4000000&n_step=2&format=npz", 422, "past the limit"),
    ],
)
def test_what_cannot_be_sampled_is_refused_by_its_cause(http, client, query, status, cause):
    stitched_table(client)
    refused = http.get(f"/v1/tables/walker/sample?{query}")
    assert refused.status_code == status
    assert cause in refused.json()["error"]["message"]
