"""The files that a learner keeps in its folder, for itself and for whoever watches it."""

import csv
import io
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from autoeg.errors import InvalidInput
from autoeg.files import replace_file

CHECKPOINT = "checkpoint.safetensors"
POLICY = "policy.safetensors"
PROGRESS = "progress.json"
EVALUATIONS = "evaluations.csv"


class Progress(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = 1
    step: int
    updates: int
    updates_per_second: float
    critic_loss: float | None
    service_share: float  # Of the learner's wall time since its first update.
    epsilon: float | None
    finished: bool
    table_id: str | None = None


class Evaluation(BaseModel):
    model_config = ConfigDict(frozen=True)

    step: int
    updates: int
    episodes: int
    mean_return: float
    std_return: float
    mean_length: float
    success_rate: float | None = None
    shaped_return: float | None = None


def read_progress(folder: Path) -> Progress | None:
    path = folder / PROGRESS
    try:
        return Progress.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None  # It is not synced, so a power cut can empty it. The next report replaces it.


def write_progress(folder: Path, progress: Progress) -> None:
    replace_file(folder / PROGRESS, progress.model_dump_json(indent=2).encode(), sync=False)


def read_evaluations(folder: Path) -> list[Evaluation]:
    path = folder / EVALUATIONS
    try:
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        return [
            Evaluation.model_validate({key: value for key, value in row.items() if value}) for row in rows
        ]
    except FileNotFoundError:
        return []
    except (ValueError, csv.Error):
        columns = ",".join(Evaluation.model_fields)
        raise InvalidInput(
            f"{path} is not a comma-separated table of {columns}. Move it away to go on."
        ) from None


def add_evaluation(folder: Path, evaluation: Evaluation) -> None:
    """Replaces one made at the same step."""
    kept = [old for old in read_evaluations(folder) if old.step != evaluation.step]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(Evaluation.model_fields), lineterminator="\n")
    writer.writeheader()
    writer.writerows(row.model_dump() for row in [*kept, evaluation])
    replace_file(folder / EVALUATIONS, text.getvalue().encode())
