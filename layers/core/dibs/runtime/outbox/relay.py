"""Turns the table's stream into queued effects."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from dibs.runtime.feature import Feature, row_type_of
from dibs.runtime.services import Services
from dibs.store.rows import DamagedRow, Item
from dibs.system.telemetry import correlation_id, log, log_fault, record


def relay_batch(
    services: Services, features: Sequence[Feature], records: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Stop at the first failure: Lambda resends from there, so each row's order is kept."""
    for each in records:
        correlation_id.set(each["eventID"])
        change = each["dynamodb"]
        try:
            relay(services, features, change.get("OldImage"), change["NewImage"])
        except DamagedRow:  # A resend would fail too, and hold up every row behind it.
            log_fault("row damaged", keys=change["Keys"])
            record("worker.failed", worker="relay")
        except Exception:
            log_fault("relay failed", keys=change["Keys"])
            record("worker.failed", worker="relay")
            return {"batchItemFailures": [{"itemIdentifier": change["SequenceNumber"]}]}
    return {"batchItemFailures": []}


def relay(services: Services, features: Sequence[Feature], old: Item | None, new: Item) -> None:
    row_type = row_type_of(features, new["pk"]["S"])
    after = row_type.from_raw_data(new)
    before = after.blank()
    with suppress(DamagedRow):  # This write has replaced the damage, and may be an alert.
        before = row_type.from_raw_data(old) if old else before
    for effect in after.all_effects(before, services.settings.config):
        services.outbox.send(effect)
        log("effect queued", effect_id=effect.id)
