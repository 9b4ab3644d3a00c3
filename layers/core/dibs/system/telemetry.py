"""Logs and metrics. Pass ids and reasons: never a key, a token, a destination or a mail's body."""

import os
import time
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from msgspec import json

# CloudWatch charges for each metric by the month, so only what an alarm reads is one.
METRICS = frozenset({"alert.fail_open", "effect.undeliverable", "sweep.due_rows", "worker.failed"})


def _as_json(line: object) -> str:
    return json.encode(line, enc_hook=str).decode()


logger = Logger(
    os.environ.get("POWERTOOLS_SERVICE_NAME", "dibs"),
    location=None,
    json_serializer=_as_json,
    json_deserializer=str,  # A message is text. By default, each is first tried as JSON.
)
correlation_id: ContextVar[str | None] = ContextVar("correlation_id", default=None)


def log(message: str, **facts: object) -> None:
    logger.info(message, extra={"correlation_id": correlation_id.get(), **facts})


def log_warning(message: str, **facts: object) -> None:
    """Log what someone will look for, which `dibs dev` shows too."""
    logger.warning(message, extra={"correlation_id": correlation_id.get(), **facts})


def log_fault(message: str, **facts: object) -> None:
    """Log the exception that is being handled."""
    logger.exception(message, extra={"correlation_id": correlation_id.get(), **facts})


def record(outcome: str, count: int = 1, **facts: object) -> None:
    """Log an outcome. If it is one of `METRICS`, CloudWatch reads that out of the same line."""
    if outcome in METRICS:
        metadata = {**_metadata_of(outcome), "Timestamp": time.time_ns() // 1_000_000}
        facts |= {"_aws": metadata, outcome: count}
    log(outcome, times=count, **facts)


@cache
def _metadata_of(outcome: str) -> Mapping[str, object]:
    metrics = EphemeralMetrics(service=logger.service, namespace="Dibs")
    metrics.add_metric(outcome, MetricUnit.Count, 1)
    return metrics.serialize_metric_set()["_aws"]
