"""Hears that a CodeBuild build has ended, so that its deployment need not wait for the sweep."""

from typing import Any

from dibs.features.publishes.polling import take_event
from dibs.system.telemetry import correlation_id
from dibs.wiring import services


def handler(event: dict[str, Any], _context: object) -> dict[str, bool]:
    correlation_id.set(event["id"])
    return {"awaited": take_event(services(), event)}
