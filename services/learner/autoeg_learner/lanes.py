"""Where the learner's side jobs run: at once in lockstep, or in order on a thread of their own."""

import queue
import threading
from collections.abc import Callable


class Lane:
    """Runs each job in the caller's thread."""

    def submit(self, job: Callable[[], object]) -> None:
        job()

    def idle(self) -> bool:
        return True

    def wait(self) -> None:
        """Returns when all submitted jobs are done."""


class BackgroundLane(Lane):
    """A job's failure is raised by the next call, and later jobs are dropped."""

    def __init__(self, name: str, backlog: int) -> None:
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue(backlog)
        self._failure: Exception | None = None
        self._closed = False
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, job: Callable[[], object]) -> None:
        """Waits while `backlog` jobs do."""
        self._check()
        self._jobs.put(job)

    def idle(self) -> bool:
        self._check()
        return not self._jobs.unfinished_tasks

    def wait(self) -> None:
        self._jobs.join()
        self._check()

    def close(self) -> None:
        """Drops the waiting jobs, and does not wait for the running one."""
        self._closed = True
        if not self._jobs.full():
            self._jobs.put(None)

    def _check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None and not self._closed:
            try:
                if self._failure is None:
                    job()
            except Exception as error:
                self._failure = error
            finally:
                self._jobs.task_done()
