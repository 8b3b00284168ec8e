"""Writing a file whole or not at all."""

import os
from pathlib import Path

from autoeg.errors import Error


def replace_file(path: Path, data: bytes, sync: bool = True) -> None:
    """A reader, or a crash, finds the old file or the new one, and never a part."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error
