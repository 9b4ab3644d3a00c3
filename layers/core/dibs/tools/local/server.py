"""A small threaded HTTP server on loopback."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dibs.tools.local.emulator import LOOPBACK

_LARGEST_BODY = 6 * 1024 * 1024  # Lambda's limit.


@dataclass(frozen=True)
class Incoming:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Outgoing:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    take_over: Callable[[socket.socket], None] | None = None
    """For an upgrade: it is given the connection, and writes the answer itself."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    answer: Callable[[Incoming], Outgoing]

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A caller that left is no fault.
            sys.excepthook(*sys.exc_info())


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def _serve(self) -> None:
        headers = {name.lower(): ",".join(self.headers.get_all(name, [])) for name in self.headers}
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            return self.send_error(411)
        if int(length) > _LARGEST_BODY:
            return self.send_error(413)
        incoming = Incoming(self.command, self.path, headers, self.rfile.read(int(length)))
        outgoing = self.server.answer(incoming)
        if outgoing.take_over:
            self.close_connection = True
            return outgoing.take_over(self.connection)
        self.send_response(outgoing.status)
        for name, value in {**outgoing.headers, "content-length": len(outgoing.body)}.items():
            self.send_header(name, str(value))
        if self.close_connection:
            self.send_header("connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(outgoing.body)
        return None

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(answer: Callable[[Incoming], Outgoing], port: int = 0) -> Iterator[str]:
    """Answer each request on a thread of its own, and yield the server's URL."""
    with _Server((LOOPBACK, port), _Handler) as server:
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
