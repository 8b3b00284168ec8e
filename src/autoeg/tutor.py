"""The tutor's client, and the messages of its REST API."""

import ssl
import time
from pathlib import Path
from typing import Annotated, Any, Self

import httpx
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from autoeg.errors import InvalidInput, Unavailable, from_code, invalid
from autoeg.limits import MAX_PAGE, MAX_WAIT_SECONDS, check_name
from autoeg.serving.tokens import authorization

# The square of a return must fit the tutor's float32.
MAX_RETURN = 1e15
Count = Annotated[int, Field(ge=0, lt=2**64)]
Share = Annotated[float, Field(ge=0, le=1)]
Epsilon = Annotated[float, Field(ge=0, le=1e6)]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Decision(Message):
    """What the tutor asks of a table's grafters."""

    epsilon: float = Field(description="A seam's error must be under this.")
    version: int = Field(description="Rises with every change; 0 for a table that the tutor has not met.")
    horizon: int = Field(description="Horizons ended.")
    purge: bool = Field(description="Whether a new horizon drops the table's grafts.")
    pinned: bool = Field(description="Whether a user set epsilon.")


class PastDecision(Decision):
    step: int = Field(description="Steps written to the table by then.")
    episodes: int = Field(description="Episodes that the horizon had counted.")
    mean_return: float | None = Field(description="Of the last horizon that had ended.")


class History(Message):
    decisions: list[PastDecision]
    next: int | None = Field(description="Pass as `after` for the next page; null on the last.")


class Pin(Message):
    model_config = ConfigDict(extra="forbid", strict=True)

    epsilon: Epsilon


class Outcome(Message):
    """One episode, and what grafting it gave."""

    episode_number: Count
    total_reward: float = Field(ge=-MAX_RETURN, le=MAX_RETURN)
    policy_version: Count
    epsilon: Epsilon
    horizon: Count
    synthetic_share: Share = Field(description="Grafted steps over all the table's steps, afterwards.")
    graft_yield: Share = Field(description="Grafts added, over theta.")


class Report(Message):
    """A grafter's newest outcomes, with its table's counters as they were after them."""

    source: str = Field(max_length=256, description="The replay shard. Each numbers its own episodes.")
    table_id: str = Field(max_length=256, description="Differs once the table is deleted and made again.")
    horizon: Count
    steps_written: Count
    rows_sampled: Count
    policy_version: Count
    outcomes: list[Outcome] = Field(max_length=MAX_PAGE)


def entity_tag(decision: Decision) -> str:
    # Epsilon is in it because a tutor that lost its store counts versions from 0 again.
    return f'"{decision.version}-{decision.epsilon!r}"'


class Tutor:
    """A connection to a tutor. Threads may share it."""

    def __init__(
        self, url: str, token: str | None = None, tls_ca: str | Path | None = None, timeout: float = 5.0
    ) -> None:
        if "://" not in url:
            url = f"{'https' if tls_ca else 'http'}://{url}"
        header = authorization(token)
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": header} if header else None,
                verify=ssl.create_default_context(cafile=tls_ca),
                trust_env=False,  # proxy variables would capture local traffic, and the token
            )
        except OSError as error:
            raise InvalidInput(f"tls_ca {tls_ca} is not a PEM certificate file: {error}") from None
        except httpx.InvalidURL as error:
            raise InvalidInput(f"the tutor's address is not a URL: {error}") from None
        self.url = str(self._http.base_url.copy_with(userinfo=b"")).rstrip("/")
        self._timeout = timeout
        self._last: dict[str, Decision] = {}
        self._quiet_until = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def epsilon(self, table: str) -> float:
        """The table's epsilon. While the tutor is down, the last one that it gave; if none, Unavailable."""
        if table in self._last and time.monotonic() < self._quiet_until:
            return self._last[table].epsilon
        try:
            return self.decision(table).epsilon
        except Unavailable:
            if table not in self._last:
                raise
            return self._last[table].epsilon

    def decision(self, table: str, wait: float = 0.0) -> Decision:
        """Waits up to `wait` seconds for another decision than the last that this client saw."""
        if not 0 <= wait <= MAX_WAIT_SECONDS:
            raise InvalidInput(f"wait is {wait}: give 0 to {MAX_WAIT_SECONDS:.0f} seconds")
        last = self._last.get(table)
        if last is None or not wait:
            return self._remember(table, self._call("GET", table, "/epsilon"))
        headers = {"If-None-Match": entity_tag(last)}
        response = self._call("GET", table, "/epsilon", wait, params={"wait": wait}, headers=headers)
        return last if response.status_code == 304 else self._remember(table, response)

    def history(self, table: str, after: int = 0) -> list[PastDecision]:
        """The stored decisions with a version over `after`, oldest first."""
        decisions = []
        while True:
            response = self._call("GET", table, "/epsilon/history", params={"after": after})
            page = History.model_validate_json(response.content)
            decisions += page.decisions
            if page.next is None:
                return decisions
            after = page.next

    def pin(self, table: str, epsilon: float) -> Decision:
        """Holds epsilon at a value until it is released. Horizons and purges go on."""
        try:
            body = Pin(epsilon=epsilon).model_dump()
        except ValidationError as error:
            raise invalid("pin", error) from None
        return self._remember(table, self._call("PUT", table, "/epsilon", json=body))

    def release(self, table: str) -> Decision:
        return self._remember(table, self._call("DELETE", table, "/epsilon"))

    def report(self, table: str, report: Report) -> Decision:
        """For grafters. An outcome that is sent twice counts once."""
        return self._remember(table, self._call("POST", table, "/outcomes", json=report.model_dump()))

    def forget(self, table: str) -> None:
        """Drops the table's agent and history. A pin stays until it is released."""
        self._call("DELETE", table, "")
        self._last.pop(table, None)

    def _remember(self, table: str, response: httpx.Response) -> Decision:
        try:
            self._last[table] = decision = Decision.model_validate_json(response.content)
        except ValidationError:
            raise Unavailable(f"{self.url} answers, but not as an AutoEG tutor does") from None
        return decision

    def _call(self, method: str, table: str, path: str, wait: float = 0.0, **options: Any) -> httpx.Response:
        path = f"/v1/tables/{check_name('the table name', table)}{path}"
        try:
            response = self._http.request(method, path, timeout=self._timeout + wait, **options)
        except httpx.TransportError as error:
            if isinstance(error, httpx.TimeoutException):
                # A hung tutor must not cost a training loop a whole timeout on every poll.
                self._quiet_until = time.monotonic() + 10 * self._timeout
            raise Unavailable(f"cannot reach the tutor at {self.url}: {error}") from None
        self._quiet_until = 0.0
        if not response.is_error:
            return response
        try:
            fault = response.json()["error"]
            code, message = fault["code"], fault["message"]
        except (ValueError, TypeError, KeyError):
            raise Unavailable(f"the tutor at {self.url} answered HTTP {response.status_code}") from None
        raise from_code(code, f"the tutor at {self.url}: {message}")
