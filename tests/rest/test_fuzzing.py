"""Schemathesis on both services. FUZZ_ARGS="--seed 5 --max-examples 500" makes another, longer run."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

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
    stitched_table(client, capacity=100, sampler="prioritized")
    places, frames = np.arange(5.0)[:, None], np.zeros((5, 32, 32), np.uint8)
    place, frame = Box(-9, 9, (1,)), Box(0, 255, (32, 32), np.uint8)
    space = Dict(observation=frame, achieved_goal=place, desired_goal=place)
    seen = {"observation": frames, "achieved_goal": places, "desired_goal": np.full((5, 1), 9)}
    for name, settings in (("goals", {"hindsight": {"tolerance": 0.5}}), ("queue", {"sampler": "lifo"})):
        table = client.table(name, space, Discrete(2), capacity=100, **settings)
        table.add_episode(seen, [0, 1, 0, 1], [-1] * 4)
    assert fuzz(replay.url, tmp_path) == 0
    assert [client.table(name).stats().steps for name in ("walker", "goals", "queue")] == [12, 4, 4]


def test_the_tutor_answers_every_request_as_its_schema_says(tmp_path):
    with TutorServer(TutorSettings(), ":memory:", port=0) as tutor:
        assert fuzz(tutor.url, tmp_path) == 0
