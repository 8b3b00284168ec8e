"""The parent's side of one child process. `child.py` describes the exchange."""

import json
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from os import environ
from pathlib import Path

from pydantic import SecretStr

from autoeg_cli.settings.model import Settings
from autoeg_cli.settings.sources import PREFIX


class Child:
    def __init__(self, service: str, name: str, logs: Path | None, keep_open: Sequence[int]) -> None:
        """Start the process. It loads its code, then waits for `configure`."""
        self.service = service
        self.name = name
        self.addresses: dict[str, str] = {}
        self._fault: str | None = None
        self._log = logs / f"{name.replace(' ', '-')}.log" if logs else None
        with self._log.open("ab") if self._log else nullcontext() as log:
            self.process = subprocess.Popen(
                # -P: a file in the working folder must not shadow a library, as it does not for `autoeg`.
                [sys.executable, "-P", "-m", "autoeg_cli.processes.child", service],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={name: value for name, value in environ.items() if not name.startswith(PREFIX)},
                pass_fds=keep_open,
                process_group=0,  # Ctrl-C reaches only the parent, which stops its children in order
            )
        self._reader = threading.Thread(target=self._read_reports, daemon=True)
        self._reader.start()

    def configure(self, settings: Settings) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # the supervisor's next check says why it died
            self.process.stdin.write(json.dumps(settings.model_dump(), default=_as_text).encode() + b"\n")
            self.process.stdin.flush()

    @property
    def finished(self) -> bool:
        return self.process.poll() == 0

    @property
    def dead(self) -> bool:
        return self.process.poll() not in (None, 0)

    def obituary(self) -> str:
        self._reader.join(timeout=1)
        status = self.process.returncode
        if self._fault:
            cause = f"failed: {self._fault.rstrip('.')}"
        elif status < 0:
            cause = f"was killed by {signal.Signals(-status).name}"
        elif status == 128 + signal.SIGTERM:
            cause = "was stopped by a signal from outside"
        else:
            cause = f"exited with status {status}"
        has_log = self._log and self._log.stat().st_size
        return f"{self.name} {cause}." + (f" Its log is {self._log}" if has_log else "")

    def reap(self, grace: float) -> None:
        """Wait for the process to end, and kill it after `grace` seconds."""
        assert self.process.stdin
        try:
            self.process.wait(grace)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def _read_reports(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                report = json.loads(line)
                self.addresses = report.get("addresses", self.addresses)
                self._fault = report.get("fault")


def _as_text(value: object) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
