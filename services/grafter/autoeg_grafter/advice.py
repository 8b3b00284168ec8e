"""The grafter's line to the tutor. Grafting never waits on a tutor that is down."""

import logging
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from autoeg.errors import Error, Unauthorized
from autoeg.tutor import Decision, Report

logger = logging.getLogger(__name__)
Answer = TypeVar("Answer")


class Tutoring(Protocol):
    """`autoeg.Tutor`, or the tutor's core in the same process."""

    def decision(self, table: str) -> Decision: ...
    def report(self, table: str, report: Report) -> Decision: ...
    def forget(self, table: str) -> None: ...


class Advice:
    def __init__(self, tutor: Tutoring | None) -> None:
        self._tutor = tutor
        self._retry_at: float | None = None

    @property
    def has_tutor(self) -> bool:
        return self._tutor is not None

    @property
    def answering(self) -> bool:
        return self.has_tutor and self._retry_at is None

    def ask(self, question: Callable[[Tutoring], Answer]) -> Answer | None:
        """The tutor's answer, or None if there is no tutor or it is down."""
        started = time.monotonic()
        if self._tutor is None or (self._retry_at is not None and started < self._retry_at):
            return None
        try:
            answer = question(self._tutor)
        except Unauthorized:
            raise
        except Error as error:
            if self._retry_at is None:
                logger.warning("grafting goes on with the last epsilon: %s", error)
            # Failed calls take a tenth of the time at most, even if each runs into its timeout.
            self._retry_at = started + 10 * (time.monotonic() - started)
            return None
        if self._retry_at is not None:
            logger.info("the tutor answers again")
            self._retry_at = None
        return answer
