"""Reads the queues, and performs each effect."""

from typing import Any

from aws_lambda_powertools.utilities.data_classes import SQSEvent

from dibs.runtime.outbox.deliver import deliver_batch
from dibs.wiring import features, services


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    return deliver_batch(services(), features(), SQSEvent(event))
