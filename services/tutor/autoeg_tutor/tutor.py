"""One table's tutor: lines 17 to 26 of the paper's Algorithm 2. No clock, socket or store."""

import math
from collections import deque
from typing import Literal

import numpy as np
from pydantic import BaseModel

from autoeg.tutor import Decision, Outcome, PastDecision, Report
from autoeg_tutor.agent import Agent, State, Transition
from autoeg_tutor.horizon import Baseline, Horizon
from autoeg_tutor.settings import TutorSettings

HISTORY = 10_000


class Progress(BaseModel):
    """All of a tutor's state but its agent and its history."""

    format: Literal[1] = 1
    horizon: Horizon = Horizon()
    baseline: Baseline = Baseline()
    state: State = (0.0, 0.0)
    noise: float = 0.0
    mean_return: float | None = None
    pin: float | None = None


class TableTutor:
    def __init__(self, settings: TutorSettings, seed: int = 0) -> None:
        self.settings, self._seed = settings, seed
        self.progress = Progress()
        self.agent = Agent(settings, seed)
        self.history: deque[PastDecision] = deque(maxlen=HISTORY)
        self.unsaved: list[Transition] = []

    def observe(self, report: Report) -> None:
        horizon = self.progress.horizon
        if report.horizon > horizon.number:
            # The table is ahead of a tutor that lost its store, and would refuse an older horizon.
            self._begin_horizon(report.horizon)
        for outcome in horizon.count(report):
            self._step(outcome)

    def decide(self) -> Decision:
        """The decision that the state calls for. If it is news, it joins the history."""
        progress, last = self.progress, self.history[-1] if self.history else None
        decision = Decision(
            epsilon=self._epsilon(),
            version=last.version if last else 0,
            horizon=progress.horizon.number,
            purge=self.settings.purge,
            pinned=progress.pin is not None,
        )
        if last and all(getattr(last, name) == value for name, value in decision):
            return decision
        decision = decision.model_copy(update={"version": decision.version + 1})
        step, episodes = progress.horizon.steps_written, progress.horizon.episodes
        self.history.append(
            PastDecision(**dict(decision), step=step, episodes=episodes, mean_return=progress.mean_return)
        )
        return decision

    def _epsilon(self) -> float:
        settings, progress = self.settings, self.progress
        if progress.pin is not None:
            return progress.pin
        if settings.mode == "fixed":
            return settings.epsilon
        if settings.mode == "scheduled":
            done = min(1.0, progress.horizon.steps_written / settings.schedule_steps)
            return (1 - done) * settings.epsilon + done * settings.final_epsilon
        action = self.agent.act(progress.state) + progress.noise
        return float(np.interp(action, (-1, 1), (settings.min_epsilon, settings.max_epsilon)))

    def _step(self, outcome: Outcome) -> None:
        settings, progress, horizon = self.settings, self.progress, self.progress.horizon
        next_state = outcome.synthetic_share, outcome.graft_yield
        ends, reward = horizon.episodes >= settings.horizon, 0.0
        if ends:
            progress.mean_return = reward = horizon.total_reward / horizon.episodes
            if settings.baseline:
                reward = progress.baseline.reward(reward)

        # A pinned epsilon teaches too, if the agent could have chosen it.
        low, high = settings.min_epsilon, settings.max_epsilon
        if settings.mode == "learned" and low <= outcome.epsilon <= high:
            action = 2 * (outcome.epsilon - low) / (high - low) - 1
            transition = Transition(*progress.state, action, reward, *next_state, float(ends))
            self.unsaved.append(transition)
            self.agent.remember(transition)
            self.agent.learn()

        if ends:
            self._begin_horizon(horizon.number + 1)
        else:
            progress.state = next_state
            progress.noise += self._shock() - settings.noise_theta * progress.noise

    def _begin_horizon(self, number: int) -> None:
        progress = self.progress
        progress.horizon.begin(number)
        progress.state = (0.0, 0.0) if self.settings.purge else (progress.state[0], 0.0)
        # A fresh draw from the noise's long-run spread, so that each horizon tries something else.
        progress.noise = self._shock() / math.sqrt(1 - (1 - self.settings.noise_theta) ** 2)

    def _shock(self) -> float:
        horizon = self.progress.horizon
        rng = np.random.default_rng([self._seed, 2, horizon.number, horizon.episodes])
        return rng.normal(scale=self.settings.noise_scale)
