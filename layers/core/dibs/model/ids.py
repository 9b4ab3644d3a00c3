"""Identifiers."""

from datetime import datetime
from hashlib import sha256
from secrets import token_hex

_NONCE_DIGITS = 12


def new_id(now: datetime, idempotency_key: str | None = None) -> str:
    """An id that sorts by time. Ids made for the same idempotency key share their nonce."""
    nonce = digest(idempotency_key) if idempotency_key else token_hex(_NONCE_DIGITS // 2)
    return f"{time_prefix(now)}{token_hex(2)}{nonce[:_NONCE_DIGITS]}"


def id_at(moment: datetime, name: str) -> str:
    """An id that sorts like the others, and is the same each time."""
    return f"{time_prefix(moment)}{digest(name)[:16]}"


def time_prefix(moment: datetime) -> str:
    return f"{round(moment.timestamp() * 1000):012x}"


def nonce_of(identifier: str) -> str:
    return identifier[-_NONCE_DIGITS:]


def digest(*parts: str) -> str:
    """A short, stable name for `parts` that is safe in any header, key or message attribute."""
    return sha256("\0".join(parts).encode()).hexdigest()[:32]
