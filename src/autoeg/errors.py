"""Every error that AutoEG raises, with the code and statuses that carry it over REST and gRPC."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from pydantic import ValidationError


class Error(Exception):
    """The base of all AutoEG errors."""

    code: ClassVar[str] = "internal"
    http_status: ClassVar[int] = 500
    grpc_status: ClassVar[str] = "INTERNAL"


class InvalidInput(Error, ValueError):
    """A value is wrong or past a limit. Nothing changed."""

    code, http_status, grpc_status = "invalid_input", 422, "INVALID_ARGUMENT"


class NotFound(Error, LookupError):
    """There is no such table, or it was deleted."""

    code, http_status, grpc_status = "not_found", 404, "NOT_FOUND"


class Conflict(Error):
    """The request disagrees with what is stored, or another process owns it."""

    code, http_status, grpc_status = "conflict", 409, "FAILED_PRECONDITION"


class Timeout(Error, TimeoutError):
    """A wait ran out. The message says who waits for what."""

    code, http_status, grpc_status = "timeout", 408, "DEADLINE_EXCEEDED"


class Unavailable(Error):
    """A service or its store cannot be reached. Trying again is safe."""

    code, http_status, grpc_status = "unavailable", 503, "UNAVAILABLE"


class Unauthorized(Error):
    """The token or password is missing or wrong."""

    code, http_status, grpc_status = "unauthorized", 401, "UNAUTHENTICATED"


class JournalFull(Error):
    """The journal's store has no room. The write was not stored."""

    code, http_status, grpc_status = "journal_full", 507, "RESOURCE_EXHAUSTED"


class JournalDamaged(Error):
    """A stored record is missing, fails its checksum, or comes from a newer release."""

    code, http_status, grpc_status = "journal_damaged", 500, "DATA_LOSS"


def from_code(code: str, message: str) -> Error:
    """The error that a server raised, rebuilt on the client's side."""
    return next((kind for kind in Error.__subclasses__() if kind.code == code), Error)(message)


def invalid(what: str, error: ValidationError, known: Iterable[str] = ()) -> InvalidInput:
    """One line for a failed validation. A misspelt key gets the nearest of `known` as a suggestion."""
    problems = []
    for problem in error.errors():
        where = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            near = difflib.get_close_matches(where, list(known), n=1)
            problems.append(f'"{where}" is unknown' + (f' (did you mean "{near[0]}"?)' if near else ""))
        elif where:
            problems.append(f"{where} is {problem['input']!r:.60}: {problem['msg'].lower()}")
        else:
            problems.append(problem["msg"].removeprefix("Value error, "))
    return InvalidInput(f"{what}: {'; '.join(problems)}")
