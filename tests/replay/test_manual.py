"""docs/client.md against the product."""

import re

import pytest

import autoeg
from autoeg import limits
from tests.support.commands import started
from tests.support.pages import ROOT, run_examples

PAGE = "docs/client.md"
TEXT = (ROOT / PAGE).read_text(encoding="utf-8")


def test_the_examples_run_after_the_readmes(tmp_path):
    with started("serve", "--store", tmp_path, "--port=0", "--http-port=0", "--tutor-port=0") as serve:
        addresses = {
            "localhost:7400": serve.address("replay"),
            "http://localhost:7402": serve.address("tutor"),
        }
        run_examples("README.md", addresses)
        found = run_examples(PAGE, addresses)
        with found["client"] as client:
            assert client.tables() == ["pendulum", "queue", "ranked", "robot", "swings"]
            # Each of the vector's four copies spends one of its 250 calls on a reset.
            assert found["table"].stats().steps == 200 + 200 + 10 + 4 * 249 + 10


@pytest.mark.parametrize("model", [autoeg.TableSettings, autoeg.SampleOptions])
def test_each_setting_is_listed_with_its_default(model):
    listed = {}
    for names, defaults in re.findall(r"^\| ((?:`\w+`(?:, )?)+) \| ([^|]+) \| ", TEXT, re.MULTILINE):
        listed |= zip(re.findall(r"\w+", names), defaults.split(", "), strict=False)
    for name in model.model_fields.keys() - {"batch_size", "length", "whole_episodes"}:
        assert re.sub('[`",]', "", listed[name]) == str(model.model_fields[name].default), name


@pytest.mark.parametrize(
    "name", ["TABLES", "CAPACITY", "IMAGES", "FIELDS", "EPISODE_STEPS", "SAMPLED_STEPS", "WINDOW", "SEGMENTS"]
)
def test_the_limits_are_the_products(name):
    assert re.search(rf" {getattr(limits, f'MAX_{name}'):,} ", TEXT.partition("## Limits")[2])
