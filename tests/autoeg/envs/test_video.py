import av
import numpy as np
import pytest

from autoeg import InvalidInput, envs
from autoeg.envs.video import filming
from autoeg_learner.records import POLICY
from tests.support.commands import run
from tests.support.goal_tasks import OWN_GOAL
from tests.support.slide import LENGTH, SLIDE, constant_policy

GOAL_KEYS = ("desired_goal", "observation")


def frames_of(path):
    with av.open(str(path)) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


@pytest.mark.parametrize("name", ["film.mp4", "new folder/FILM.WEBM"])
def test_a_video_shows_every_step(tmp_path, name):
    with filming(envs.Task(id=OWN_GOAL), tmp_path / name) as env:
        positions = [env.reset(seed=1)[0]["observation"][0]]
        positions += [env.step(np.float32([13]))[0]["observation"][0] for _ in range(LENGTH)]
    # The task paints white as far as its position.
    white = frames_of(tmp_path / name).mean((1, 2, 3)) / 255
    assert white == pytest.approx((20 + 10 * np.array(positions)) / 41, abs=0.03)


def test_a_failed_recording_leaves_the_old_video(tmp_path):
    (tmp_path / "film.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt), filming(envs.Task(id=OWN_GOAL), tmp_path / "film.mp4") as env:
        env.reset()
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("film.mp4", "old")]


@pytest.mark.parametrize(
    ("task", "name", "cause"),
    [(OWN_GOAL, "film.avi", ".mp4, .webm"), (SLIDE, "film.mp4", "cannot draw")],
)
def test_what_cannot_be_filmed_is_refused(tmp_path, task, name, cause):
    with pytest.raises(InvalidInput, match=cause), filming(envs.Task(id=task), tmp_path / name):
        pass
    assert not list(tmp_path.iterdir())


def test_eval_records_the_episodes_that_it_plays(tmp_path):
    (tmp_path / POLICY).write_bytes(constant_policy(0.5, 2, GOAL_KEYS).to_bytes())
    film = tmp_path / "film.mp4"
    output = run("eval", tmp_path, "--task", OWN_GOAL, "--episodes=2", "--video", film, PYTHONPATH=".")
    assert "2 episodes" in output
    assert len(frames_of(film)) == 2 * (LENGTH + 1)


def test_without_a_renderer_eval_says_what_to_install(tmp_path):
    (tmp_path / POLICY).write_bytes(constant_policy(0.5).to_bytes())
    film = tmp_path / "film.mp4"
    no_driver = {"MUJOCO_GL": "egl", "__EGL_VENDOR_LIBRARY_FILENAMES": tmp_path / "none.json"}
    output = run("eval", tmp_path, "--task=SparseReacher-v0", "--video", film, status=1, **no_driver)
    assert "apt install libegl1" in output
    assert len(output.splitlines()) == 1
    assert not film.exists()
