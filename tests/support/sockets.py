"""API Gateway's sockets in memory. As on AWS at its worst, `$disconnect` never comes."""

from dataclasses import dataclass
from datetime import datetime

from botocore.exceptions import ClientError

from dibs.handlers.connect import connect
from dibs.runtime.hints import LONGEST_CONNECTION
from dibs.tools.local.sockets import connect_event

SOCKET_URL = "wss://sockets.test/watch"


@dataclass(eq=False)
class Socket:
    clock: object
    closes_at: datetime
    hints: int = 0
    sent: int = 0
    """How many hints the gateway took for it, whether or not they came."""

    @property
    def is_open(self):
        return self.clock.now() < self.closes_at

    def close(self):
        self.closes_at = self.clock.now()

    def take_hints(self):
        """How many have come since the last call."""
        taken, self.hints = self.hints, 0
        return taken

    def receive(self):
        self.hints += 1


class MemorySockets:
    def __init__(self, world):
        self._world, self._sockets, self._count = world, {}, 0
        self.carry = Socket.receive
        """Takes a hint to its socket. Replace it to lose, double or delay hints."""

    def open(self, url, on=None):
        """The socket for a `dibs-watch` header, or None if `$connect` refuses it."""
        self._count += 1
        connection_id, clock = f"c{self._count}=", self._world.clock
        answer = self._world.invoke("Connect", connect, connect_event(connection_id, url), on=on)
        if answer["statusCode"] == 200:
            self._sockets[connection_id] = Socket(clock, clock.now() + LONGEST_CONNECTION)
        return self._sockets.get(connection_id)

    def post_to_connection(self, ConnectionId, Data):
        socket = self._sockets.get(ConnectionId)
        if not (socket and socket.is_open):
            raise ClientError({"Error": {"Code": "GoneException"}}, "PostToConnection")
        socket.sent += 1
        self.carry(socket)
