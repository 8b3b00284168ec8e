import traceback

import pytest

from autoeg.errors import InvalidInput
from autoeg.journal import open_store, part_of, redact
from autoeg.journal.locations import RedisUrl


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("redis://db", {"hosts": [("db", 6379)], "db": 0, "replicas": 0, "prefix": "default", "tls": False}),
        (" Valkeys://[::1]:7000/3?prefix=a&replicas=2\n", {"hosts": [("::1", 7000)], "db": 3, "tls": True}),
        ("unix:///run/redis.sock?db=2", {"hosts": [], "name": "/run/redis.sock", "db": 2}),
        ("redis://me:a/b?c#d@e%25@db/", {"options": {"username": "me", "password": "a/b?c#d@e%"}}),
        ("redis://hunter2@db", {"options": {"password": "hunter2"}, "shown": "redis://db"}),
        ("redis://db?password=a+b%40", {"options": {"password": "a+b@"}}),
        (
            "redis+sentinel://:x@a,b:1/main/2",
            {"mode": "sentinel", "hosts": [("a", 26379), ("b", 1)], "name": "main", "db": 2, "replicas": 1},
        ),
        ("rediss+cluster://a:1,b?replicas=0", {"mode": "cluster", "tls": True, "replicas": 0}),
    ],
)
def test_url_forms(text, expected):
    url = RedisUrl.parse(text)
    assert {name: getattr(url, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("redis:/:hunter2@db", "write redis://"),
        ("redis//:hunter2@db", "write redis://"),
        (":hunter2@db:6379", "write redis://"),
        ("localhost:6379", "write redis://"),
        ("postgres://me:hunter2@db", "write redis://"),
        ("redis://me:hunter2", "write redis://"),
        ("redis://:hunter2@db:99999", "write redis://"),
        ("redis://:hunter2@a,b", "write redis://"),
        ("redis://:hunter2@db/first", "write redis://"),
        ("redis+sentinel://:hunter2@a", "/NAME"),
        ("redis+cluster://:hunter2@a/1", "only database 0"),
        ("redis://db?password=a@hunter2", "%40"),
        ("redis://db?password=a&hunter2", "an option is none of prefix"),
        ("redis://:hunter2@db?replicas=-1", "whole numbers"),
        ("redis://:hunter2@db?ssl_ca_certs=ca.pem", "need rediss"),
        ("redis://:hunter2@db?prefix={a}", "prefix"),
    ],
)
def test_a_mistyped_url_gets_advice_and_shows_no_password(text, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match=advice) as refusal:
        open_store(text, "replay")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value)) + redact(text)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("runs/me@home:1/journal", "runs/me@home:1/journal"),
        ("redis://me:a:/?#@b@db:1/2", "redis://me:***@db:1/2"),
        ("redis://a/b@db", "redis://***@db"),
        ("redis://db?password=a&prefix=b", "redis://db?password=***&prefix=b"),
        ("redis+sentinel://:a@s/m?sentinel_password=b", "redis+sentinel://:***@s/m?sentinel_password=***"),
    ],
)
def test_redact(text, shown):
    assert redact(text) == shown


def test_a_part_keeps_the_password_and_extends_the_prefix():
    url = RedisUrl.parse(part_of(part_of("redis://:a?b@db", "one"), "two"))
    assert (url.prefix, url.options["password"]) == ("one-two", "a?b")
    assert (part_of("runs", "one"), part_of(":memory:", "one")) == ("runs/one", ":memory:")
