"""Every minute: ends silent claims, resends what was lost, and starts what is scheduled."""

from datetime import datetime
from functools import partial

from dibs.runtime.sweep import sweep
from dibs.wiring import features, services


def handler(event: dict[str, str], _context: object) -> dict[str, int]:
    scheduled_at = datetime.fromisoformat(event["scheduled_at"])
    in_threads = partial(services().clock.concurrently, threads=16)
    return {"due_rows": sweep(services(), features(), scheduled_at, in_threads)}
