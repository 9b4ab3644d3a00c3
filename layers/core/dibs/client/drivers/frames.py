"""The WebSocket protocol, as far as a waiter needs it. It is imported only to open a socket.

httpx2 makes the connection, so the proxy and the certificates are those of any request. Its own
sessions are not used: their threads would keep a program from exiting in the middle of a wait.
"""

import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpcore2
import httpx2
from wsproto import ConnectionType, events
from wsproto.connection import Connection

from dibs.client.steps import Connect, NoAnswer, Timer

READ_SIZE = 4096
WRITE_TIMEOUT = 3
# Pings are free. They keep a socket from being closed as idle, and show when it has died silently.
_PING_EVERY = 20


def upgrade(connect: Connect) -> dict[str, Any]:
    """The request that opens a socket. It has no key, since the URL has a ticket."""
    headers = {
        "connection": "upgrade",
        "upgrade": "websocket",
        "sec-websocket-key": b64encode(os.urandom(16)).decode(),
        "sec-websocket-version": "13",
    }
    url = "http" + connect.url.removeprefix("ws")
    return {"method": "GET", "url": url, "headers": headers, "timeout": connect.timeout}


class Frames:
    def __init__(self, response: httpx2.Response) -> None:
        if response.status_code != 101:
            raise NoAnswer(f"the socket was refused with {response.status_code}")
        self.stream = response.extensions["network_stream"]
        self._connection = Connection(ConnectionType.CLIENT)
        self._next_ping, self._awaits_pong = Timer(_PING_EVERY), False
        self._unsent = b""

    def to_send(self) -> bytes:
        if not self._next_ping.left:
            if self._awaits_pong:
                raise NoAnswer("a ping was not answered")
            self._next_ping, self._awaits_pong = Timer(_PING_EVERY), True
            self._unsent += self._connection.send(events.Ping())
        unsent, self._unsent = self._unsent, b""
        return unsent

    def has_hint(self, received: bytes) -> bool:
        """Hints that came together count as one."""
        self._connection.receive_data(received or None)
        self._awaits_pong = is_hinted = False
        for event in self._connection.events():
            if isinstance(event, events.CloseConnection):
                raise NoAnswer("the socket was closed")
            if isinstance(event, events.Ping):
                self._unsent += self._connection.send(event.response())
            is_hinted |= isinstance(event, events.Message)
        return is_hinted


@contextmanager
def listening() -> Iterator[None]:
    try:
        yield
    except httpcore2.ReadTimeout:
        pass
    except (httpcore2.NetworkError, httpcore2.TimeoutException, OSError) as error:
        raise NoAnswer(str(error)) from error
