"""Reads the table's stream, and queues each change's effects."""

from typing import Any

from dibs.runtime.outbox.relay import relay_batch
from dibs.wiring import features, services


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    return relay_batch(services(), features(), event["Records"])
