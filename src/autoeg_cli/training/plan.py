"""Decide a run's settings, and find out before anything is written whether it can start."""

from pathlib import Path

from autoeg import journal
from autoeg.errors import Conflict, InvalidInput
from autoeg_cli.faults import require_train_extra
from autoeg_cli.settings.for_task import resolve_for_task
from autoeg_cli.settings.load import resolve
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.sources import Source, from_values
from autoeg_cli.training.folder import RunFolder, defining

_TRAIN_DEFAULTS = {"steps": 100_000, "port": 0, "http_port": 0, "tutor_port": 0}
# A command that names a task gives these anew, so that it is never taken for another run's.
_NEVER_INHERITED = ("task", "recipe", "seed")
_FREE_TO_CHANGE = (
    "steps",
    "actors",
    "learner.threads",
    "learner.device",
    "learner.precision",
    "learner.checkpoint_seconds",
)


def with_task_of_folder(given: Source) -> Source:
    """`--out` with no task can only mean the run that is there."""
    if "task" not in given and "out" in given and isinstance(out := given["out"].value, Path):
        return RunFolder(out).saved() | given
    return given


def settings_for_new_run(given: Source) -> Settings:
    settings = resolve_for_task(from_values(_TRAIN_DEFAULTS, "train") | given)
    if settings.steps is None:
        raise InvalidInput("a run needs a budget: give --steps a number")
    if settings.lockstep and settings.actors > 1:
        raise InvalidInput(f"--lockstep has one actor, not {settings.actors}")
    if settings.grafter.control and not settings.table.grafting:
        raise InvalidInput("grafter.control needs table.grafting: with no grafts, it has nothing to replace")
    if settings.table.is_queue:
        raise InvalidInput(
            f"table.sampler = {settings.table.sampler!r} hands out each step once, and the learner needs "
            "each many times. Use uniform, prioritized or recency."
        )
    return settings


def settings_for(folder: RunFolder, given: Source) -> Settings:
    """A resumed run keeps its saved settings, even where a later release has other defaults."""
    saved = folder.saved()
    settings = settings_for_new_run({k: v for k, v in saved.items() if k not in _NEVER_INHERITED} | given)
    if saved:
        old, new = defining(resolve(saved)), defining(settings)
        differences = [
            f"{key} is {old.get(key)!r}, not {new.get(key)!r}"
            for key in old | new
            if key not in _FREE_TO_CHANGE and old.get(key) != new.get(key)
        ]
        if differences:
            raise Conflict(
                f"{folder.path} holds a different run: its {'; '.join(differences[:3])}. "
                "Choose another --out."
            )
    return settings


def check_can_start(settings: Settings) -> None:
    settings.required_task()
    require_train_extra("torch", "matplotlib", "tensorboard")
    if journal.is_url(settings.location):
        journal.open_store(settings.location, "replay").close()


def own_location(settings: Settings, folder: RunFolder) -> str:
    """Where this run's journals live: a part of the store that no other run uses."""
    if settings.store is None:
        return str(folder.journal)
    return journal.part_of(settings.location, f"run-{folder.identity().id}")
