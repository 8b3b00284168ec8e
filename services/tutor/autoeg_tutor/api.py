"""The tutor's REST routes."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Response

from autoeg.limits import MAX_PAGE, MAX_WAIT_SECONDS, NAME_PATTERN
from autoeg.tutor import Decision, History, Pin, Report, entity_tag
from autoeg_tutor.tutors import Tutors

Name = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", description="The table's name.")]


class Changes:
    """Wakes long polls. They wait on the event loop, so any number of them hold no thread."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._event = asyncio.Event()
        self.closed = False

    async def wait(self) -> None:
        await self._event.wait()

    def announce(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def expect(self) -> None:
        self._loop = asyncio.get_running_loop()

    def close(self) -> None:
        """Answers every long poll now. For any thread."""
        self.closed = True
        if self._loop:
            self._loop.call_soon_threadsafe(self.announce)


def routes(tutors: Tutors, changes: Changes) -> APIRouter:
    router = APIRouter(prefix="/v1/tables", tags=["tutor"])

    def announced(decision: Decision) -> Decision:
        changes.announce()
        return decision

    @router.get("")
    async def list_tables() -> dict[str, Decision]:
        """Each table's current decision, by name."""
        return dict(tutors.decisions)

    @router.get("/{name}/epsilon", response_model=Decision, responses={304: {"description": "No change."}})
    async def read_epsilon(
        name: Name,
        wait: Annotated[
            float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for a change.")
        ] = 0,
        if_none_match: Annotated[str, Header(description="The ETag of the decision that you have.")] = "",
    ) -> Response:
        """The current decision. A table that the tutor has not met gets the opening one, as version 0."""
        known = {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}
        changes.expect()
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while entity_tag(tutors.decision(name)) in known and not changes.closed:
                    await changes.wait()
        decision = tutors.decision(name)
        headers = {"ETag": entity_tag(decision), "Cache-Control": "no-cache"}
        if known & {headers["ETag"], "*"}:
            return Response(status_code=304, headers=headers)
        return Response(decision.model_dump_json(), headers=headers, media_type="application/json")

    @router.put("/{name}/epsilon")
    async def pin_epsilon(name: Name, pin: Pin) -> Decision:
        """Hold epsilon at a value. Horizons and purges go on."""
        return announced(await asyncio.to_thread(tutors.pin, name, pin.epsilon))

    @router.delete("/{name}/epsilon")
    async def release_epsilon(name: Name) -> Decision:
        """Let the tutor choose again."""
        return announced(await asyncio.to_thread(tutors.release, name))

    @router.get("/{name}/epsilon/history")
    def read_history(
        name: Name,
        after: Annotated[int, Query(ge=0, description="Start after this version.")] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
    ) -> History:
        """The newest 10,000 decisions, oldest first."""
        return tutors.history(name, after, limit)

    @router.post("/{name}/outcomes")
    async def add_outcomes(name: Name, report: Report) -> Decision:
        """A grafter's outcomes. Each counts once, by source and episode number."""
        return announced(await asyncio.to_thread(tutors.report, name, report))

    @router.delete("/{name}", status_code=204)
    async def forget_table(name: Name) -> None:
        """Drop the table's agent and history, but not a pin. A grafter calls this for a deleted table."""
        await asyncio.to_thread(tutors.forget, name)
        changes.announce()

    return router
