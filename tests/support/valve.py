"""A proxy before an emulator, which can make one of its services fail, hang or drip."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Valve(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, upstream_url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = ("127.0.0.1", int(upstream_url.rpartition(":")[2]))
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.fault = None
        self.cleared = threading.Event()

    @contextmanager
    def table(self, fault):
        """`fault` is "error", "hang" or "drip". A hung request is passed on afterwards."""
        self.cleared.clear()
        self.fault = fault
        try:
            yield
        finally:
            self.fault = None
            self.cleared.set()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        valve, caller = self.server, self.request
        with suppress(OSError), socket.create_connection(valve.upstream) as upstream:
            for each in (caller, upstream):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=(upstream, caller), daemon=True).start()
            while data := caller.recv(65536):
                fault = valve.fault if b"DynamoDB_2012" in data else None
                if fault == "error":
                    return caller.sendall(
                        b"HTTP/1.1 500 Down\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}"
                    )
                if fault == "drip":
                    caller.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
                    while not valve.cleared.wait(0.2):
                        caller.sendall(b".")
                    return None
                if fault == "hang":
                    valve.cleared.wait()
                upstream.sendall(data)
        return None


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


@contextmanager
def valve_before(upstream_url):
    with Valve(upstream_url) as valve:
        threading.Thread(target=valve.serve_forever, args=(0.05,), daemon=True).start()
        yield valve
        valve.shutdown()
