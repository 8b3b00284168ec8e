"""Redis and all five services as real processes, with proxies between them, and the faults they suffer."""

import re
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import autoeg
from tests.faults.scribes import TASK, Scribe, open_table
from tests.support.commands import TINY, started
from tests.support.proxy import Proxy
from tests.support.redis_server import RedisServer

SERVICES = ("replay", "tutor", "grafter", "actor", "learner")
TRAINED = "trained"


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.commands, self.actor_logs = folder, {}, []
        self.redis = self.enter_context(RedisServer(folder / "redis"))
        self.to_redis = self.enter_context(Proxy(self.redis.port))
        self.proxies = {name: self.enter_context(Proxy()) for name in ("replay", "tutor")}
        self.address = self.proxies["replay"].address
        self.tutor_url = f"http://{self.proxies['tutor'].address}"
        self.watchers = []
        self.failed_starts = 0

    def start(self, name):
        settings = TINY | {
            "actor.warmup_steps": 50,
            "learner.publish_every": 2,
            "learner.updates_per_step": 0.1,
            "store": f"redis://{self.to_redis.address}",
            "task": TASK,
            "table_name": TRAINED,
            "out": self.folder / "run",
            "replay": self.address,
            "tutor_url": self.tutor_url,
            **dict.fromkeys(("port", "http_port", "tutor_port"), 0),
        }
        variables = {f"AUTOEG_{key.upper().replace('.', '__')}": value for key, value in settings.items()}
        if name == "actor":
            variables["STEP_LOG"] = log = self.folder / f"actor-{len(self.actor_logs)}.jsonl"
            log.touch()
            self.actor_logs.append(log)
        if name in self.proxies:
            self.proxies[name].target = None
        root = Path(__file__).parents[2]
        self.commands[name] = self.enter_context(started(name, PYTHONPATH=root, **variables))

    def until(self, condition, seconds=240):
        """Meanwhile does a supervisor's work, and fails if anything ends that should have lived."""
        deadline = time.monotonic() + seconds
        while True:
            self._supervise()
            with suppress(autoeg.Unavailable, autoeg.NotFound):
                if value := condition():
                    return value
            outputs = (f"{name}: {command.output[-1500:]}" for name, command in self.commands.items())
            assert time.monotonic() < deadline, "\n".join(outputs)
            time.sleep(0.05)

    def _supervise(self):
        for watch in self.watchers:
            watch()
        for name, command in list(self.commands.items()):
            ended, output = command.process.poll() is not None, command.output
            assert "Traceback" not in output, output
            listens = name in self.proxies and re.search(rf"^{name}: \S+:(\d+)/?\n", output, re.MULTILINE)
            if listens:
                self.proxies[name].target = int(listens[1])
            if ended:
                # Only a server that lost Redis as it started may give up.
                assert name in self.proxies and not listens and "Redis at" in output, f"{name}: {output}"
                self.failed_starts += 1
                self.start(name)

    def stop(self, name):
        command = self.commands.pop(name)
        command.process.terminate()
        assert "Traceback" not in command.wait(0)

    def kill(self, name):
        if name == "redis":
            self.redis.kill()
            self.redis.start()
        else:
            self.commands[name].process.kill()
            self.commands[name].process.wait()
            self.start(name)

    def lose_replays_replies(self, rng):
        """For long enough that writes are stored, and the queue hands out steps."""
        proxy = self.proxies["replay"]
        self.until(lambda: proxy.target)
        with proxy.muted():
            self.until(lambda: proxy.swallowed)
            time.sleep(rng.uniform(0.05, 0.3))

    def lose_redis_reply(self, scribe, victim=None):
        """To a commit that Redis has stored. A victim dies before it can be sent again."""
        for _ in range(100):
            # Until replay has connected again, the swallowed reply would be a handshake's.
            self._await_steps(scribe, 1)
            with self.to_redis.muted():
                self.until(lambda: self.to_redis.swallowed)
                time.sleep(0.1)
                if b"done" in self.to_redis.swallowed:
                    return victim and self.kill(victim)
        pytest.fail("no commit reached Redis")

    def _await_steps(self, scribe, count):
        wanted = scribe.writer.acknowledged + count
        self.until(lambda: scribe.writer.acknowledged >= wanted)

    def fill_redis(self, client, wrapping):
        """New steps are refused, while the table that wraps goes on, and a table can be deleted."""
        spare = self.until(lambda: open_table(client, "spare", grafting=False))
        with self.redis.full():
            scribe = Scribe(spare, timeout=0.05).write(1)

            def is_refused():
                with suppress(autoeg.Timeout), pytest.raises(autoeg.JournalFull, match="is full"):
                    scribe.flush()
                return isinstance(scribe.writer._sender.obstacle, autoeg.JournalFull)

            self.until(is_refused)
            self._await_steps(wrapping, 20)
            self.until(lambda: spare.delete() is None)
            self.until(lambda: scribe.writer._sender.failure)
            with pytest.raises(autoeg.NotFound):
                scribe.writer.close()
        assert not self.redis.client.keys("*replay:{spare}*")

    def start_second_replay(self):
        """The first goes on serving its clients while the second takes the tables."""
        self.until(lambda: self.proxies["replay"].target)
        first = self.commands["replay"]
        self.start("replay")
        self.until(lambda: self.proxies["replay"].target and "another owner took over" in first.output)
        first.process.terminate()
        assert "Traceback" not in first.wait(0)
