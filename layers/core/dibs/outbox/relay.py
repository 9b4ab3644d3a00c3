"""Turns the table's stream into queued effects."""

from collections.abc import Mapping, Sequence
from typing import Any

from dibs.claims.rows import Item
from dibs.outbox.use import Use, watcher_for
from dibs.services import Services
from dibs.telemetry import correlation_id, log, log_fault, record


def relay_batch(
    services: Services, uses: Sequence[Use], records: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Stop at the first failure: Lambda resends from there, so each row's order is kept."""
    for each in records:
        correlation_id.set(each["eventID"])
        change = each["dynamodb"]
        try:
            relay(services, uses, change.get("OldImage"), change["NewImage"])
        except Exception:
            log_fault("relay failed", keys=change["Keys"])
            record("worker.failed", worker="relay")
            return {"batchItemFailures": [{"itemIdentifier": change["SequenceNumber"]}]}
    return {"batchItemFailures": []}


def relay(services: Services, uses: Sequence[Use], old: Item | None, new: Item) -> None:
    watcher = watcher_for(uses, new["pk"]["S"])
    after = watcher.row.from_raw_data(new)
    before = watcher.row.from_raw_data(old) if old else after.blank()
    for effect in watcher.effects(before, after, services.settings.config):
        services.outbox.send(effect)
        log("effect queued", effect_id=effect.id)
