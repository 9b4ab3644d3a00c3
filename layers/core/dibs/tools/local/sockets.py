"""What API Gateway's WebSocket API does: `$connect`, its limits, and `PostToConnection`."""

import socket
import threading
import time
import uuid
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from secrets import token_bytes
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from dibs.runtime.hints import LONGEST_CONNECTION
from dibs.tools.local.api import Invoke
from dibs.tools.local.concurrency import Throttled
from dibs.tools.local.server import Incoming, Outgoing
from dibs.tools.local.template import Template
from dibs.tools.local.token_bucket import TokenBucket

_LONGEST_IDLE = 600
_LARGEST_MESSAGE = 128 * 1024
_GOING_AWAY, _TOO_BIG = 1001, 1009
_GONE = Outgoing(410, b"{}", {"x-amzn-errortype": "GoneException"})


class Sockets:
    """It shares the HTTP API's port, under the path of its stage."""

    def __init__(self, template: Template, invoke: Invoke) -> None:
        _, stage = next(template.resources("AWS::ApiGatewayV2::Stage"))
        limits = template.resolve(stage["RouteSettings"]["$connect"])
        self.path = f"/{stage['StageName']}"
        self.longest_idle: float = _LONGEST_IDLE
        self.longest_life = LONGEST_CONNECTION.total_seconds()
        self._connects = TokenBucket(
            int(limits["ThrottlingRateLimit"]), int(limits["ThrottlingBurstLimit"])
        )
        self._invoke = invoke
        self._open: dict[str, Callable[[events.Event], None]] = {}

    def answer(self, incoming: Incoming) -> Outgoing | None:
        """None for a request that is not to this API."""
        stage, _, connection_id = urlsplit(incoming.target).path.partition("/@connections/")
        if stage != self.path:
            return None
        if connection_id and incoming.method == "POST":
            return self._post(unquote(connection_id), incoming.body)
        return self._connect(incoming)

    def _post(self, connection_id: str, data: bytes) -> Outgoing:
        with suppress(KeyError, OSError, ProtocolError):
            self._open[connection_id](events.TextMessage(data.decode(errors="replace")))
            return Outgoing(200)
        return _GONE

    def _connect(self, incoming: Incoming) -> Outgoing:
        protocol = WSConnection(ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in incoming.headers.items()]
        try:
            protocol.initiate_upgrade_connection(headers, incoming.target)
        except ProtocolError:
            return Outgoing(426)
        if not self._connects.take():
            return Outgoing(429)
        connection_id = b64encode(token_bytes(11), b"-_").decode()
        try:
            answer = self._invoke("Connect", connect_event(connection_id, incoming.target))
        except Throttled:
            return Outgoing(500)
        if answer["statusCode"] != 200:
            return Outgoing(answer["statusCode"], answer.get("body", "").encode())
        return Outgoing(101, take_over=partial(self._hold, connection_id, protocol))

    def _hold(self, connection_id: str, protocol: WSConnection, peer: socket.socket) -> None:
        writing = threading.RLock()

        def send(event: events.Event) -> None:
            with writing:
                peer.sendall(protocol.send(event))

        with suppress(OSError, ProtocolError):
            try:
                with writing:  # A hint may come as soon as the waiter has the handshake.
                    self._open[connection_id] = send
                    send(events.AcceptConnection())
                send(self._listen(protocol, peer, send))
            finally:
                del self._open[connection_id]

    def _listen(
        self, protocol: WSConnection, peer: socket.socket, send: Callable[[events.Event], None]
    ) -> events.CloseConnection:
        """Only what the waiter sends keeps the socket from being idle."""
        closes_at, size = time.monotonic() + self.longest_life, 0
        while (left := closes_at - time.monotonic()) > 0:
            peer.settimeout(min(left, self.longest_idle))
            try:
                protocol.receive_data(peer.recv(65_536) or None)
            except TimeoutError:
                break
            for event in protocol.events():
                if isinstance(event, events.CloseConnection):
                    return event.response()
                if isinstance(event, events.Ping):
                    send(event.response())
                elif isinstance(event, events.Message):
                    if (size := size + len(event.data)) > _LARGEST_MESSAGE:
                        return events.CloseConnection(_TOO_BIG)
                    if event.message_finished:  # No route takes a message.
                        size = 0
                        send(events.TextMessage('{"message": "Forbidden"}'))
        return events.CloseConnection(_GOING_AWAY, "Going away")


def connect_event(connection_id: str, url: str) -> dict[str, Any]:
    query = dict(parse_qsl(urlsplit(url).query))
    return {
        "requestContext": {
            "routeKey": "$connect",
            "eventType": "CONNECT",
            "connectionId": connection_id,
            "requestId": str(uuid.uuid4()),
        },
        "isBase64Encoded": False,
        **({"queryStringParameters": query} if query else {}),
    }
