"""Record what a task shows, one frame a step, straight into a file."""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import gymnasium
import numpy as np
from numpy.typing import NDArray

from autoeg.envs.tasks import Env, Task, make
from autoeg.errors import InvalidInput

_CODECS = {".mp4": "libx264", ".webm": "libvpx-vp9"}
_MUJOCO_ADVICE = (
    "Without a screen, MuJoCo draws through EGL: on Debian or Ubuntu, "
    "run apt install libegl1 libgl1-mesa-dri. Or install libosmesa6 and set MUJOCO_GL=osmesa."
)


class _Filmed(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, file: Any, suffix: str, first: NDArray[np.uint8]) -> None:
        super().__init__(env)
        self._file = file
        self._stream = file.add_stream(_CODECS[suffix], rate=round(env.metadata.get("render_fps") or 30))
        encoder = self._stream.codec_context
        # These codecs need even sides. The encoder rescales each frame to fit.
        encoder.height, encoder.width = (side + side % 2 for side in first.shape[:2])
        encoder.pix_fmt = "yuv420p"

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        start = self.env.reset(seed=seed, options=options)
        self._shoot()
        return start

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self._shoot()
        return outcome

    def finish(self) -> None:
        self._file.mux(self._stream.encode())

    def _shoot(self) -> None:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(self.env.render(), np.uint8), format="rgb24")
        self._file.mux(self._stream.encode(frame))


@contextmanager
def filming(task: Task, path: Path) -> Iterator[Env]:
    """The task, recorded until the block ends. `path` is replaced only by a whole video."""
    suffix = path.suffix.lower()
    if suffix not in _CODECS:
        raise InvalidInput(f"{path}: a video's name must end in one of {', '.join(_CODECS)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    env, first = _drawable(task)
    with env, tempfile.TemporaryDirectory(dir=path.parent, prefix=".video-") as drafts:
        draft = Path(drafts, f"draft{suffix}").absolute()
        with av.open(str(draft), "w") as file:
            filmed = _Filmed(env, file, suffix, first)
            yield filmed
            filmed.finish()
        draft.replace(path)


def _drawable(task: Task) -> tuple[Env, NDArray[np.uint8]]:
    """The task, and a first frame that shows it can draw."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo's own default needs a screen.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            env = make(task, render_mode="rgb_array")
            env.reset(seed=0)
            first = np.asarray(env.render())
    # Each missing graphics library fails in its own way, some while MuJoCo is imported.
    except Exception as error:
        # A half-made renderer fails again when it is collected, and that noise would bury the message.
        sys.unraisablehook = lambda _: None
        graphics = any(name.startswith(("OpenGL", "glfw", "mujoco.")) for name in sys.modules)
        cause = " ".join(str(error).split()).rstrip(".")
        raise InvalidInput(
            f'cannot draw "{task}": {cause}. {_MUJOCO_ADVICE if graphics else ""}'.strip()
        ) from error
    if first.ndim != 3 or first.shape[2] != 3:
        env.close()
        raise InvalidInput(f'cannot draw "{task}": its render() gives no RGB image in the mode "rgb_array"')
    return env, first
