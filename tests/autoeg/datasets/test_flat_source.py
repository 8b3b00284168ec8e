"""Flat files as people have them: each gives the clean file's table, or a message that names the cause."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from gymnasium import spaces

import autoeg
from autoeg.datasets import import_dataset
from tests.support.datasets import contents, outline, save, stored_rows, transitions

CLEAN = transitions()
OUTLINE = [([0, 1, 2], True, False), ([3, 4], False, True), ([5, 6, 7, 8], True, False)]
DONES = CLEAN["terminals"] | CLEAN["timeouts"]


def changed(*without, **arrays):
    return {name: values for name, values in (CLEAN | arrays).items() if name not in without}


def renamed(*names):
    return dict(zip(names, CLEAN.values(), strict=True))


def load(client, path, arrays, name="t", **options):
    summary = import_dataset(save(path, arrays), client, name, **options)
    return client.table(name), " ".join(summary.notes)


@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
def test_a_clean_file_is_stored_as_it_is(client, tmp_path, suffix, any_block_size):
    table, notes = load(client, tmp_path / f"a{suffix}", CLEAN)
    assert (outline(table), notes) == (OUTLINE, "")
    np.testing.assert_array_equal(stored_rows(table, slice(-1)), CLEAN["observations"], strict=True)
    np.testing.assert_array_equal(stored_rows(table, slice(1, None)), CLEAN["next_observations"])
    np.testing.assert_array_equal(np.concatenate([e.actions for e in table.episodes()]), CLEAN["actions"])


VARIANTS = {
    "float flags": changed(terminals=CLEAN["terminals"] * 1.0, timeouts=CLEAN["timeouts"].astype(np.uint8)),
    "columns": changed(**{name: CLEAN[name][:, None] for name in ("rewards", "terminals", "timeouts")}),
    "whole rewards": changed(rewards=np.arange(9, dtype=np.int16)),
    "big-endian": {name: values.astype(values.dtype.newbyteorder(">")) for name, values in CLEAN.items()},
    "fortran order": {name: np.asfortranarray(values) for name, values in CLEAN.items()},
    "wider next observations": changed(next_observations=CLEAN["next_observations"].astype(float)),
    "no timeouts": changed("timeouts"),
    "dones and timeouts": changed("terminals", dones=DONES),
    "dones and terminals": changed("timeouts", dones=DONES),
    "short names": renamed("obs", "next_obs", "act", "rew", "terminated", "truncated"),
    "capitals": renamed("States", "Next_States", "Actions", "Rewards", "Terminations", "Truncations"),
    "other arrays": changed(**{"metadata/algorithm": np.array(b"SAC"), "infos/names": np.array([b"a"] * 9)}),
}


@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_table(client, tmp_path, variant, suffix, monkeypatch):
    monkeypatch.setattr("autoeg.datasets.columns.PART_STEPS", 4)
    clean, _ = load(client, tmp_path / "clean.npz", CLEAN, "clean")
    table, _ = load(client, tmp_path / f"variant{suffix}", VARIANTS[variant])
    assert contents(table) == contents(clean)


def test_compressed_and_misnamed_files_are_read(client, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", **CLEAN)
    for path in (
        (tmp_path / "a.npz").rename(tmp_path / "a.hdf5"),
        save(tmp_path / "b", CLEAN, compression="gzip"),
    ):
        import_dataset(path, client, path.name)
        assert outline(client.table(path.name)) == OUTLINE


def test_chunks_need_not_line_up_with_blocks(client, tmp_path):
    arrays = transitions((2500,) * 2, width=200)
    import_dataset(save(tmp_path / "a.hdf5", arrays, chunks=True, compression="lzf"), client, "t")
    np.testing.assert_array_equal(stored_rows(client.table("t"), slice(-1)), arrays["observations"])
    assert client.table("t").stats().episodes == 2


def test_without_next_observations_no_step_leads_into_another_episode(client, tmp_path, any_block_size):
    arrays = transitions((3, 2, 1, 1, 2, 3))
    del arrays["next_observations"]
    table, notes = load(client, tmp_path / "a.hdf5", arrays)
    assert outline(table) == [
        ([0, 1, 2], True, False),
        ([3], False, True),
        ([5], True, False),
        ([7, 8], True, False),
        ([9, 10], False, True),
    ]
    rows = [0, 1, 2, 2, 3, 4, 5, 5, 7, 8, 8, 9, 10, 11]
    np.testing.assert_array_equal(stored_rows(table, slice(None)), arrays["observations"][rows])
    assert "where they led: 3." in notes
    assert "lacks it: 3." in notes
    assert len(list(table.episodes())) == 5


def test_one_more_observation_than_steps_is_where_the_last_led(client, tmp_path, any_block_size):
    walk = np.arange(4.0)[:, None]
    arrays = {"observations": walk, "actions": walk[1:], "rewards": [1.0, 2, 3], "timeouts": [0, 0, 1]}
    table, notes = load(client, tmp_path / "a.npz", arrays)
    assert (outline(table), notes) == ([([1, 2, 3], False, True)], "")
    np.testing.assert_array_equal(stored_rows(table, slice(None)), walk)


def test_a_time_limit_tells_dones_apart(client, tmp_path, any_block_size):
    arrays = transitions((2, 3, 1, 3))
    arrays["dones"] = arrays.pop("terminals") | arrays.pop("timeouts")
    table, _ = load(client, tmp_path / "a.npz", arrays, time_limit=3)
    assert [ending for _, *ending in outline(table)] == [[True, False], [False, True]] * 2
    table, _ = load(client, tmp_path / "a.npz", arrays, "endless", time_limit=0)
    assert [ending for _, *ending in outline(table)] == [[True, False]] * 4


def test_a_time_limit_finds_the_unmarked_ends_of_old_d4rl_files(client, tmp_path, any_block_size):
    arrays = transitions((2, 3, 3, 3))
    del arrays["timeouts"], arrays["next_observations"]
    table, _ = load(client, tmp_path / "a.hdf5", arrays, time_limit=3)
    assert outline(table) == [
        ([0, 1], True, False),
        ([2, 3], False, True),
        ([5, 6, 7], True, False),
        ([8, 9], False, True),
    ]


def test_shuffled_rows_keep_their_own_next_observations(client, tmp_path, any_block_size):
    arrays = {name: values[::-1] for name, values in CLEAN.items()}
    table, notes = load(client, tmp_path / "a.npz", arrays)
    assert table.stats().episodes == 9
    np.testing.assert_array_equal(stored_rows(table, slice(1, None)), arrays["next_observations"])
    assert "another observation: 5." in notes


def test_infos_become_extras(client, tmp_path):
    arrays = changed(**{"infos/qpos": np.arange(18.0).reshape(9, 2), "metadata/weights": np.ones(4)})
    table, notes = load(client, tmp_path / "a.hdf5", arrays)
    assert next(table.episodes()).extras["qpos"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert notes == "Left out: metadata/weights."
    table, notes = load(client, tmp_path / "a.hdf5", arrays, "plain", extras=False)
    assert (next(table.episodes()).extras, notes) == ({}, "Left out: infos/qpos, metadata/weights.")


def test_an_existing_table_sets_the_types(client, tmp_path):
    client.table("t", spaces.Box(-9, 9, (2,), np.float64), spaces.Discrete(9))
    table, notes = load(
        client, tmp_path / "a.npz", changed(actions=np.arange(9.0)[:, None], rewards=np.ones(9))
    )
    assert next(table.episodes()).actions.tolist() == [0, 1, 2]
    assert notes == "Rounded to the table's narrower floats: rewards."
    with pytest.raises(autoeg.InvalidInput, match=r"row 8 of actions: action holds 9, outside"):
        load(client, tmp_path / "a.npz", changed(actions=np.arange(1, 10)))
    with pytest.raises(autoeg.InvalidInput, match=r"shape \(9, 3\), but the table takes \(9, 2\)"):
        load(client, tmp_path / "a.npz", transitions(width=3))
    with pytest.raises(autoeg.Conflict, match="an import changes no setting"):
        load(client, tmp_path / "a.npz", CLEAN, min_size=5)
    assert table.stats().steps == 9


REFUSED = {
    "dones does not tell.*--time-limit": changed("terminals", "timeouts", dones=DONES),
    "neither timeouts nor next_observations.*--time-limit": changed("timeouts", "next_observations"),
    "none of terminals, timeouts and dones": changed("terminals", "timeouts"),
    "no array named rewards, only": changed("rewards"),
    "both .* could be its observations": changed(obs=CLEAN["observations"]),
    "actions has 8 rows, where 9 are due": changed(actions=CLEAN["actions"][1:]),
    r"rewards has shape \(9, 4\)": changed(rewards=np.ones((9, 4))),
    "row 7 of rewards: reward holds NaN": changed(rewards=np.where(np.arange(9) == 7, np.nan, 0)),
    r"row 0 of terminals: the flag holds 0\.5": changed(terminals=np.full(9, 0.5)),
    "row 0 of infos/cost.*--no-extras": changed(**{"infos/cost": np.full(9, np.inf)}),
    r"actions holds \|S4": changed(actions=np.array([b"left"] * 9)),
    "it has no steps": {name: values[:0] for name, values in CLEAN.items()},
}


@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause_and_leaves_no_table(client, tmp_path, cause, suffix):
    with pytest.raises(autoeg.InvalidInput, match=f"bad{suffix}: .*{cause}"):
        load(client, tmp_path / f"bad{suffix}", REFUSED[cause])
    assert client.tables() == []


@pytest.mark.parametrize("suffix", [".npz", ".hdf5"])
def test_a_cut_file_is_refused(client, tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", CLEAN)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(autoeg.InvalidInput, match="cannot be read"):
        import_dataset(path, client, "t")


def test_a_flipped_bit_in_an_npz_file_is_noticed(client, tmp_path):
    arrays = transitions((3000,))
    path = save(tmp_path / "a.npz", arrays)
    data = bytearray(path.read_bytes())
    data[data.index(arrays["rewards"][-9:].tobytes())] ^= 1
    path.write_bytes(data)
    with pytest.raises(autoeg.InvalidInput, match="CRC"):
        import_dataset(path, client, "t")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(client, tmp_path):
    objects = np.array([Trap(tmp_path / "sprung")] * 9)
    with pytest.raises(autoeg.InvalidInput, match="never unpickled"):
        load(client, tmp_path / "a.npz", changed(actions=objects))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(objects))
    with pytest.raises(autoeg.InvalidInput, match="A pickle is never opened"):
        import_dataset(tmp_path / "a.pkl", client, "t")
    table, notes = load(client, tmp_path / "a.npz", changed(infos=objects))
    assert (outline(table), notes) == (OUTLINE, "Left out: infos.")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("kind", ["raw", "virtual"])
def test_an_array_stored_in_another_file_is_not_read(client, tmp_path, kind):
    other, path = save(tmp_path / "other.hdf5", CLEAN), save(tmp_path / "a.hdf5", changed("rewards"))
    with h5py.File(path, "a") as file:
        if kind == "raw":
            file.create_dataset("rewards", (9,), np.uint8, external=[(other, 0, 9)])
        else:
            view = h5py.VirtualLayout((9,), np.float32)
            view[:] = h5py.VirtualSource(other, "rewards", (9,))
            file.create_virtual_dataset("rewards", view)
    with pytest.raises(autoeg.InvalidInput, match="rewards refers to another file"):
        import_dataset(path, client, "t")
