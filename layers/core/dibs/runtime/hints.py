"""Tells waiters to read again. A hint holds no state, so a lost one costs only time.

A subject is the `pk` of what is watched. The watchers of a claim each watch one of its attempts.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from botocore.exceptions import ClientError
from pynamodb.attributes import UnicodeAttribute

from dibs.runtime.services import Services
from dibs.store.rows import Instant, Row
from dibs.system.aws import error_code, reaching
from dibs.system.telemetry import log_fault

LONGEST_CONNECTION = timedelta(hours=2)
"""API Gateway closes a socket after this."""
# Until `$connect` has answered, which may take 29 s, API Gateway calls a connection gone.
_OPENING = timedelta(seconds=35)
_DEADLINE = 1.0
_HINT = b"{}"


class WatchRow(Row):
    """One socket. It is named after its subject, and its `sk` is `ATTEMPT#CONNECTION`."""

    kind = "watch"
    opened_at = Instant(null=True)
    endpoint = UnicodeAttribute(null=True)
    """Of the gateway that holds the socket. Several `dibs dev` may share one table."""


def subscribe(services: Services, subject: str, attempt_id: str, connection_id: str) -> datetime:
    """Returns a time by which the socket will have closed."""
    now = services.clock.now()
    until = now + _OPENING + LONGEST_CONNECTION
    endpoint = services.socket_url.replace("ws", "http", 1)
    part = f"{attempt_id}#{connection_id}"
    services.table.put(WatchRow.named(subject, part, opened_at=now, endpoint=endpoint, ttl=until))
    return until


def send(services: Services, subject: str, attempt_ids: Collection[str] = ("",)) -> None:
    """Hint to those who watch these attempts. It never fails, and gives up after a second."""

    def to_all() -> None:
        rows = _watchers(services, subject, attempt_ids)
        services.clock.concurrently(lambda row: _post(services, row), rows)

    if attempt_ids and services.socket_url:
        try:
            services.clock.within(_DEADLINE, to_all)
        except Exception:
            log_fault("hint lost", subject=subject)


def _watchers(services: Services, subject: str, attempt_ids: Collection[str]) -> list[WatchRow]:
    # Ids sort by time, so the range leaves out the sockets of attempts that ended long ago.
    in_range = Row.sk.between(f"{min(attempt_ids)}#", f"{max(attempt_ids)}$")
    rows = services.table.parts(WatchRow, subject, in_range, page_size=1000)
    now = services.clock.now()
    return [row for row in rows if row.sk.partition("#")[0] in attempt_ids and now < row.ttl]


def _post(services: Services, row: WatchRow) -> None:
    gateway = services.aws.client("apigatewaymanagementapi", endpoint=row.endpoint)
    with reaching("The WebSocket API"):
        try:
            gateway.post_to_connection(ConnectionId=row.sk.partition("#")[2], Data=_HINT)
        except ClientError as error:
            if error_code(error) != "GoneException":
                raise
            if services.clock.now() - row.opened_at > _OPENING:
                services.table.delete(row)
