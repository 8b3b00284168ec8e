"""Every setting of every command. Each service describes its own section."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, FilePath, SecretStr

from autoeg.envs import Task
from autoeg.envs.goals import HindsightSettings
from autoeg.errors import InvalidInput
from autoeg.options import TableSettings
from autoeg.serving.listen import Listen
from autoeg_actor.settings import ActorSettings
from autoeg_grafter.settings import GrafterSettings
from autoeg_learner.settings import LearnerSettings
from autoeg_tutor.settings import TutorSettings

# Two settings for one thing could disagree, so these follow from others.
DERIVED = {
    "table.samples_per_insert": "learner.updates_per_step",
    "table.min_size": "actor.warmup_steps",
    "table.hindsight": "hindsight.enabled",
}
_SLACK_STEPS = 200


class Settings(Listen):
    task: str | None = Field(default=None, min_length=1, description="The Gymnasium id of the task.")
    task_options: dict[str, Any] = Field(
        default={},
        description="Keyword arguments for the task, each set on its own: `task_options.tolerance=0.03`.",
    )
    recipe: str = Field(default="default", description="The named settings that the others override.")
    steps: int | None = Field(
        default=None,
        gt=0,
        description="The budget of steps. With none, `train` takes 100,000 and a service runs until stopped.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The seed of every random choice.")
    out: Path | None = Field(default=None, description="The run folder. With none, one under `runs/`.")
    actors: int = Field(default=1, ge=1, le=256, description="How many actor processes `train` starts.")
    lockstep: bool = Field(default=False, description="Train in one process, which repeats bit for bit.")
    store: SecretStr | None = Field(
        default=None,
        description="A Redis URL, or a folder for SQLite. With none, the run folder or `runs/server`.",
    )
    port: int = Field(default=7400, ge=0, le=65535, description="Replay's gRPC port; 0 takes a free one.")
    http_port: int = Field(default=7401, ge=0, le=65535, description="Replay's HTTP port.")
    tutor_port: int = Field(default=7402, ge=0, le=65535, description="The tutor's HTTP port.")
    health_port: int | None = Field(
        default=None,
        ge=0,
        le=65535,
        description="Where an actor, grafter or learner serves probes and metrics.",
    )
    linger: bool = Field(
        default=False,
        description="An actor or learner that has finished idles until it is stopped, as Kubernetes needs.",
    )
    replay: str = Field(default="127.0.0.1:7400", description="Replay's gRPC address, for its clients.")
    tutor_url: str | None = Field(
        default="http://127.0.0.1:7402",
        pattern=r"^https?://",
        description="The tutor's address, for its clients.",
    )
    tls_ca: FilePath | None = Field(
        default=None, description="Call other services over TLS, and trust this PEM file."
    )
    table_name: str | None = Field(default=None, description="The table to use. With none, the task's id.")
    shard: str = Field(default="0", description="Tells apart the grafters that report to one tutor.")

    table: TableSettings = Field(default_factory=TableSettings)
    hindsight: HindsightSettings = Field(default_factory=HindsightSettings)
    actor: ActorSettings = Field(default_factory=ActorSettings)
    grafter: GrafterSettings = Field(default_factory=GrafterSettings)
    tutor: TutorSettings = Field(default_factory=TutorSettings)
    learner: LearnerSettings = Field(default_factory=LearnerSettings)

    @property
    def plain_token(self) -> str | None:
        return self.token.get_secret_value() if self.token else None

    @property
    def location(self) -> str:
        """The store, password included."""
        return self.store.get_secret_value() if self.store else "runs/server"

    def required_task(self) -> str:
        if self.task is None:
            raise InvalidInput("name a task, such as Hopper-v5: as the first argument, or in AUTOEG_TASK")
        return self.task

    def chosen_task(self) -> Task:
        return Task(id=self.required_task(), options=self.task_options)

    def chosen_table(self) -> str:
        return self.table_name or re.sub(r"[^A-Za-z0-9_.-]", "-", self.required_task())[-64:].lstrip("_.-")

    def table_settings(self) -> dict[str, Any]:
        """The table's settings, paced for the learner."""
        rows_per_step = self.learner.batch_size * self.learner.updates_per_step
        return {
            **self.table.model_dump(exclude_unset=True, exclude={"hindsight"}),
            "slack": self.table.slack or max(rows_per_step, self.learner.batch_size) * _SLACK_STEPS,
            "samples_per_insert": rows_per_step,
            "min_size": self.actor.warmup_steps,
        }
