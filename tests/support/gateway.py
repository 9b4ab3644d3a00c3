"""A gateway in front of a running Dibs, which a test can break."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

from tests.support.live import http


@contextmanager
def gateway_before(dibs):
    """Passes requests on, or answers them all with its `status`; 0 is no answer."""
    gateway = SimpleNamespace(key=dibs.key, status=None, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, text = gateway.status, ""
            if status is None:
                key = self.headers["authorization"].split()[1]
                answer = http(dibs, self.command, self.path, json.loads(sent or "null"), key)
                status, text = answer.status, answer.text
            gateway.requests += 1
            if status:
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(text.encode())

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        gateway.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield gateway
        server.shutdown()
