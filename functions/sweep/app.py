"""Every minute: ends silent claims, resends what was lost, and starts what is scheduled."""

from datetime import datetime

from dibs.sweep import sweep
from dibs.wiring import services, uses


def handler(event: dict[str, str], _context: object) -> dict[str, int]:
    scheduled_at = datetime.fromisoformat(event["scheduled_at"])
    return {"due_rows": sweep(services(), uses(), scheduled_at)}
