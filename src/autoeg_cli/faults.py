"""Tell a fault that the user can fix, which gets one line, from a bug, which keeps its traceback."""

from importlib.util import find_spec

from autoeg.errors import Error, InvalidInput


def explain(error: Exception) -> str | None:
    """One line for the user, or None for a bug."""
    if isinstance(error, Error):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return None


def require_train_extra(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InvalidInput(f'this command needs {module}. Run: pip install "autoeg[train]"')
