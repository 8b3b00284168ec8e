"""Gymnasium wrappers that write every transition to a table."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, overload

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from autoeg.client.table import Table
from autoeg.errors import InvalidInput
from autoeg.schema import rows_of

Env = gymnasium.Env[Any, Any]


def _pick(space: Any, info: Any, row: int | None) -> Any:
    """What `space` names in an info dict, or in one environment's row of a vector's."""
    if not isinstance(space, gymnasium.spaces.Dict) or not isinstance(info, dict):
        return info if row is None else rows_of(info, row)
    return {
        key: _pick(child, info[key], row)
        for key, child in space.spaces.items()
        # "_key" marks the environments that gave "key".
        if key in info and (row is None or f"_{key}" not in info or info[f"_{key}"][row])
    }


def _spare(action: Any) -> Any:
    """Some tasks rescale the array that they are given, in place."""
    if hasattr(action, "clone"):  # deepcopy refuses a tensor that is part of a graph.
        return action.clone()
    return action.copy() if isinstance(action, np.ndarray) else deepcopy(action)


class _Tape:
    """One writer with a lane per environment. A refused step is left out, and its episode is cut there."""

    def __init__(self, table: Table) -> None:
        self.writer = table.writer()
        self._extras = table.schema.extras.space if table.schema.extras.fields else None
        self._open: set[int] = set()
        self._refusal: InvalidInput | None = None

    def reset(self, lane: int, observation: Any) -> None:
        self._open.discard(lane)
        try:
            self.writer.reset(observation, lane=lane)
            self._open.add(lane)
        except InvalidInput as error:
            self._refusal = self._refusal or error

    def step(
        self, lane: int, action: Any, outcome: tuple[Any, ...], info: Any, row: int | None = None
    ) -> None:
        observation, reward, terminated, truncated = outcome
        ended = terminated or truncated
        if lane in self._open:
            extras = None if self._extras is None else _pick(self._extras, info, row)
            try:
                self.writer.step(
                    action, reward, observation, terminated, truncated, extras=extras, lane=lane, wait=False
                )
                if not ended:
                    return
            except InvalidInput as error:
                self._refusal = self._refusal or error
        self._open.discard(lane)
        if not ended:
            self.reset(lane, observation)

    def report(self) -> None:
        refusal, self._refusal = self._refusal, None
        if refusal:
            raise refusal


class _RecordOne(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, table: Table) -> None:
        super().__init__(env)
        self._tape = _Tape(table)
        self.writer = self._tape.writer

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tape.reset(0, observation)
        self._tape.report()
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self.writer.make_room()
        observation, reward, terminated, truncated, info = self.env.step(_spare(action))
        self._tape.step(0, action, (observation, reward, terminated, truncated), info)
        self._tape.report()
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self.writer.close()
        finally:
            super().close()


class _RecordMany(VectorWrapper):
    def __init__(self, env: VectorEnv, table: Table) -> None:
        super().__init__(env)
        self._tape = _Tape(table)
        self.writer = self._tape.writer
        # Vector environments of one task share a metadata dict, so a later one may have overwritten it.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get(
            "autoreset_mode", "NextStep"
        )
        self._mode = AutoresetMode(mode)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask")  # The environment pops it.
        observations, infos = self.env.reset(seed=seed, options=options)
        lanes: Iterable[int] = range(self.num_envs) if mask is None else np.flatnonzero(mask).tolist()
        for lane in lanes:
            self._tape.reset(lane, rows_of(observations, lane))
            self._ended[lane] = False
        self._tape.report()
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        self.writer.make_room()
        result = observations, rewards, terminations, truncations, infos = self.env.step(_spare(actions))
        chosen = gymnasium.vector.utils.iterate(self.action_space, actions)
        outcomes = zip(chosen, rewards.tolist(), terminations.tolist(), truncations.tolist(), strict=True)
        for lane, (action, *outcome) in enumerate(outcomes):
            observation, ended = rows_of(observations, lane), any(outcome[1:])
            if self._ended[lane] and self._mode == AutoresetMode.NEXT_STEP:
                self._tape.reset(lane, observation)
            elif ended and self._mode == AutoresetMode.SAME_STEP:
                self._tape.step(
                    lane, action, (infos["final_obs"][lane], *outcome), infos.get("final_info", {}), lane
                )
                self._tape.reset(lane, observation)
            else:
                self._tape.step(lane, action, (observation, *outcome), infos, lane)
            self._ended[lane] = ended
        self._tape.report()
        return result

    def close(self, **kwargs: Any) -> None:
        try:
            self.writer.close()
        finally:
            super().close(**kwargs)


@overload
def Record(env: VectorEnv, table: Table) -> _RecordMany: ...
@overload
def Record(env: Env, table: Table) -> _RecordOne: ...
def Record(env: Env | VectorEnv, table: Table) -> _RecordOne | _RecordMany:
    """Wraps a single or vector environment. The table's extras are read by name from each step's `info`."""
    if not isinstance(env, gymnasium.Env | VectorEnv):
        raise InvalidInput(f"Record takes a Gymnasium Env or VectorEnv, not {type(env).__name__}")
    return _RecordMany(env, table) if isinstance(env, VectorEnv) else _RecordOne(env, table)
