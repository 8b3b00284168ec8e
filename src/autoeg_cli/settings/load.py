"""Merge the sources into one Settings: flags over variables, over the file, over the recipe."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoeg.errors import InvalidInput
from autoeg_cli.flags import Flags
from autoeg_cli.settings.keys import in_home, nest
from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.recipes import RECIPES
from autoeg_cli.settings.sources import Source, from_assignments, from_file, from_values, from_variables

_SECRETS = ("token", "store")


def gather(flags: Flags, environ: Mapping[str, str] = os.environ) -> Source:
    """All that the user set."""
    plain = dict(flags)
    file = plain.pop("config", None) or environ.get("AUTOEG_CONFIG")
    assignments = plain.pop("set", ())
    return {
        **(from_file(in_home(file)) if file else {}),
        **from_variables(environ),
        **from_assignments(assignments),
        **from_values(plain, "the command line"),
    }


def resolve(given: Source) -> Settings:
    """Fill in the rest from the recipe and the defaults."""
    recipe = given["recipe"].value if "recipe" in given else "default"
    if not isinstance(recipe, str) or recipe not in RECIPES:
        raise InvalidInput(
            f"{given['recipe'].origin}: unknown recipe {recipe!r}. Use one of {', '.join(RECIPES)}."
        )
    merged = from_values(RECIPES[recipe], f"recipe {recipe}") | given
    try:
        return Settings.model_validate(nest({key: each.value for key, each in merged.items()}))
    except ValidationError as error:
        raise InvalidInput(_describe(error.errors()[0], merged)) from None


def load_settings(flags: Flags) -> Settings:
    return resolve(gather(flags))


def _describe(fault: Mapping[str, Any], merged: Source) -> str:
    reason = fault["msg"].removeprefix("Value error, ")
    reason = reason[0].lower() + reason[1:]
    place = ".".join(map(str, fault["loc"]))
    for key, given in merged.items():
        if f"{place}.".startswith(f"{key}."):
            shown = str(given.value) if isinstance(given.value, Path) else given.value
            return f"{given.origin}: {key}{'' if key in _SECRETS else f' = {shown!r}'}: {reason}"
    return f"{place}: {reason}" if place else str(reason)
