"""Against Minari itself: its collector writes what we import, and its loader reads what we export."""

import json
import sys

import gymnasium
import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces

import autoeg
from autoeg.datasets import export_dataset, import_dataset
from tests.support.datasets import exactly, outline

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Camera(gymnasium.Env):
    observation_space = spaces.Dict(
        frame=spaces.Box(0, 255, (32, 32, 3), np.uint8),
        blank=spaces.Box(0, 255, (32, 32), np.uint8),
        arm=spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (2,))]),
    )
    action_space = spaces.Box(-1, 1, (1,))

    def look(self):
        return self.observation_space.sample() | {"blank": np.zeros((32, 32), np.uint8)}

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.time = 0
        return self.look(), {"time": 0}

    def step(self, action):
        self.time += 1
        return self.look(), 0.1 * self.time, self.time == 3, False, {"time": self.time}


@pytest.fixture(autouse=True)
def minari_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def collect(env, **options):
    collector = minari.DataCollector(env, **options)
    collector.action_space.seed(0)
    for seed in range(3):
        collector.reset(seed=seed)
        while not any(collector.step(collector.action_space.sample())[2:4]):
            pass
    return collector.create_dataset("lab/collected-v0")


def assert_same_episodes(table, dataset):
    assert (table.observation_space, table.action_space) == (dataset.observation_space, dataset.action_space)
    for ours, theirs in zip(table.episodes(), dataset.iterate_episodes(), strict=True):
        assert exactly((ours.observations, ours.actions, ours.rewards)) == exactly(
            (theirs.observations, theirs.actions, theirs.rewards)
        )
        assert theirs.terminations.tolist() == [False] * (ours.length - 1) + [ours.terminated]
        assert theirs.truncations.tolist() == [False] * (ours.length - 1) + [ours.truncated]
        assert exactly(ours.extras) == exactly({key: rows[1:] for key, rows in (theirs.infos or {}).items()})


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize("task", ["CartPole-v1", "camera"])
def test_what_minari_collected_goes_in_and_comes_out_for_its_loader(client, tmp_path, task, data_format):
    env = Camera() if task == "camera" else gymnasium.make(task, max_episode_steps=20)
    collected = collect(env, record_infos=True, data_format=data_format)

    summary = import_dataset(tmp_path / "lab/collected-v0", client, "t")

    assert summary == autoeg.datasets.Summary(collected.total_steps, 3)
    assert_same_episodes(client.table("t"), collected)
    export_dataset(client.table("t"), tmp_path / "exported-v0")
    exported = minari.load_dataset("exported-v0")
    assert_same_episodes(client.table("t"), exported)
    assert (exported.spec.total_steps, exported.spec.dataset_name) == (collected.total_steps, "exported")
    assert [each["total_steps"] for each in exported.storage.get_episode_metadata(range(3))] == [
        len(episode) for episode in collected
    ]


@pytest.fixture
def data(tmp_path):
    collect(gymnasium.make("Pendulum-v1", max_episode_steps=4))
    return tmp_path / "lab/collected-v0/data"


def test_any_path_into_a_dataset_will_do(client, data):
    for path in (data, data / "main_data.hdf5", data / "metadata.json"):
        assert import_dataset(path, client, "t").steps == 12


def test_a_module_that_a_dataset_names_is_not_imported(client, data, tmp_path, monkeypatch):
    (tmp_path / "named_by_dataset.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    metadata = json.loads((data / "metadata.json").read_text())
    del metadata["observation_space"], metadata["action_space"]
    metadata["env_spec"] = json.dumps(
        json.loads(metadata["env_spec"]) | {"entry_point": "named_by_dataset:Env"}
    )
    (data / "metadata.json").write_text(json.dumps(metadata))
    assert import_dataset(data, client, "t").steps == 12
    assert client.table("t").observation_space.shape == (3,)
    assert "named_by_dataset" not in sys.modules


def test_a_flag_inside_an_episode_ends_one(client, data, any_block_size):
    with h5py.File(data / "main_data.hdf5", "a") as file:
        file["episode_0/terminations"][1] = True
        file["episode_2/truncations"][3] = False
        seen = file["episode_0/observations"][:]
    import_dataset(data, client, "t")
    assert [(len(rewards), *ending) for rewards, *ending in outline(client.table("t"))] == [
        (2, True, False),
        (2, False, True),
        (4, False, True),
        (4, False, True),
    ]
    np.testing.assert_array_equal(list(client.table("t").episodes())[1].observations, seen[2:])


def test_damage_in_the_last_episode_is_named(client, data):
    with h5py.File(data / "main_data.hdf5", "a") as file:
        file["episode_2/observations"][3, 0] = np.nan
    with pytest.raises(autoeg.InvalidInput, match="row 3 of episode_2/observations"):
        import_dataset(data, client, "t")
    with h5py.File(data / "main_data.hdf5", "a") as file:
        del file["episode_2"]
    with pytest.raises(autoeg.InvalidInput, match=r"episode_2/\w+ is missing"):
        import_dataset(data, client, "t")
    assert client.tables() == []


def test_an_episode_linked_from_another_file_is_not_read(client, data, tmp_path):
    (tmp_path / "other.hdf5").write_bytes((data / "main_data.hdf5").read_bytes())
    with h5py.File(data / "main_data.hdf5", "a") as file:
        del file["episode_1"]
        file["episode_1"] = h5py.ExternalLink(tmp_path / "other.hdf5", "episode_1")
    with pytest.raises(autoeg.InvalidInput, match="refers to another file"):
        import_dataset(data, client, "t")
