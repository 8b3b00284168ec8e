"""Read settings from flags, variables and files, and remember where each came from, for error messages."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoeg.errors import InvalidInput
from autoeg_cli.settings.keys import closest, flatten, interpret, is_known
from autoeg_cli.settings.model import DERIVED

PREFIX = "AUTOEG_"
_MAX_FILE_BYTES = 2**20
# What a run did that was saved before these settings existed.
IF_NOT_SAVED = {"learner.averaged_policy": False, "learner.prefer_new": 0}
# Kubernetes sets these in every pod for a Service named autoeg or autoeg-something.
_SERVICE_LINK = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT.*|PORT_\d+_TCP.*)=.*|.*_PORT=tcp://.*")


@dataclass(frozen=True)
class Given:
    value: Any
    origin: str


Source = dict[str, Given]


def from_values(values: Mapping[str, Any], origin: str) -> Source:
    return {key: _given(key, value, origin) for key, value in flatten(values).items()}


def from_assignments(assignments: Iterable[str]) -> Source:
    source = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InvalidInput("--set takes KEY=VALUE, such as --set learner.batch_size=128")
        source[key] = _given(key, value, "--set")
    return source


def from_variables(environ: Mapping[str, str]) -> Source:
    """An empty variable counts as unset, which is how Compose passes one that has no value."""
    source = {}
    for name, value in environ.items():
        if name.startswith(PREFIX) and value and not _SERVICE_LINK.fullmatch(f"{name}={value}"):
            key = name.removeprefix(PREFIX).lower().replace("__", ".")
            if key != "config":
                source[key] = _given(key, value, name, spell=variable_for)
    return source


def variable_for(key: str) -> str:
    return PREFIX + key.upper().replace(".", "__")


def read_toml(path: Path) -> tuple[dict[str, Any], str]:
    """The file's values and its text."""
    text = _read_text(path)
    try:
        return tomllib.loads(text), text
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}. {_advice(text, str(error))}") from None


def from_file(path: Path) -> Source:
    values, text = read_toml(path)
    lines = _lines_of_keys(text)
    is_a_runs = path.name == "config.toml" and path.with_name("run.json").exists()
    return from_values(IF_NOT_SAVED if is_a_runs else {}, str(path)) | {
        key: _given(key, value, f"{path}, line {lines[key]}" if key in lines else str(path))
        for key, value in flatten(values).items()
    }


def _advice(text: str, error: str) -> str:
    """Editors and web pages swap in quotes and spaces that look right. The line itself may hold a secret."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        culprit = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not culprit.isascii():
            return f"That is a {unicodedata.name(culprit, 'special character').lower()}: type a plain one."
        if culprit == ":" and "=" in text.split("\n")[int(place[1]) - 1]:
            return 'A name with a colon needs quotes: "arm:Arm-v0"'
    return 'A setting looks like: recipe = "td3"'


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise InvalidInput(f"{path} is over 1 MiB, too large for a settings file")
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _lines_of_keys(text: str) -> dict[str, int]:
    """tomllib keeps no positions."""
    lines: dict[str, int] = {}
    section = ""
    for number, line in enumerate(text.split("\n"), start=1):
        if header := re.match(r"\s*\[\s*([\w.-]+)\s*]", line):
            section = f"{header[1]}."
        elif assignment := re.match(r"\s*([\w.-]+)\s*=", line):
            lines.setdefault(section + assignment[1], number)
    return lines


def _given(key: str, value: Any, origin: str, spell: Callable[[str], str] = str) -> Given:
    if is_known(key):
        return Given(interpret(key, value), origin)
    for derived, cause in DERIVED.items():
        if f"{key}.".startswith(f"{derived}."):
            raise InvalidInput(f"{origin}: {derived} follows from {spell(cause)}; set that instead")
    guesses = " or ".join(map(spell, closest(key)))
    advice = f"Did you mean {guesses}?" if guesses else "docs/settings.md lists them all."
    raise InvalidInput(f"{origin}: unknown setting {key!r}. {advice}")
