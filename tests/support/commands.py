"""Run the `autoeg` command as a user would."""

import csv
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from os import environ
from pathlib import Path

import httpx
import psutil

AUTOEG = (sys.executable, "-P", "-m", "autoeg_cli")

# A run that passes through every phase in a few seconds. Pendulum's episodes have 200 steps.
TINY = {
    "actor.warmup_steps": 400,
    "learner.hidden_sizes": "16,16",
    "learner.batch_size": 16,
    "learner.updates_per_step": 0.25,
    "learner.publish_every": 10,
    "learner.final_eval_episodes": 2,
    "learner.checkpoint_seconds": 0.2,
}
TINY_FLAGS = [f"--set={key}={value}" for key, value in TINY.items()]


class Command:
    def __init__(self, process, output):
        self.process = process
        self._output = output

    @property
    def output(self):
        return Path(self._output.name).read_text(encoding="utf-8", errors="replace")

    def until(self, condition, seconds=120):
        """Poll for a true value, and fail with the command's output if the command ends first."""
        deadline = time.monotonic() + seconds
        while True:
            ended = self.process.poll() is not None
            if value := condition():
                return value
            assert not ended and time.monotonic() < deadline, self.output
            time.sleep(0.05)

    def address(self, name):
        return self.until(lambda: re.search(rf"^{name}: (\S+)\n", self.output, re.MULTILINE))[1]

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, service):
        return next(c for c in psutil.Process(self.process.pid).children() if c.cmdline()[-1:] == [service])

    def wait(self, status=0):
        assert self.process.wait(240) == status, self.output
        return self.output


@contextmanager
def started(*arguments, cwd=None, program=AUTOEG, **variables):
    clean = {name: value for name, value in environ.items() if not name.startswith("AUTOEG_")}
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen(
            [*program, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=clean | {name: str(value) for name, value in variables.items()},
            process_group=0,
        )
        try:
            yield Command(process, output)
        finally:
            process.kill()
            process.wait()


def run(*arguments, status=0, **options):
    with started(*arguments, **options) as command:
        return command.wait(status)


def survivors(processes, seconds=30):
    """Those that still run after `seconds`. A zombie is dead, and waits only for init."""

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + seconds
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(alive, processes))


def episodes_of(folder):
    path = folder / "episodes.csv"
    return list(csv.DictReader(path.read_text().split("\n")[:-1])) if path.exists() else []


def is_ready(url, **options):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", trust_env=False, **options).status_code == 200
    return False
