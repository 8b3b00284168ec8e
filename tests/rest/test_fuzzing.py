"""Schemathesis on both services. FUZZ_ARGS="--seed 5 --max-examples 500" makes another, longer run."""

import os
import subprocess
import sys
from pathlib import Path

from autoeg_tutor.server import TutorServer
from autoeg_tutor.settings import TutorSettings
from tests.support.stitched import stitched_table

OPTIONS = """
    --checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance
    --phases examples,fuzzing --seed 0 --max-examples 20 --suppress-health-check all --request-timeout 120
"""


def fuzz(url, folder):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
    options = [*OPTIONS.split(), *os.environ.get("FUZZ_ARGS", "").split()]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing_hooks.py")), "NO_PROXY": "*"}
    run = subprocess.run(
        [*command, *options], cwd=folder, env=os.environ | hooks, capture_output=True, text=True
    )
    print(run.stdout, run.stderr)
    return run.returncode


def test_replay_answers_every_request_as_its_schema_says(replay, client, tmp_path):
    table = stitched_table(client, capacity=100, sampler="prioritized")
    assert fuzz(replay.url, tmp_path) == 0
    assert table.stats().steps == 12


def test_the_tutor_answers_every_request_as_its_schema_says(tmp_path):
    with TutorServer(TutorSettings(), ":memory:", port=0) as tutor:
        assert fuzz(tutor.url, tmp_path) == 0
