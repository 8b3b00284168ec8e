"""A replay service in this process that can restart from its journal, while its clients live on."""

from contextlib import ExitStack

from autoeg.client.connection import Client
from autoeg.journal import open_store
from autoeg_replay.embedded import Direct
from autoeg_replay.service import ReplayService
from autoeg_replay.tables import Tables


class _Shared(Direct):
    def close(self):
        """The service outlives each of its clients."""


class Restartable:
    def __init__(self, store):
        self._store = str(store)
        self._clients = ExitStack()
        self.service = ReplayService(self._load())
        self.client = self.connect()

    def _load(self):
        tables = Tables(open_store(self._store, "replay"))
        tables.load()
        return tables

    def connect(self, timeout=120):
        return self._clients.enter_context(Client(_Shared(self.service), timeout))

    def restart(self):
        self.service.tables.close()
        self.service.tables = self._load()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self._clients.close()
        finally:
            self.service.tables.close()
