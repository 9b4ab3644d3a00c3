"""What a holder is given with its claim: a token for that one attempt, and its timing."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from msgspec import structs

from dibs.claims.rows import ClaimRow
from dibs.model.claims import Attempt
from dibs.runtime.keys.signed import issue_token
from dibs.runtime.services import Services

H = TypeVar("H", bound=Attempt)


def with_token(
    services: Services,
    row: ClaimRow[Any],
    attempt: Attempt,
    kind: type[H],
    unclaimed_window: datetime | None = None,
) -> H:
    """The answer to a caller that does the work itself."""
    credentials = _credentials(
        services, row.path_of(attempt.id), unclaimed_window, attempt.revocable_by
    )
    return kind(**structs.asdict(attempt), **credentials)


def holder_details(
    services: Services, path: str, unclaimed_window: datetime | None = None
) -> dict[str, object]:
    """What a webhook tells a holder that Dibs starts, about the attempt at `path`."""
    return {
        **_credentials(services, path, unclaimed_window),
        "heartbeat_url": f"{services.url}{path}/heartbeat",
        "finish_url": f"{services.url}{path}/finish",
    }


def _credentials(
    services: Services, path: str, unclaimed_window: datetime | None, makers: Sequence[str] = ()
) -> dict[str, Any]:
    timing, now = services.settings.config.claims.timing, services.clock.now()
    keyring = services.settings.keyring
    token = issue_token(keyring, path, now, timing.dead_after, unclaimed_window, makers)
    return {"token": token, "timing": timing}
