"""Rewrite the reference tables of docs/settings.md from the settings model: `make docs`."""

import json
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from autoeg_cli.settings.keys import FIELDS, NONE, flatten, values_of
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.recipes import GOAL_TASK, RECIPES

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
MARKER = "<!-- `make docs` writes everything below from the settings model. -->\n"


def current_page() -> str:
    defaults = values_of(Settings())
    lines = ["", "## What each recipe changes", "", "An empty cell is as in `default`.", ""]
    lines += _recipe_table(defaults)
    for section, keys in groupby(FIELDS, key=lambda key: key.rpartition(".")[0]):
        lines += ["", f"## `[{section}]`" if section else "## Top level", ""]
        lines += _table(
            ["Setting", "Default", "Meaning"],
            [[f"`{key.rpartition('.')[2]}`", _shown(defaults.get(key)), _meaning(key)] for key in keys],
        )
    return PAGE.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n"


def _recipe_table(defaults: dict[str, Any]) -> list[str]:
    others = {f"`{name}`": flatten(recipe) for name, recipe in RECIPES.items() if name != "default"}
    columns = {"`default`": defaults, "`default`, on a goal task": flatten(GOAL_TASK), **others}
    changes = list(columns.values())
    rows = [
        [f"`{key}`", *(_shown(change[key]) if key in change else "" for change in changes)]
        for key in FIELDS
        if any(key in change for change in changes[1:])
    ]
    return _table(["Setting", *columns], rows)


def _meaning(key: str) -> str:
    field = FIELDS[key]
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    return f"{field.description}" + (f" One of {', '.join(map(_shown, choices))}." if choices else "")


def _shown(value: Any) -> str:
    return NONE if value is None else f"`{json.dumps(value)}`"


def _table(headings: list[str], rows: list[list[str]]) -> list[str]:
    cells = [headings, ["---"] * len(headings), *rows]
    return ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
