"""Indexes each mail that SES has put in the bucket."""

from typing import Any

from dibs.features.inboxes.ses import receive
from dibs.system.telemetry import correlation_id
from dibs.wiring import services


def handler(event: dict[str, Any], _context: object) -> dict[str, int]:
    (record,) = event["Records"]
    correlation_id.set(record["ses"]["mail"]["messageId"])
    return {"leasable_recipients": receive(services(), record["ses"])}
