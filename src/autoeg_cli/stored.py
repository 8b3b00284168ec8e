"""Read a JSON file that the command stored, and that may be damaged or from a later release."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from autoeg.errors import InvalidInput

Record = TypeVar("Record", bound=BaseModel)


def read_stored(model: type[Record], path: Path, if_damaged: str = "") -> Record:
    try:
        return model.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",):
            raise InvalidInput(f"{path} has format {fault['input']}, which needs a newer AutoEG") from None
        cause = " ".join(map(str, (*fault["loc"], fault["msg"])))
        raise InvalidInput(f"{path} is damaged: {cause}. {if_damaged}".rstrip()) from None
