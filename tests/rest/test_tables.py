import json

import numpy as np
import pytest
from gymnasium import spaces

from tests.support.stitched import stitched_table
from tests.support.walks import SPACES

BOX = {"kind": "box", "shape": [2]}
SPEC = {"name": "walker", "observation_space": BOX, "action_space": {"kind": "discrete", "n": 3}}
EVERY_KIND = spaces.Dict(
    [
        ("z/ü", spaces.Box(np.float32([-np.inf, 0.1]), np.float32([0.5, np.inf]))),
        ("half", spaces.Box(-0.1, 0.1, (2, 2), np.float16)),
        ("image", spaces.Box(0, 255, (32, 32), np.uint8)),
        ("wide", spaces.Box(0, 2**64 - 1, (), np.uint64)),
        ("flags", spaces.Box(0, 1, (2,), np.bool_)),
        ("pair", spaces.Tuple([spaces.Discrete(4, start=-1), spaces.MultiBinary([2, 3])])),
        ("dice", spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [0, -2]])),
        ("coins", spaces.MultiDiscrete([2, 2], np.int8)),
    ]
)


def nested(depth):
    return {"kind": "tuple", "spaces": [nested(depth - 1)]} if depth else BOX


def test_a_table_made_over_rest_is_the_one_that_python_describes(http, client):
    created = http.post("/v1/tables", json={**SPEC, "settings": {"capacity": 50, "sampler": "prioritized"}})
    assert created.status_code == 201
    table = client.table("walker")
    assert table.observation_space == spaces.Box(-np.inf, np.inf, (2,))
    assert table.action_space == spaces.Discrete(3)
    assert (table.settings.capacity, table.settings.sampler) == (50, "prioritized")
    assert http.get("/v1/tables/walker/spec").json() == created.json()


def test_a_spec_creates_its_table_again_exactly(http, client):
    extras = {"cost": spaces.Box(0, 9, (), np.float64)}
    first = client.table(
        "a", EVERY_KIND, spaces.Discrete(2), extras=extras, reward_dtype="float64", capacity=9
    )
    spec = http.get("/v1/tables/a/spec").json()
    assert http.post("/v1/tables", json={**spec, "name": "b"}).status_code == 201
    second = client.table("b")
    assert (second.schema.proto, second.settings) == (first.schema.proto, first.settings)


def test_creating_again_keeps_the_steps_and_refuses_a_difference(http, client):
    table = stitched_table(client, capacity=100)
    spec = http.get("/v1/tables/walker/spec").json()
    assert http.post("/v1/tables", json={**spec, "settings": {"min_size": 7}}).status_code == 200
    refused = http.post("/v1/tables", json={**spec, "settings": {"capacity": 5}})
    assert refused.status_code == 409
    assert "capacity is 5, but the table has 100" in refused.json()["error"]["message"]
    assert (table.stats().steps, client.table("walker").settings.min_size) == (12, 7)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "../up"}, "name"),
        ({"capacity": 5}, "capacity"),
        ({"settings": {"capcity": 5}}, "capcity"),
        ({"settings": {"sampler": "fifo", "eviction": "lowest_return"}}, "does not go with"),
        ({"action_space": {"kind": "graph"}}, "graph"),
        ({"action_space": {**BOX, "low": 2, "high": 1}}, "low"),
        ({"action_space": {**BOX, "low": [1, 2, 3]}}, "shape"),
        ({"action_space": {**BOX, "low": []}}, "empty"),
        ({"action_space": {**BOX, "high": 1e39}}, "no float32"),
        ({"action_space": {**BOX, "dtype": "int8", "high": 1.5}}, "no int8"),
        ({"action_space": {"kind": "discrete", "n": 300, "dtype": "uint8"}}, "299, which is no uint8"),
        ({"action_space": {"kind": "multi_discrete", "nvec": [2, 2], "start": [0]}}, "start has 1 values"),
        ({"action_space": {"kind": "box", "shape": [2**20, 2**20]}}, "past the limit"),
        ({"action_space": nested(60)}, "nested past the limit"),
        ({"extras": {"\ud800": BOX}}, "extras"),
        ({"extras": {"a\0b": BOX}}, "printable"),
        ({"action_space": {"kind": "dict", "spaces": {"\ud800": BOX}}}, "action_space"),
    ],
)
def test_a_bad_spec_is_refused_by_its_cause_and_creates_nothing(http, client, change, cause):
    refused = http.post(
        "/v1/tables", content=json.dumps(SPEC | change), headers={"Content-Type": "application/json"}
    )
    assert (refused.status_code, refused.json()["error"]["code"]) == (422, "invalid_input")
    assert cause in refused.json()["error"]["message"]
    assert client.tables() == []


def test_tables_are_listed_inspected_and_deleted(http, client):
    table = stitched_table(client)
    client.table("ant", **SPACES)
    assert [stats["name"] for stats in http.get("/v1/tables").json()] == ["ant", "walker"]
    assert http.get("/v1/tables/walker").json() == table.stats().model_dump()
    assert http.delete("/v1/tables/walker").status_code == 204
    assert client.tables() == ["ant"]


@pytest.mark.parametrize(
    "below", ["", "/spec", "/episodes", "/episodes/1", "/grafts", "/grafts/1", "/sample"]
)
def test_a_missing_table_is_named(http, below):
    missing = http.get(f"/v1/tables/nobody{below}")
    assert (missing.status_code, missing.json()["error"]["code"]) == (404, "not_found")
    assert missing.json()["error"]["message"].count('table "nobody"') == 1


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("application/x-www-form-urlencoded", '{"name": "a"}', "header Content-Type: application/json"),
        ("application/json", '{"name": a}', "not JSON, at character 9: Expecting value"),
    ],
)
def test_a_body_as_people_mistype_it_gets_its_cause_named(http, kind, body, cause):
    refused = http.post("/v1/tables", content=body, headers={"Content-Type": kind})
    assert (refused.status_code, cause in refused.json()["error"]["message"]) == (422, True)
