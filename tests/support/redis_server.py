"""A real redis-server of the test's own, on loopback."""

import shutil
import subprocess
import time

import redis

from tests.support.ports import free_port

DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction")


class RedisServer:
    def __init__(self, folder, *options, program="redis-server"):
        assert shutil.which(program), f"{program} is not on the PATH: `make test` fetches it"
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(folder)]
        self.command = [program, *place, "--save", "", *DURABLE, *options]
        self.client = redis.Redis.from_url(self.url)
        self.process = None

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + 60
        while True:
            try:
                self.client.ping()
                return self
            except redis.AuthenticationError:
                return self
            except redis.ConnectionError:
                assert self.process.poll() is None, "redis-server did not start"
                assert time.monotonic() < deadline, "redis-server does not answer"
                time.sleep(0.02)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        self.kill()
