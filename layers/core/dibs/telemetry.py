"""Logs and metrics. Pass ids and reasons: never a key, a token, a destination or a mail's body."""

import os
from contextvars import ContextVar

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

logger = Logger(os.environ.get("POWERTOOLS_SERVICE_NAME", "dibs"), location=None)
correlation_id: ContextVar[str | None] = ContextVar("correlation_id", default=None)


def log(message: str, **facts: object) -> None:
    logger.info(message, extra={"correlation_id": correlation_id.get(), **facts})


def log_fault(message: str, **facts: object) -> None:
    """Log the exception that is being handled."""
    logger.exception(message, extra={"correlation_id": correlation_id.get(), **facts})


def record(outcome: str, count: int = 1, **facts: object) -> None:
    """Log an outcome and count it: CloudWatch reads the metric out of the same line."""
    metrics = EphemeralMetrics(service=logger.service, namespace="Dibs")
    metrics.add_metric(outcome, MetricUnit.Count, count)
    log(outcome, **metrics.serialize_metric_set(), **facts)
