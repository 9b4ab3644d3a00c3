"""The life of the signing keys. Operators run these, with AWS credentials."""

from datetime import datetime

from dibs.keys.keyring import Keyring, SigningKey
from dibs.model.problems import StoreUnreachable
from dibs.settings import Settings


def ensure_keyring(settings: Settings, now: datetime) -> Keyring:
    """Create the first signing key, unless there is one. Two callers at once get the same."""
    if not settings.keyring.keys:
        try:
            settings.push_keyring(Keyring([SigningKey.new(now)]), overwrite=False)
        except StoreUnreachable:
            if not settings.keyring.keys:
                raise
    return settings.keyring
