"""What Dibs gives to a holder that it starts itself."""

from datetime import datetime

from dibs.keys.grants import issue_token
from dibs.services import Services


def holder_details(
    services: Services, path: str, unclaimed_window: datetime | None = None
) -> dict[str, object]:
    """How to keep and end the attempt at `path`."""
    return {
        "token": issue_token(
            services.settings.keyring, path, services.clock.now(), unclaimed_window
        ),
        "heartbeat_url": f"{services.url}{path}/heartbeat",
        "finish_url": f"{services.url}{path}/finish",
        "timing": services.settings.config.claims.timing,
    }
