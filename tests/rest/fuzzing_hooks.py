"""Loaded by the Schemathesis command, to steer its requests."""

import schemathesis

CAPACITY = 1000
TABLES = ("walker", "goals", "queue")


@schemathesis.hook
def before_call(ctx, case, kwargs):
    path = case.path_parameters or {}
    # A random name or id would only ever meet a 404, so valid cases go to what exists, and leave it there.
    if case.method == "DELETE" and path.get("name") in TABLES:
        path["name"] = "other"
    elif case.method != "DELETE" and "name" in path and case.meta.generation.mode.is_positive:
        path["name"] = TABLES[len(str(path["name"])) % len(TABLES)]
        if isinstance(path.get("id"), int):
            path["id"] = 1 + path["id"] % 3
    # A billion steps are a valid request, but more than a test should reserve.
    if case.path == "/v1/tables" and isinstance(case.body, dict):
        settings = case.body.setdefault("settings", {})
        if isinstance(settings, dict) and isinstance(settings.setdefault("capacity", CAPACITY), int | float):
            settings["capacity"] = min(settings["capacity"], CAPACITY)
