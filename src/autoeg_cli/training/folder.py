"""The run folder: which run it holds, who is using it, and the small files that describe it."""

import fcntl
import itertools
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, Field

from autoeg.errors import Conflict, NotFound
from autoeg.files import replace_file
from autoeg_cli.settings.keys import NONE, nest, values_of
from autoeg_cli.settings.load import resolve
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.sources import Source, from_file
from autoeg_cli.stored import read_stored

# With the sections, these define a run. The rest say where it runs, and hold the secrets.
_SAVED = ("task", "recipe", "seed", "steps", "actors", "lockstep", "table_name")
# The children of a killed run hold the lock until they notice, which takes them a moment.
_LOCK_SECONDS = 3.0


class Identity(BaseModel):
    """run.json. Its `format` is the version of the whole folder."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    store: str | None = None
    addresses: dict[str, str] = {}


class Summary(BaseModel):
    """summary.json, which only a finished run has."""

    task: str
    recipe: str
    seed: int
    steps: int
    episodes: int
    updates: int
    grafts: int
    epsilon: float | None
    eval_return: float
    success_rate: float | None = None
    shaped_return: float | None = None
    service_share: float | None


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.episodes = path / "episodes.csv"
        self.plot = path / "learning-curve.png"
        self.audit_plot = path / "audit.png"
        self.events = path / "tensorboard"
        self.logs = path / "logs"
        self.journal = path / "journal"
        self._config = path / "config.toml"
        self._identity = path / "run.json"
        self._summary = path / "summary.json"

    @classmethod
    def fresh(cls, task: str) -> "RunFolder":
        """A new folder under runs/, which no other run has, even one started in the same second."""
        stem = f"{re.sub(r'[^A-Za-z0-9_.-]', '-', task)}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in itertools.count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                path.mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return cls(path)

    @contextmanager
    def claim(self) -> Iterator[int]:
        """Hold the folder alone. Yields the lock's descriptor, which children inherit to hold it too."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._opened() as lock:
            deadline = time.monotonic() + _LOCK_SECONDS
            while not _try_lock(lock, fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    raise Conflict(f"another run is using {self.path}. Stop it, or choose another --out.")
                time.sleep(0.05)
            if not self._identity.exists():
                # A name that starts with a dot is the system's, or our own half-written first file.
                if any(not entry.name.startswith(".") for entry in self.path.iterdir()):
                    raise Conflict(
                        f"{self.path} holds files that are not a run's. Choose an empty or new --out."
                    )
                self.save_identity(Identity())
            yield lock

    def in_use(self) -> bool:
        with self._opened() as lock:
            return not _try_lock(lock, fcntl.LOCK_SH)

    def identity(self) -> Identity:
        return read_stored(Identity, self._identity)

    def save_identity(self, identity: Identity) -> None:
        replace_file(self._identity, f"{identity.model_dump_json(indent=2)}\n".encode())

    def saved(self) -> Source:
        """The settings of the run that the folder holds: none if it holds no run yet."""
        if not (self._identity.exists() and self._config.exists()):
            return {}
        self.identity()  # refuses a later format before its settings can be misread
        return from_file(self._config)

    def settings(self) -> Settings:
        if saved := self.saved():
            return resolve(saved)
        raise NotFound(
            f"{self.path} is not a run folder: it needs the run.json and config.toml of `autoeg train`"
        )

    def save_settings(self, settings: Settings) -> None:
        values = {key: NONE if value is None else value for key, value in defining(settings).items()}
        replace_file(self._config, tomli_w.dumps(nest(values)).encode())

    def summary(self) -> Summary | None:
        return read_stored(Summary, self._summary) if self._summary.exists() else None

    def save_summary(self, summary: Summary) -> None:
        absent = {name for name in ("success_rate", "shaped_return") if getattr(summary, name) is None}
        replace_file(self._summary, f"{summary.model_dump_json(indent=2, exclude=absent)}\n".encode())

    def drop_summary(self) -> None:
        self._summary.unlink(missing_ok=True)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def defining(settings: Settings) -> dict[str, Any]:
    """The settings that config.toml holds."""
    return {key: value for key, value in values_of(settings).items() if key in _SAVED or "." in key}


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
