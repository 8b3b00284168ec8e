import h5py
import numpy as np
import pytest
from gymnasium import spaces

import autoeg
from autoeg.datasets import export_dataset, import_dataset
from tests.support.datasets import contents, outline, save, transitions
from tests.support.walks import SPACES, add_walks

NAMES = ["out.npz", "out.hdf5", "out-v0"]
OBSERVATION = spaces.Dict(
    [
        ("zé", spaces.Box(-1, 1, (2, 3), np.float64)),
        ("frame", spaces.Box(0, 255, (32, 32, 3), np.uint8)),
        ("arm", spaces.Tuple([spaces.Discrete(5, start=-2), spaces.Dict(grip=spaces.MultiBinary(3))])),
        ("half", spaces.Box(-1, 1, (), np.float16)),
        ("lit", spaces.Box(0, 1, (1,), np.bool_)),
    ]
)
ACTION = spaces.Tuple([spaces.MultiDiscrete([3, 4]), spaces.Box(-2, 2, (1,))])
EXTRAS = spaces.Dict(count=spaces.Box(0, 2**62, (), np.int64), pose=spaces.Dict(x=spaces.Box(-9, 9, (2,))))


def play(writer, steps, lane=0, terminated=False, truncated=False):
    writer.reset(OBSERVATION.sample(), lane=lane)
    for step in range(1, steps + 1):
        ending = terminated and step == steps, truncated and step == steps
        writer.step(
            ACTION.sample(), step / 3, OBSERVATION.sample(), *ending, extras=EXTRAS.sample(), lane=lane
        )
    writer.flush()


@pytest.mark.parametrize("name", NAMES)
def test_a_round_trip_is_exact(client, tmp_path, name, any_block_size):
    for space in (OBSERVATION, ACTION, EXTRAS):
        space.seed(0)
    table = client.table("a", OBSERVATION, ACTION, extras=EXTRAS, reward_dtype="float64", capacity=17)
    writer = table.writer()
    play(writer, 6, terminated=True)
    play(writer, 3, truncated=True)
    play(writer, 2)
    play(writer, 1, terminated=True, truncated=True)
    play(writer, 3, lane=1)
    play(writer, 4, terminated=True)
    before = contents(table)
    assert [episode[1:] for episode in before] == [
        (True, False, 2, True),
        (False, True, 0, True),
        (False, True, 0, False),
        (True, True, 0, True),
        (False, False, 0, False),
        (True, False, 0, True),
    ]

    exported = export_dataset(table, tmp_path / name)
    imported = import_dataset(tmp_path / name, client, "b")

    assert exported == imported == autoeg.datasets.Summary(steps=17, episodes=6)
    copy = client.table("b")
    assert copy.schema.proto == table.schema.proto
    # Nobody can go on with the open episode, so it comes back as one whose writer left.
    before[4] = (before[4][0], False, True, 0, False)
    assert contents(copy) == before
    assert len(list(copy.episodes())) == 3


@pytest.mark.parametrize("name", NAMES[:2])
def test_a_flat_export_holds_the_arrays_of_d4rl(client, tmp_path, name):
    arrays = transitions()
    import_dataset(save(tmp_path / "in.npz", arrays), client, "a")
    export_dataset(client.table("a"), tmp_path / name)
    with (np.load if name.endswith("npz") else h5py.File)(tmp_path / name) as file:
        for key, values in arrays.items():
            np.testing.assert_array_equal(file[key][:], values, strict=True)
        assert file["autoeg/episode"][:].tolist() == [1, 1, 1, 2, 2, 3, 3, 3, 3]


def test_an_export_from_a_newer_release_is_refused(client, tmp_path):
    path = save(tmp_path / "new.npz", transitions() | {"metadata/autoeg": np.array(b'{"version": 2}')})
    with pytest.raises(autoeg.InvalidInput, match=r"format 2.*upgrade"):
        import_dataset(path, client, "a")


@pytest.fixture
def walks(client):
    table = client.table("walks", **SPACES)
    add_walks(table, 3)
    return table


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", NAMES)
def test_an_export_replaces_another_only_when_told_to(client, walks, tmp_path, name):
    export_dataset(walks, tmp_path / name)
    first = files(tmp_path)
    add_walks(walks, 1, seed=1)
    with pytest.raises(autoeg.Conflict, match="--overwrite"):
        export_dataset(walks, tmp_path / name)
    assert files(tmp_path) == first

    export_dataset(walks, tmp_path / name, overwrite=True)
    assert files(tmp_path).keys() == first.keys()
    assert import_dataset(tmp_path / name, client, "copy").episodes == 4


@pytest.mark.parametrize("kept", ["notes.txt", "data/notes.txt"])
def test_a_folder_with_other_files_is_never_replaced(walks, tmp_path, kept):
    export_dataset(walks, tmp_path / "out")
    (tmp_path / "out" / kept).write_text("mine")
    before = files(tmp_path)
    with pytest.raises(autoeg.Conflict, match="will not replace"):
        export_dataset(walks, tmp_path / "out", overwrite=True)
    assert files(tmp_path) == before


def test_a_file_that_appears_during_an_export_is_kept(walks, tmp_path):
    path = tmp_path / "out.npz"
    with pytest.raises(autoeg.Conflict, match="exists"):
        export_dataset(walks, path, progress=lambda *_: path.write_text("mine"))
    assert files(tmp_path) == {path: b"mine"}


@pytest.mark.parametrize("name", NAMES)
def test_an_interrupted_export_leaves_the_earlier_one(walks, tmp_path, name):
    export_dataset(walks, tmp_path / name)
    before = files(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_dataset(walks, tmp_path / name, overwrite=True, progress=interrupt)
    assert files(tmp_path) == before


def test_an_export_ends_while_writers_go_on(walks, tmp_path):
    summary = export_dataset(walks, tmp_path / "out.npz", progress=lambda *_: add_walks(walks, 2))
    assert summary.episodes == 3


def test_episodes_evicted_during_an_export_are_counted(client, tmp_path, monkeypatch):
    monkeypatch.setattr("autoeg_replay.queries.PAGE_BYTES", 1)
    table = client.table("small", **SPACES, capacity=36)
    add_walks(table, 3)
    summary = export_dataset(table, tmp_path / "out.npz", progress=lambda *_: add_walks(table, 2))
    assert (summary.episodes, summary.notes) == (2, ("Evicted before the export reached them: 1.",))
    import_dataset(tmp_path / "out.npz", client, "copy")
    assert len(outline(client.table("copy"))) == 2


def test_what_cannot_be_exported_is_named(client, walks, tmp_path):
    with pytest.raises(autoeg.InvalidInput, match=r"\.npz or \.hdf5"):
        export_dataset(walks, tmp_path / "out.csv")
    with pytest.raises(autoeg.InvalidInput, match="no steps"):
        export_dataset(client.table("empty", **SPACES), tmp_path / "out.npz")
    odd = client.table("odd", spaces.Dict({"./up": spaces.Discrete(2)}), spaces.Discrete(2))
    with pytest.raises(autoeg.InvalidInput, match=r"the key '\./up'"):
        export_dataset(odd, tmp_path / "out.npz")
    assert not files(tmp_path)
