"""Fetches each new policy in the background, so that acting never waits for a download."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from autoeg.policy import Policy

if TYPE_CHECKING:
    from autoeg import Table

_POLL_SECONDS = 1.0


class PolicyFeed:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._newest: tuple[Policy, int] | None = None
        self._failure: Exception | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._follow, name="policy-feed", daemon=True).start()

    def newest(self) -> tuple[Policy, int] | None:
        """The policy and its version. Raises what stopped the feed, such as a policy for another task."""
        if self._failure is not None:
            raise self._failure
        return self._newest

    def close(self) -> None:
        self._closed.set()

    def _follow(self) -> None:
        version = 0
        try:
            while not self._closed.is_set():
                if published := self._table.policy(newer_than=version, wait=_POLL_SECONDS):
                    policy = Policy.from_bytes(published.data)
                    policy.check_fits(self._table.observation_space, self._table.action_space)
                    version = published.version
                    self._newest = policy, version
        except Exception as error:
            self._failure = error
