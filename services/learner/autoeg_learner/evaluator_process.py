"""Evaluates in a child process, where the simulator cannot hold the learner's interpreter lock.

The child ends when its pipe closes, so it never outlives the learner.
"""

import dataclasses
import json
import os
import subprocess
import sys
from contextlib import closing, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from autoeg import errors
from autoeg.envs import Task
from autoeg.policy import Policy
from autoeg_learner.evaluation import LocalEvaluator, Trial
from autoeg_learner.records import Evaluation


class EvaluatorProcess:
    def __init__(self, task: Task | str) -> None:
        self._task = task = Task(id=task) if isinstance(task, str) else task
        self._pipe, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-m", __name__, task.model_dump_json(), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                # With the same path, it finds a task's module wherever the learner would.
                env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Out of Ctrl-C's reach: the learner ends it.
            )

    def evaluate(self, policy: Policy, trial: Trial) -> Evaluation:
        try:
            self._pipe.send_bytes(json.dumps(dataclasses.asdict(trial)).encode())
            self._pipe.send_bytes(policy.to_bytes())
            reply = json.loads(self._pipe.recv_bytes())
        except (EOFError, OSError):
            raise errors.Error(
                f'the process that evaluates "{self._task}" ended with status {self._child.wait()}'
            ) from None
        if "error" in reply:
            raise errors.from_code(reply["error"], reply["message"])
        return Evaluation.model_validate(reply)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._pipe.close()


def _serve(task: Task, pipe: "Connection[bytes, bytes]") -> None:
    with suppress(EOFError, ConnectionError):
        while True:
            trial = Trial(**json.loads(pipe.recv_bytes()))
            policy = Policy.from_bytes(pipe.recv_bytes())
            try:
                with closing(LocalEvaluator(task)) as evaluator:
                    reply = evaluator.evaluate(policy, trial).model_dump()
            except errors.Error as error:
                reply = {"error": error.code, "message": str(error)}
            pipe.send_bytes(json.dumps(reply).encode())


if __name__ == "__main__":
    _serve(Task.model_validate_json(sys.argv[1]), Connection(int(sys.argv[2])))
