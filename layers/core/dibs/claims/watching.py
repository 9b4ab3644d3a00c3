"""A claim's row says whether anyone watches it, so that one which nobody does costs no call."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from dibs.claims.rows import ClaimRow
from dibs.runtime.services import Services

# So that a crowd which connects together writes the row once.
_SPARE = timedelta(minutes=10)


def mark(services: Services, row: ClaimRow[Any], attempt_id: str, until: datetime) -> None:
    """Have each change of the claim look for watchers. An attempt that has ended needs none."""

    def decide(row: ClaimRow[Any]) -> None:
        attempt = row.load().find(attempt_id)
        if attempt and not attempt.ended and not row.is_watched(until):
            row.watched_until = until + _SPARE

    services.table.change(services.table.read(row), decide)


def hint(services: Services, row: ClaimRow[Any], attempt_ids: Collection[str]) -> None:
    if attempt_ids:
        from dibs.runtime import hints  # Most functions never send one.

        hints.send(services, row.pk, attempt_ids)
