"""Reads the table's stream, and queues each change's effects."""

from typing import Any

from dibs.outbox.relay import relay_batch
from dibs.wiring import services, uses


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    return relay_batch(services(), uses(), event["Records"])
