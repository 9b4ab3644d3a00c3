"""Stands between callers and `dibs dev`, to see their reads, and to refuse or drop sockets."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import urllib3

from dibs.tools.local.server import Outgoing, serving


class Switchboard:
    def __init__(self, dibs):
        self.dibs, self.key = dibs, dibs.key
        self.refuses, self.attempts, self.open = False, 0, set()
        self.is_silent = False
        self.reads = []
        """For each answered poll: whether it said `watching`, and the pause that it was given."""
        self._pool = urllib3.PoolManager(retries=False, maxsize=8, timeout=40)

    def watching_since(self, count):
        return [pause for is_watching, pause in self.reads[count:] if is_watching]

    def drop(self):
        for each in list(self.open):
            _hang_up(each)

    def answer(self, incoming):
        sent = {name: value for name, value in incoming.headers.items() if name.lower() != "host"}
        got = self._pool.request(
            incoming.method, self.dibs.url + incoming.target, body=incoming.body, headers=sent
        )
        headers = {k.lower(): v for k, v in got.headers.items() if k.lower().startswith("dibs-")}
        if url := headers.get("dibs-watch"):
            self._target = urlsplit(url)
            headers["dibs-watch"] = self._target._replace(netloc=self.sockets_at).geturl()
        if "waited=" in incoming.target:
            pause = float(headers.get("dibs-poll-after", 0))
            self.reads.append(("watching=true" in incoming.target, pause))
        return Outgoing(got.status, got.data, headers)

    def connect(self, caller):
        self.attempts += 1
        if self.refuses:
            caller.recv(65536)
            caller.sendall(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
            return
        with socket.create_connection((self._target.hostname, self._target.port)) as service:
            self.open.add(caller)
            threading.Thread(target=self._copy, args=(service, caller), daemon=True).start()
            self._copy(caller, service)
            self.open.discard(caller)

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(b"" if self.is_silent else data)
        _hang_up(target)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def switchboard_before(dibs):
    board = Switchboard(dibs)

    class Handler(BaseRequestHandler):
        def handle(self):
            board.connect(self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server, serving(board.answer) as url:
        board.url, board.sockets_at = url, f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield board
        finally:
            board.drop()
            server.shutdown()
