"""A loopback proxy that can swallow replies and drop connections."""

import selectors
import socket
import threading
from contextlib import contextmanager, suppress


class Proxy:
    """`target` is a loopback port, and may change."""

    def __init__(self, target=None):
        self.target = target
        self.swallowed = bytearray()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._lock = threading.Lock()
        self._muted = self._refusing = self._closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    @contextmanager
    def muted(self):
        """Requests get through and replies do not. At the end, every connection drops."""
        self.swallowed.clear()
        self._muted = True
        try:
            yield
        finally:
            with self._lock:
                self._drop_all()
                self._muted = False

    def refuse(self, refusing=True):
        """Drops new connections at once."""
        self._refusing = refusing

    def _drop_all(self):
        for key in list(self._selector.get_map().values()):
            if key.data:
                self._drop(key.fileobj)

    def _drop(self, *ends):
        for end in ends:
            self._selector.unregister(end)
            end.close()

    def _run(self):
        while not self._closed:
            events = self._selector.select(0.1)
            with self._lock:
                for key, _ in events:
                    if not key.data:
                        self._accept()
                    elif key.fileobj.fileno() >= 0:
                        self._forward(key.fileobj, *key.data)

    def _accept(self):
        client, _ = self._listener.accept()
        if self.target and not self._refusing:
            with suppress(OSError):
                server = socket.create_connection(("127.0.0.1", self.target))
                for end, other in ((client, server), (server, client)):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._selector.register(end, selectors.EVENT_READ, (other, end is server))
                return
        client.close()

    def _forward(self, source, sink, is_reply):
        with suppress(OSError):
            if data := source.recv(2**16):
                if is_reply and self._muted:
                    self.swallowed += data
                else:
                    sink.sendall(data)
                return
        self._drop(source, sink)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self._drop_all()
        self._selector.close()
        self._listener.close()
