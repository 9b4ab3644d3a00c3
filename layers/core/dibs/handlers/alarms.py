"""Takes CloudWatch alarms' changes of state."""

from typing import Any

from dibs.features.alerts.cloudwatch import take_alarm
from dibs.model.codec import plain
from dibs.system.telemetry import correlation_id
from dibs.wiring import services


def handler(event: dict[str, Any], _context: object) -> object:
    correlation_id.set(event["id"])
    return plain(take_alarm(services(), event))
