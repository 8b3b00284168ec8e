"""docs/rest.md: each curl line is run, and its answer compared with the one that the page shows."""

import json
import re

import gymnasium
import numpy as np

from autoeg_tutor.server import TutorServer
from autoeg_tutor.settings import TutorSettings
from tests.support.commands import run
from tests.support.pages import ROOT
from tests.support.stitched import stitched_table

PAGE = (ROOT / "docs/rest.md").read_text("utf-8")
EXAMPLES = re.findall(r"```sh\n(.*?)```(?:\s*```json\n(.*?)```)?", PAGE, re.DOTALL)


def cut_to(shown, answer):
    """The answer without the fields that the page leaves out."""
    if isinstance(shown, dict):
        return {key: cut_to(value, answer[key]) for key, value in shown.items()}
    if isinstance(shown, list):
        return [cut_to(*pair) for pair in zip(shown, answer, strict=True)]
    return answer


def curl(command, replay_url, tutor_url, folder):
    command = command.replace("localhost:7401", replay_url).replace("localhost:7402", tutor_url)
    return run("-c", command, program=("bash",), cwd=folder, no_proxy="*")


def test_each_example_answers_as_shown(replay, client, tmp_path):
    stitched_table(client)
    assert len(EXAMPLES) == PAGE.count("curl -s")
    with TutorServer(TutorSettings(), ":memory:", port=0) as tutor:
        for command, shown in EXAMPLES:
            said = curl(command, replay.url, tutor.url, tmp_path)
            if shown:
                assert cut_to(json.loads(shown), json.loads(said)) == json.loads(shown), command
            else:
                assert '"error"' not in said, command
    assert client.tables() == ["walker"]
    with np.load(tmp_path / "batch.npz") as batch:
        assert (batch["observation"].shape, batch["synthetic"].sum()) == ((256, 2), 64)


def test_the_table_that_it_creates_opens_with_pendulums_spaces(replay, client, tmp_path):
    curl(EXAMPLES[0][0], replay.url, "", tmp_path)
    with gymnasium.make("Pendulum-v1") as env:
        assert client.table("scratch", env.observation_space, env.action_space).settings.capacity == 50_000


def test_it_names_every_metric(http, client):
    stitched_table(client)
    names = set(re.findall(r"^autoeg_replay_(\w+)", http.get("/metrics").text, re.MULTILINE))
    assert names == set(re.findall(r"`(\w+)`", PAGE.partition("| Name | Meaning |")[2]))
