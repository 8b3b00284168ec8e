"""Writing steps."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np

from autoeg.client.outbox import TERMINATED, TRUNCATED, Outbox, OutgoingEpisode
from autoeg.client.sender import Sender
from autoeg.client.session import WAIT_SLICE, Session, deadline_after
from autoeg.errors import Error, InvalidInput, Timeout
from autoeg.fields import Field
from autoeg.limits import MAX_LANES, MIB
from autoeg.options import TableSettings
from autoeg.schema import Encoded, Schema
from autoeg.v1 import replay_pb2 as pb

MESSAGE_BYTES = 4 * MIB
MESSAGE_STEPS = 16_384
_CLOSING_PATIENCE_SECONDS = 1.0
PRIORITY = Field("priority", (), np.dtype(np.float32), (), (np.asarray(0.0), np.asarray(np.inf)))
_HIGHEST_PRIORITY = np.float32(np.nan).tobytes()
_FLOATS = (float, np.float64, np.float32)
_FLAG = Field("terminated or truncated", (), np.dtype(bool), ())


def _message_steps(schema: Schema, settings: TableSettings) -> int:
    # A step that opens a chunk brings two observations.
    worst_step = schema.step_bytes + schema.observation.nbytes
    # Images mostly shrink to a quarter or less. Those that do not still fit in a request.
    most = 2 * MESSAGE_BYTES * (4 if any(field.is_image for field in schema.fields) else 1)
    fitting = min(most, settings.capacity_bytes or most) // worst_step
    return max(1, min(MESSAGE_STEPS, settings.capacity, fitting))


def _ending(terminated: Any, truncated: Any) -> int:
    return TERMINATED * _flag(terminated) + TRUNCATED * _flag(truncated)


def _flag(value: Any) -> bool:
    return bool(value if type(value) in (bool, np.bool_) else _FLAG.convert(value))


class Writer:
    """Checks and copies each step at once, and sends them in the background. Use it from one thread.

    A call that raises took nothing, so it can be made again.
    """

    def __init__(
        self,
        session: Session,
        table: pb.TableRef,
        schema: Schema,
        settings: TableSettings,
        paced: bool,
        timeout: float | None,
        flush_seconds: float,
    ) -> None:
        self.table_id = table.id
        self._session, self._schema, self._timeout = session, schema, timeout
        self._what = f'table "{table.name}"'
        self._prioritized = settings.sampler == "prioritized"
        pack_reward = struct.Struct(schema.reward.dtype.char).pack
        # One attribute, since Python is slow to call a function that an instance holds.
        self._encoders = schema.observation.encoder(), pack_reward, schema.action.encoder()
        self._encode_extras = schema.extras.encoder()
        self._has_extras = bool(schema.extras.fields)
        self._message_steps = _message_steps(schema, settings)
        self._lanes: dict[int, OutgoingEpisode] = {}
        self._taken = 0
        self._next_pause = 0
        self._outbox = Outbox(schema, self._prioritized)
        window = settings.window if paced else 0
        self._sender = Sender(session, table, self._outbox, self._message_steps, window, paced)
        self._sender.flush_seconds = flush_seconds
        session.writers.add(self)

    @property
    def acknowledged(self) -> int:
        """How many of this writer's steps are in the journal."""
        return self._sender.acknowledged

    @property
    def durable(self) -> bool:
        """Whether the last acknowledged steps were synced to disk."""
        return self._sender.durable

    @property
    def stuck(self) -> bool:
        """Whether replay is down or full, or holds this writer back."""
        return self._sender.obstacle is not None

    @property
    def failed(self) -> bool:
        """Whether it is closed, or was refused for good. It then sends nothing more."""
        return self._sender.failure is not None

    def reset(self, observation: Any, policy_version: int | None = None, *, lane: int = 0) -> None:
        """Starts an episode. Each lane has one open episode; one left unfinished is kept, as truncated."""
        try:
            self._lanes[lane] = _start(lane, self._encoders[0](observation), policy_version)
        except InvalidInput as error:
            raise InvalidInput(f"{self._what}: {error}") from None

    def step(
        self,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: Any = False,
        truncated: Any = False,
        *,
        extras: Mapping[str, Any] | None = None,
        priority: float | None = None,
        lane: int = 0,
        wait: bool = True,
    ) -> None:
        """Adds a step. It waits while the buffer is full, unless `wait` is false: see make_room()."""
        try:
            episode = self._lanes.get(lane)
            if episode is None:
                raise InvalidInput("no episode is open: call reset() first, and again after each ending")
            ending = 0 if terminated is False and truncated is False else _ending(terminated, truncated)
            encode_observation, pack_reward, encode_action = self._encoders
            block = (
                1,
                ending,
                _HIGHEST_PRIORITY if priority is None else self._priorities(priority, ()).tobytes(),
                encode_observation(next_observation),
                pack_reward(reward)
                if type(reward) in _FLOATS and -1e38 < reward < 1e38
                else self._schema.reward.convert(reward).tobytes(),
                encode_action(action),
                self._encode_extras({} if extras is None else extras)
                if extras is not None or self._has_extras
                else (),
            )
        except InvalidInput as error:
            raise InvalidInput(f"{self._what}: {error}") from None
        if self._taken >= self._next_pause and wait:
            self.make_room()
        episode.cells.extend(block)
        if not episode.queued:
            episode.queued = True
            self._outbox.episodes.append(episode)
        self._taken += 1
        if ending:
            del self._lanes[lane]

    def add_episode(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        terminated: bool = False,
        *,
        truncated: bool | None = None,
        extras: Mapping[str, Any] | None = None,
        priorities: Any = None,
        policy_version: int | None = None,
    ) -> None:
        """Adds a whole episode: one more observation than actions. Unless terminated, it is truncated."""
        schema = self._schema
        try:
            is_sequence = hasattr(rewards, "__len__") and getattr(rewards, "ndim", None) != 0
            length = len(rewards) if is_sequence else 0
            if not length:
                raise InvalidInput("an episode needs a sequence of one or more rewards")
            seen = schema.observation.convert(observations, length + 1)
            paid = schema.reward.convert(rewards, (length,))
            taken = schema.action.convert(actions, length)
            extra = schema.extras.convert({} if extras is None else extras, length)
            given = None if priorities is None else self._priorities(priorities, (length,))
            ending = _ending(terminated, not _flag(terminated) if truncated is None else truncated)
            if not ending:
                raise InvalidInput("a whole episode ends: it is terminated, truncated or both")
            episode = _start(0, schema.observation.encode_rows(seen, slice(1)), policy_version)
        except InvalidInput as error:
            raise InvalidInput(f"{self._what}: {error}") from None
        episode.lane = MAX_LANES - 1  # Its own, so that it does not end an episode that step() has open.
        self.make_room()
        for start in range(0, length, self._message_steps):
            rows = slice(start, min(start + self._message_steps, length))
            count = rows.stop - start
            episode.cells.extend(
                (
                    count,
                    ending if rows.stop == length else 0,
                    _HIGHEST_PRIORITY * count if given is None else given[rows].tobytes(),
                    schema.observation.encode_rows(seen, slice(rows.start + 1, rows.stop + 1)),
                    paid[rows].tobytes(),
                    schema.action.encode_rows(taken, rows),
                    schema.extras.encode_rows(extra, rows),
                )
            )
        episode.queued = True
        self._outbox.episodes.append(episode)
        self._taken += length

    def _priorities(self, priorities: Any, rows: tuple[int, ...]) -> Any:
        if not self._prioritized:
            raise InvalidInput('a priority needs a table with sampler="prioritized"')
        return PRIORITY.convert(priorities, rows)

    def make_room(self) -> None:
        """Waits until the buffer has room. Call it before steps that must not wait, such as a vector's."""
        sender = self._sender
        if self._taken < self._next_pause:
            return
        sender.wait_until(
            lambda: self._taken - sender.acknowledged < sender.window and not sender.failure,
            deadline_after(self._timeout),
        )
        if self._taken - sender.acknowledged >= self._message_steps:
            sender.give_way()
        # Pause again halfway, so that one half is sent while the other fills.
        self._next_pause = min(sender.acknowledged + sender.window, self._taken + (sender.window + 1) // 2)

    def flush(self) -> None:
        """Waits until every step so far is in the journal and can be sampled."""
        self._flush_by(deadline_after(self._timeout))

    def _flush_by(self, deadline: float) -> None:
        sender, taken = self._sender, self._taken
        if sender.acknowledged < taken:
            sender.wait_until(lambda: sender.acknowledged >= taken, deadline)

    def flush_unless_held(self, deadline: float, unless_down: bool) -> None:
        """For a reader of the same client, which may be just what a held-back writer waits for."""
        sender, taken = self._sender, self._taken
        excuse = Error if unless_down else Timeout
        if sender.acknowledged < taken:
            with suppress(Error):  # The writer's own calls report it.
                sender.wait_until(
                    lambda: sender.acknowledged >= taken or isinstance(sender.obstacle, excuse),
                    max(deadline, deadline_after(self._timeout)),
                )

    def close(self) -> None:
        """Flushes, and lets go. If the flush times out, the writer stays open and keeps its steps."""
        # Its readers may have stopped with it, and then the limiter would make these steps wait in vain.
        self._sender.hurry_at = deadline_after(_CLOSING_PATIENCE_SECONDS)
        try:
            # The timeout starts once the first hurried message can have left.
            self._flush_by(deadline_after(self._timeout) + _CLOSING_PATIENCE_SECONDS + WAIT_SLICE)
        except Error:
            if self._sender.failure:
                self._session.writers.discard(self)
            raise
        self._session.writers.discard(self)
        self._sender.stop()
        self._next_pause = 0
        self._lanes.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _start(lane: int, observation: Encoded, policy_version: int | None) -> OutgoingEpisode:
    if not isinstance(lane, int | np.integer) or not 0 <= lane < MAX_LANES - 1:
        raise InvalidInput(f"lane is {lane!r}: use a whole number below {MAX_LANES - 1:,}")
    if policy_version is not None and not (
        isinstance(policy_version, int | np.integer) and 0 <= policy_version < 2**63
    ):
        raise InvalidInput(f"policy_version is {policy_version!r}: use a whole number, 0 or more")
    return OutgoingEpisode(int(lane), observation, policy_version)
