import io

import numpy as np
import pytest

from autoeg.episodes import Grafting
from tests.support.stitched import add_counted, stitched_table
from tests.support.walks import SPACES


def pages(http, kind, **query):
    found, after = [], 0
    while after is not None:
        page = http.get(f"/v1/tables/walker/{kind}", params={"after": after, **query}).json()
        found.append([entry["id"] for entry in page[kind]])
        after = page["next"]
    return found


@pytest.mark.parametrize(
    ("kind", "limit", "expected"),
    [
        ("episodes", 2, [[1, 2], [3]]),
        ("episodes", 3, [[1, 2, 3]]),
        ("grafts", 1, [[1], [2]]),
        ("grafts", 5, [[1, 2]]),
    ],
)
def test_pages_hold_each_entry_once_and_the_last_says_so(http, client, kind, limit, expected):
    stitched_table(client)
    assert pages(http, kind, limit=limit) == expected


def test_episodes_page_by_finishing_and_partial_ones_by_starting(http, client):
    table = client.table("walker", **SPACES)
    with table.writer() as slow, table.writer() as unfinished:
        for writer in (slow, unfinished):
            writer.reset([0, 0])
            writer.step([0], 1, [0, 0], False, False)
            writer.flush()
        add_counted(table, 3, [1])
        slow.step([0], 1, [0, 0], True, False)
        slow.flush()
        assert pages(http, "episodes", limit=1) == [[3], [1]]
        assert pages(http, "episodes", limit=1, partial=True) == [[1], [2], [3]]


def test_an_episode_comes_with_its_steps_in_either_format(http, client):
    stitched_table(client)
    episode = http.get("/v1/tables/walker/episodes/3").json()
    assert (episode["total_reward"], episode["length"], episode["terminated"]) == (6, 3, True)
    assert episode["observation"] == [[3, 0], [3, 1], [3, 2], [3, 3]]
    arrays = np.load(io.BytesIO(http.get("/v1/tables/walker/episodes/3?format=npz").content))
    assert {name: arrays[name].tolist() for name in arrays} == {
        name: episode[name] for name in ("observation", "action", "reward")
    }


def test_a_graft_shows_its_sources_seams_and_gain(http, client):
    stitched_table(client)
    graft = http.get("/v1/tables/walker/grafts/1").json()
    assert [(source["id"], source["total_reward"]) for source in graft.pop("sources")] == [(1, 2), (2, 18)]
    assert graft == {
        "id": 1,
        "segments": [
            {"episode": 1, "start": 0, "stop": 3, "seam_error": 0},
            {"episode": 2, "start": 2, "stop": 5, "seam_error": 0.125},
        ],
        "total_reward": 24,
        "gain": 22,
        "epsilon": 0.5,
        "horizon": 0,
    }
    assert http.get("/v1/tables/walker/grafts").json()["grafts"][0] == graft


def test_what_is_gone_is_not_found_and_its_neighbour_does_not_stand_in(http, client):
    table = stitched_table(client, capacity=12)
    add_counted(table, 4, [0, 0, 0, 0])
    assert http.get("/v1/tables/walker/episodes/1").status_code == 404
    assert http.get("/v1/tables/walker/grafts/1").status_code == 404
    assert pages(http, "grafts") == [[2]]
    table.add_grafts([Grafting(0, 0.5, 1)])
    assert pages(http, "grafts") == [[]]


@pytest.mark.parametrize("query", ["limit=0", "limit=10001", "after=-1", f"after={2**64}", "offset=3"])
def test_bad_paging_is_refused_by_name(http, client, query):
    stitched_table(client)
    for kind in ("episodes", "grafts"):
        refused = http.get(f"/v1/tables/walker/{kind}?{query}")
        assert refused.status_code == 422
        assert query.partition("=")[0] in refused.json()["error"]["message"]
