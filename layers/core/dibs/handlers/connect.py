"""Lets a waiter's socket in, if it has a ticket."""

from typing import Any

from dibs.claims.watching import mark
from dibs.features.locks.rows import LockRow
from dibs.features.publishes.rows import AppRow
from dibs.model.problems import Rejected, StoreUnreachable, UnreadableRow
from dibs.runtime import hints
from dibs.runtime.http.gateway import Event, render
from dibs.runtime.keys.signed import read_ticket
from dibs.runtime.services import Services
from dibs.system.telemetry import correlation_id, log, log_fault
from dibs.wiring import services

_CLAIMS = {row.kind: row for row in (AppRow, LockRow)}


def connect(services: Services, event: Event) -> dict[str, Any]:
    ticket = (event.get("queryStringParameters") or {}).get("ticket", "")
    try:
        subject, attempt_id = read_ticket(services.settings, ticket, services.clock.now())
        until = hints.subscribe(
            services, subject, attempt_id, event["requestContext"]["connectionId"]
        )
        kind, _, name = subject.partition("#")
        if kind in _CLAIMS:
            mark(services, _CLAIMS[kind].named(name), attempt_id, until)
    except Rejected as refusal:
        log("socket rejected")
        return render(refusal.problem)
    except (StoreUnreachable, UnreadableRow):
        log_fault("socket not stored")
        return {"statusCode": 503}
    return {"statusCode": 200}


def handler(event: Event, _context: object) -> dict[str, Any]:
    correlation_id.set(event["requestContext"]["requestId"])
    return connect(services(), event)
