"""Reads deploy/Dockerfile."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[3]


def instructions(target):
    """The (keyword, text) pairs that make a stage, after those of the stages that it is built on."""
    stages, current = {}, []
    for line in (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", " ").splitlines():
        keyword, _, text = line.partition(" ")
        if keyword == "FROM":
            parent, name = re.fullmatch(r"(\S+) AS (\S+)", text).groups()
            current = stages[name] = list(stages.get(parent, []))
        elif keyword.isupper():
            current.append((keyword, text))
    return stages[target]


def assignments(text):
    return dict(pair.split("=", 1) for pair in shlex.split(text))


@dataclass
class Image:
    entrypoint: list = field(default_factory=list)
    variables: dict = field(default_factory=dict)
    workdir: str = "/"
    user: str = "0"


def image(target):
    """How a container of this target starts. PATH is left out: it names the image's own folders."""
    found = Image()
    for keyword, text in instructions(target):
        if keyword == "ENV":
            found.variables |= assignments(text)
        elif keyword == "ENTRYPOINT":
            found.entrypoint = json.loads(text)
        elif keyword in ("WORKDIR", "USER"):
            setattr(found, keyword.lower(), text)
    del found.variables["PATH"]
    return found
