"""A table's tutor in its journal.

    value  progress      Progress, as JSON with a `format` number; every commit
    value  networks      the agent's arrays and its transition count, as safetensors; every 100 transitions
    stream transitions   seven little-endian float32 each, at positions from 1
    stream history       PastDecision, as JSON, at its version

Loading redoes the updates made since the networks were saved, so a restart loses nothing.
"""

import logging

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from autoeg.errors import JournalDamaged, invalid
from autoeg.journal import Commit, Journal
from autoeg.tutor import PastDecision
from autoeg_tutor.agent import Transition
from autoeg_tutor.settings import TutorSettings
from autoeg_tutor.tutor import Progress, TableTutor

logger = logging.getLogger(__name__)
SNAPSHOT_EVERY = 100


class SavedTutor:
    def __init__(self, journal: Journal, settings: TutorSettings, seed: int) -> None:
        self.journal = journal
        self.tutor = TableTutor(settings, seed)
        values = journal.values()
        try:
            if "progress" in values:
                self.tutor.progress = Progress.model_validate_json(values["progress"])
            self.tutor.history += (
                PastDecision.model_validate_json(data) for _, data in journal.read("history")
            )
        except ValidationError as error:
            fault = invalid(f'the tutor\'s journal of "{journal.name}"', error)
            raise JournalDamaged(f"{fault}. A newer release may have written it.") from None
        history = self.tutor.history
        self._versions = range(history[0].version, history[-1].version + 1) if history else range(1, 1)
        self._snapshot = self._load_networks(values["networks"]) if "networks" in values else 0
        self._oldest = self._load_transitions()

    def _load_networks(self, data: bytes) -> int:
        saved, arrays = safetensors.numpy.load(data), self.tutor.agent.arrays()
        if all(saved[name].shape == array.shape for name, array in arrays.items()):
            for name, array in arrays.items():
                array[:] = saved[name]
        else:
            logger.warning(
                'table "%s": `hidden` has changed, so the networks start afresh', self.journal.name
            )
        return int(saved["transitions"][0])

    def _load_transitions(self) -> int:
        agent, oldest = self.tutor.agent, 0
        for position, data in self.journal.read("transitions"):
            oldest = oldest or position
            agent.transitions = position - 1
            agent.remember(Transition(*np.frombuffer(data, "<f4")))
            if position > self._snapshot:
                agent.learn()
        return oldest or 1

    def save(self) -> None:
        """Commits what changed. After a failure, this object is ahead of its journal: load another."""
        tutor, agent = self.tutor, self.tutor.agent
        commit = Commit(values={"progress": tutor.progress.model_dump_json().encode()})

        for position, transition in enumerate(tutor.unsaved, agent.transitions - len(tutor.unsaved) + 1):
            commit.append.append(("transitions", position, np.array(transition, "<f4").tobytes()))
        stored = agent.transitions - len(tutor.unsaved)
        tutor.unsaved.clear()
        if agent.transitions >= self._snapshot + SNAPSHOT_EVERY:
            self._snapshot = agent.transitions
            arrays = {**agent.arrays(), "transitions": np.array([agent.transitions], np.int64)}
            commit.values["networks"] = safetensors.numpy.save(arrays)
            stale = range(self._oldest, stored - tutor.settings.memory + 1)
            commit.remove += [("transitions", position) for position in stale]
            self._oldest += len(stale)

        versions = range(tutor.history[0].version, tutor.history[-1].version + 1)
        commit.remove += [("history", version) for version in range(self._versions.start, versions.start)]
        for version in range(self._versions.stop, versions.stop):
            commit.append.append(
                ("history", version, tutor.history[version - versions.stop].model_dump_json().encode())
            )
        self._versions = versions
        self.journal.commit(commit)
