"""The life of the signing keys. Operators run these, with AWS credentials."""

from datetime import datetime, timedelta

from dibs.config.pushed import MOST_EVENTS
from dibs.model.events import Actor, Kind
from dibs.runtime.keys.keyring import Keyring, SigningKey
from dibs.runtime.settings import Settings

# Every function has read the new key before any function signs with it.
_SPREADING = timedelta(minutes=2)
# A revocation from before the oldest key signed is forgotten, and an operator's clock may be ahead.
_CLOCK_ERROR = timedelta(days=2)


def ensure_keyring(settings: Settings, now: datetime) -> Keyring:
    """Create the first signing key, unless there is one. Two callers at once get the same."""
    found = settings.keyring
    first = SigningKey.new(now - _CLOCK_ERROR)
    return found if found.keys else settings.create_keyring(Keyring([first]))


def rotate(settings: Settings, actor: Actor, now: datetime) -> SigningKey:
    """Add a signing key. Everything that the older ones signed keeps working."""
    old, new = ensure_keyring(settings, now), SigningKey.new(now + _SPREADING)
    event = actor.event("key.rotate", Kind.KEY, f"signing key {new.id}", now)
    settings.push_keyring(Keyring([*old.keys, new], events=[*old.events, event][-MOST_EVENTS:]))
    return new


def retire(settings: Settings, actor: Actor, now: datetime) -> list[SigningKey]:
    """Drop the keys that no longer sign, which ends every API key and token that they signed."""
    old = settings.keyring
    retired = [key for key in old.keys if key.signs_from <= now][:-1]
    if retired:
        subject = f"signing key {', '.join(key.id for key in retired)}"
        events = [*old.events, actor.event("key.retire", Kind.KEY, subject, now)]
        settings.push_keyring(Keyring(old.keys[len(retired) :], events=events[-MOST_EVENTS:]))
    return retired
