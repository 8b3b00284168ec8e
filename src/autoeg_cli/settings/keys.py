"""Settings as flat dotted keys, such as `learner.batch_size`: the form in which sources are merged."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from autoeg_cli.settings.model import DERIVED, Settings

# TOML has no null.
NONE = "none"
# Any name may follow this: the task checks its own options.
TASK_OPTION = "task_options."


def _types(annotation: Any) -> set[Any]:
    """Every type that the annotation mentions."""
    return {get_origin(annotation) or annotation}.union(*map(_types, get_args(annotation)))


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        sections = [t for t in _types(field.annotation) if isinstance(t, type) and issubclass(t, BaseModel)]
        if prefix + name in DERIVED or f"{prefix}{name}." == TASK_OPTION:
            continue
        if sections:
            yield from _fields(sections[0], f"{prefix}{name}.")
        else:
            yield prefix + name, field


FIELDS = dict(_fields(Settings))


def is_known(key: str) -> bool:
    return key in FIELDS or (key.startswith(TASK_OPTION) and all(map(str.isidentifier, key.split("."))))


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in nested.items():
        if isinstance(value, Mapping) and prefix + name not in FIELDS:
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        section = nested
        for part in sections:
            section = section.setdefault(part, {})
        section[name] = value
    return nested


def values_of(settings: Settings) -> dict[str, Any]:
    return {key: value for key, value in flatten(settings.model_dump()).items() if is_known(key)}


def interpret(key: str, value: Any) -> Any:
    """The value that `value` spells for this setting. A setting that holds text keeps the text as it is."""
    if key not in FIELDS:
        return None if str(value).lower() == NONE else _parsed(value) if isinstance(value, str) else value
    kinds = _types(FIELDS[key].annotation)
    if isinstance(value, bool) and bool not in kinds:
        return str(value).lower()  # or pydantic would take true for the number 1
    if isinstance(value, str) and value.lower() == NONE and type(None) in kinds and key != "token":
        return None
    if Path in kinds and isinstance(value, str | Path):
        return in_home(value)
    if not isinstance(value, str):
        return value
    if kinds & {tuple, list} and not value.startswith("["):
        return [part.strip() for part in value.split(",") if part.strip()]
    if kinds & {str, SecretStr} and not kinds & {tuple, list}:
        return value
    return _parsed(value)


def in_home(path: str | Path) -> Path:
    """No shell expands the ~ in a file or in --out=~/run, which would make a folder named ~."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for ~no-such-user)


def _parsed(text: str) -> Any:
    # Left as text, "False" would reach a task as a true value.
    spelling = text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?)\.", r"\g<1>0.", text)
    try:
        return tomllib.loads(f"value = {spelling}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def closest(key: str) -> list[str]:
    """The settings that an unknown key most likely meant: the same name elsewhere, or a near spelling."""
    key = key.lower().replace("-", "_")
    if key in FIELDS:
        return [key]
    section, _, name = key.rpartition(".")
    names = {known: known.rpartition(".")[2] for known in FIELDS}
    return (
        [known for known in FIELDS if names[known] == name]
        or difflib.get_close_matches(key, FIELDS, n=1, cutoff=0.8 if section else 0.7)
        or [known for known in FIELDS if names[known] in difflib.get_close_matches(name, names.values(), n=1)]
    )
