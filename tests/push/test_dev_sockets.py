"""The sockets of `dibs dev`, over real connections."""

import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from wsproto import ConnectionType, WSConnection, events

from dibs.tools.local.server import serving
from dibs.tools.local.sockets import Sockets
from dibs.tools.local.template import Template
from tests.support.live import http


class Peer:
    def __init__(self, connection, url):
        self._connection, self._protocol = connection, WSConnection(ConnectionType.CLIENT)
        self.send(events.Request(url.netloc, f"{url.path}?{url.query}"))
        self.handshake = self.receive()

    def send(self, event):
        self._connection.sendall(self._protocol.send(event))

    def receive(self):
        while not (event := next(self._protocol.events(), None)):
            self._protocol.receive_data(self._connection.recv(4096) or None)
        return event


@contextmanager
def connected(url):
    url = urlsplit(url)
    with socket.create_connection((url.hostname, url.port), timeout=20) as connection:
        yield Peer(connection, url)


def test_a_hint_reaches_a_socket_that_another_replica_holds(cluster):
    one, other = cluster({})
    build = http(one, "POST", "/v1/apps/shop/deployments", {"built_by": "caller"})
    with connected(build.headers["dibs-watch"] + "x") as refused:
        assert refused.handshake.status_code == 401
    with connected(build.headers["dibs-watch"]) as peer:
        peer.send(events.Ping(b"1"))
        assert peer.receive() == events.Pong(b"1")
        http(other, "POST", f"{build.headers['location']}/cancel")
        assert peer.receive() == events.TextMessage("{}")


@pytest.fixture
def gateway():
    sockets = Sockets(Template({"PollsPerSecond": "1"}), lambda *_: {"statusCode": 200})
    with serving(sockets.answer) as url:
        sockets.url = url + sockets.path
        yield sockets


@pytest.mark.parametrize("limit", ["longest_idle", "longest_life"])
def test_a_socket_is_closed_at_its_limit(gateway, limit):
    setattr(gateway, limit, 0.1)
    with connected(gateway.url) as peer:
        assert peer.receive().code == 1001


def test_connects_are_throttled(gateway):
    handshakes = []
    for _ in range(60):
        with connected(gateway.url) as peer:
            handshakes.append(getattr(peer.handshake, "status_code", 101))
    assert set(handshakes) == {101, 429}
