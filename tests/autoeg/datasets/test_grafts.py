import minari
import numpy as np
import pytest

import autoeg
from autoeg import Graft, Grafting, Segment
from autoeg.datasets import export_dataset, import_dataset
from autoeg_replay.server import ReplayServer
from tests.support.stitched import REWARDS, add_counted
from tests.support.walks import SPACES, add_walks


@pytest.fixture
def stitched(client):
    """Episode 1 visits 0 to 3, and episode 2 visits 10 to 14, where it terminates."""
    table = client.table("t", **SPACES)
    for first, length in ((0, 3), (10, 4)):
        states = np.arange(first, first + length + 1)
        table.add_episode(np.c_[states, states], states[:-1, None] / 16, states[:-1], terminated=bool(first))
    grafts = [
        Graft((Segment(1, 0, 2), Segment(2, 2, 4, 0.25))),
        Graft((Segment(2, 0, 1), Segment(1, 1, 2, 0.5))),
    ]
    table.add_grafts([Grafting(2, 0.5, 0, grafts)])
    return table


def test_a_flat_file_keeps_every_real_transition_and_says_where_it_is_from(stitched, tmp_path):
    summary = export_dataset(stitched, tmp_path / "out.npz", grafts=True)
    assert summary == autoeg.datasets.Summary(steps=6, episodes=2)
    with np.load(tmp_path / "out.npz") as file:
        assert file["observations"][:, 0].tolist() == file["rewards"].tolist() == [0, 1, 12, 13, 10, 1]
        assert file["next_observations"][:, 0].tolist() == [1, 2, 13, 14, 11, 2]
        assert file["terminals"].tolist() == [0, 0, 0, 1, 0, 0]
        assert file["timeouts"].tolist() == [0, 0, 0, 0, 0, 1]
        assert file["infos/provenance/graft"].tolist() == [1, 1, 1, 1, 2, 2]
        assert file["infos/provenance/episode"].tolist() == [1, 1, 2, 2, 2, 1]
        assert file["infos/provenance/step"].tolist() == [0, 1, 2, 3, 0, 1]
        assert file["infos/provenance/seam_error"].tolist() == [0, 0, 0.25, 0, 0, 0.5]
        assert file["infos/provenance/gain"].tolist() == [23] * 4 + [-35] * 2


def test_in_minari_each_action_stays_with_its_observation(client, stitched, tmp_path):
    export_dataset(stitched, tmp_path / "out", grafts=True)
    first, _ = minari.MinariDataset(tmp_path / "out/data")
    assert first.observations[:, 0].tolist() == [0, 1, 12, 13, 14]
    assert (first.actions[:, 0] * 16).tolist() == [0, 1, 12, 13]
    assert first.infos["provenance"]["episode"][1:].tolist() == [1, 1, 2, 2]

    import_dataset(tmp_path / "out", client, "again")
    assert next(client.table("again").episodes()).extras["provenance"]["step"].tolist() == [0, 1, 2, 3]


def test_an_export_says_when_no_grafter_runs(client, stitched, tmp_path):
    add_walks(stitched, 3)
    summary = export_dataset(stitched, tmp_path / "some.npz", grafts=True, patience=0)
    assert summary.episodes == 2
    assert "No grafter has reached the last 3 episodes" in summary.notes[0]

    table = client.table("plain", **SPACES)
    add_walks(table, 1)
    with pytest.raises(autoeg.InvalidInput, match=r"no grafts to export\. No grafter"):
        export_dataset(table, tmp_path / "none.npz", grafts=True, patience=0)


def test_on_shards_an_export_takes_what_each_held_at_its_start(server, tmp_path, monkeypatch):
    monkeypatch.setattr("autoeg_replay.queries.PAGE_BYTES", 1)
    with (
        ReplayServer(":memory:", port=0, http_port=0) as other,
        autoeg.connect([server.address, other.address]) as client,
    ):
        table = client.table("t", **SPACES)
        for shard in table.shards:
            for episode, rewards in REWARDS.items():
                add_counted(shard, episode, rewards)
            shard.add_grafts([Grafting(2, 0.5, 0, [Graft((Segment(1, 0, 3), Segment(2, 2, 5, 0.125)))])])
        grafts = export_dataset(table, tmp_path / "grafts.npz", grafts=True, patience=0)
        steps = export_dataset(table, tmp_path / "all.npz", progress=lambda *_: add_walks(table.shards[0], 1))
    assert (grafts.episodes, steps.episodes, steps.steps) == (2, 6, 24)
    assert "the last 2 episodes" in grafts.notes[0]
    assert np.load(tmp_path / "grafts.npz")["rewards"].tolist() == [1, 2, 3, 5, 6, 7] * 2
