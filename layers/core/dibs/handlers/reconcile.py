"""Every five minutes: makes the workspaces' records agree with the provider's sandboxes."""

from datetime import datetime

from dibs.features.workspaces.reconciler import tick
from dibs.system.telemetry import correlation_id
from dibs.wiring import services


def handler(event: dict[str, str], _context: object) -> dict[str, str | None]:
    correlation_id.set(f"reconcile-{event['scheduled_at']}")
    report = tick(services(), datetime.fromisoformat(event["scheduled_at"]))
    return {"summary": report.summary(), "trouble": report.trouble} if report else {}
