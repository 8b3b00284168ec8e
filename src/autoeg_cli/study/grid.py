"""Read a study's file into the runs that it asks for."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, StrictInt, model_validator

from autoeg.errors import InvalidInput
from autoeg.options import Options
from autoeg_cli.settings.keys import TASK_OPTION
from autoeg_cli.settings.load import resolve
from autoeg_cli.settings.sources import Source, from_values, read_toml

MAX_RUNS = 10_000
# With the sections, these are a study's to set. The rest name a run or say where it runs.
_TOP_LEVEL = ("recipe", "steps")

Tables = dict[str, dict[str, Any]]
Seeds = Annotated[list[Annotated[StrictInt, Field(ge=0, lt=2**32)]], Field(min_length=1)]


class StudyFile(Options):
    title: str | None = None
    tasks: list[str] = Field(min_length=1)
    seeds: Seeds
    task_seeds: dict[str, Seeds] = Field(default_factory=dict)
    baseline: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    task_settings: Tables = Field(default_factory=dict)
    arms: Tables = Field(min_length=1)
    retests: Tables = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if (runs := len(self.tasks) * len(self.arms) * len(self.seeds)) > MAX_RUNS:
            raise ValueError(f"it asks for {runs:,} runs, and the limit is {MAX_RUNS:,}")
        for kind, names in (("tasks", self.tasks), ("arms", self.arms), ("seeds", map(str, self.seeds))):
            _check_distinct(kind, names)
        if self.baseline is not None and self.baseline not in self.arms:
            raise ValueError(f"baseline is {self.baseline!r}, but the arms are {list(self.arms)}")
        for key, named in (("task_settings", self.task_settings), ("task_seeds", self.task_seeds)):
            if strays := set(named) - set(self.tasks):
                raise ValueError(f"{key} names {min(strays)!r}, but the tasks are {self.tasks}")
        for task, seeds in self.task_seeds.items():
            if others := set(seeds) - set(self.seeds):
                raise ValueError(f"task_seeds gives {task!r} the seed {min(others)}, which is not in seeds")
        return self


@dataclass(frozen=True)
class Run:
    task: str
    arm: str
    seed: int
    values: dict[str, Any]  # What the file sets, as dotted keys.
    retests: Tables

    def __str__(self) -> str:
        return f"{self.task}, {self.arm}, seed {self.seed}"

    @property
    def place(self) -> Path:
        return Path(_slug(self.task), _slug(self.arm), f"seed-{self.seed}")

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.values, "task": self.task, "seed": self.seed, "lockstep": True}


@dataclass(frozen=True)
class Study:
    title: str
    baseline: str | None
    runs: list[Run]  # Seed by seed, so that an unfinished study is balanced.


def read_study(path: Path) -> Study:
    values = read_toml(path)[0]
    if missing := [key for key in ("tasks", "seeds", "arms") if key not in values]:
        example = {"tasks": 'tasks = ["Hopper-v5"]', "seeds": "seeds = [1, 2, 3]", "arms": "[arms.default]"}
        raise InvalidInput(
            f"{path}: the study has no {missing[0]} at its top level. Add, say: {example[missing[0]]}"
        )
    if loose := [key for key in values if key in _TOP_LEVEL]:
        raise InvalidInput(f"{path}: {loose[0]} belongs under [settings], or under an arm")
    file = StudyFile.parse(str(path), values)
    retests = {
        name: _task_options(options, f"{path}, retest {name!r}") for name, options in file.retests.items()
    }
    cells = {(task, arm): _values(file, task, arm, path) for task in file.tasks for arm in file.arms}
    runs = [
        Run(task, arm, seed, values, retests)
        for seed in file.seeds
        for (task, arm), values in cells.items()
        if seed in file.task_seeds.get(task, file.seeds)
    ]
    return Study(file.title or path.stem, file.baseline, runs)


def _values(file: StudyFile, task: str, arm: str, path: Path) -> dict[str, Any]:
    given: Source = {
        **from_values(file.settings, f"{path}, [settings]"),
        **from_values(file.task_settings.get(task, {}), f"{path}, task_settings of {task!r}"),
        **from_values(file.arms[arm], f"{path}, arm {arm!r}"),
    }
    for key, each in given.items():
        if "." not in key and key not in _TOP_LEVEL:
            raise InvalidInput(
                f"{each.origin}: a study cannot set {key}. It sets recipe, steps and the sections' settings."
            )
    resolve(given)
    return {key: each.value for key, each in given.items()}


def _task_options(options: dict[str, Any], origin: str) -> dict[str, Any]:
    return resolve(from_values({TASK_OPTION.rstrip("."): options}, origin)).task_options


def _slug(name: str) -> str:
    return re.sub(r"[^\w.+]+", "-", name.casefold()).strip("-.")[:60] or "-"


def _check_distinct(kind: str, names: Iterable[str]) -> None:
    slug, count = Counter(map(_slug, names)).most_common(1)[0]
    if count > 1:
        raise ValueError(f'{count} {kind} come to the same name, "{slug}": rename or remove one')
