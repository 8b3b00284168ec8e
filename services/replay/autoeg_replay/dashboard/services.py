"""Each service's state, as replay can tell it."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from autoeg.errors import Error
from autoeg.stats import Stats
from autoeg.tutor import Tutor
from autoeg_replay.dashboard.callers import Caller, Role
from autoeg_replay.dashboard.history import Point

STALLED_SECONDS = 15.0


class Service(BaseModel):
    name: str
    state: Literal["working", "waiting", "idle", "absent", "failing"]
    detail: str


def replay_state(problem: str | None, journal_full: bool, durable: bool) -> Service:
    if problem or journal_full:
        return Service(name="Replay", state="failing", detail=problem or "The journal's store is full")
    detail = "Syncs each write to disk" if durable else "Does not sync each write"
    return Service(name="Replay", state="working", detail=detail)


def callers_state(name: str, role: Role, callers: Sequence[Caller]) -> Service:
    own = [caller for caller in callers if caller.role == role]
    states, doing = Counter(caller.state for caller in own), "writing" if role == "writer" else "sampling"
    if not own:
        return Service(name=name, state="absent", detail=f"Nobody is {doing}")
    if states["idle"] == len(own):
        return Service(name=name, state="idle", detail=f"Stopped {doing}")
    words = {doing: states["active"], "waiting": states["waiting"], "failing": states["failing"]}
    return Service(
        name=name,
        state="failing" if states["failing"] else "working" if states["active"] else "waiting",
        detail=", ".join(f"{count:,} {word}" for word, count in words.items() if count),
    )


def grafter_state(recent: Sequence[Point]) -> Service:
    """`recent` ends with the present."""
    now = recent[-1]
    if now.grafter_lag is None:
        return Service(name="Grafter", state="absent", detail="Grafting is off")
    if not now.graft_cursor:
        return Service(name="Grafter", state="absent", detail="Nothing grafted yet")
    same = [point for point in recent if point.graft_cursor == now.graft_cursor]
    if not now.grafter_lag:
        moved = len(same) < len(recent) and now.time - same[0].time < STALLED_SECONDS
        return Service(name="Grafter", state="working" if moved else "idle", detail="Caught up")
    behind = f"{now.grafter_lag:,} episode{'s' * (now.grafter_lag != 1)} behind"
    if any(point.grafter_lag and now.time - point.time >= STALLED_SECONDS for point in same):
        return Service(name="Grafter", state="failing", detail=f"Stalled, {behind}")
    return Service(name="Grafter", state="working", detail=behind)


def tutor_state(tutor: Tutor | None, stats: Stats) -> Service:
    if not stats.grafting:
        return Service(name="Tutor", state="absent", detail="Grafting is off")
    if tutor is None:
        return Service(name="Tutor", state="absent", detail="Replay was given no tutor URL")
    try:
        decision = tutor.decision(stats.name)
    except Error as error:
        return Service(name="Tutor", state="failing", detail=str(error))
    if decision.pinned:
        return Service(name="Tutor", state="idle", detail=f"Epsilon is pinned at {decision.epsilon:.3g}")
    return Service(name="Tutor", state="working", detail=f"Horizon {decision.horizon + 1:,}")
