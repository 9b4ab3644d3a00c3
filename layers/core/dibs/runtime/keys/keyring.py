"""The secrets that sign keys and tokens, and the keys that are no longer honoured."""

from datetime import datetime
from functools import lru_cache
from secrets import token_hex, token_urlsafe
from typing import Any, Self

import jwt
from msgspec import Struct

from dibs.model.codec import encode
from dibs.model.events import LoggedEvent

_ALGORITHM = "HS256"


class SigningKey(Struct):
    id: str
    secret: str
    signs_from: datetime

    @classmethod
    def new(cls, signs_from: datetime) -> Self:
        return cls(token_hex(4), token_urlsafe(32), signs_from)

    def __repr__(self) -> str:
        return f"SigningKey({self.id})"


class Keyring(Struct):
    """Oldest first. Every key verifies; the newest whose time has come signs."""

    keys: list[SigningKey] = []
    format: int = 1
    events: list[LoggedEvent] = []
    """The last rotations and retirements."""

    def signer(self, now: datetime) -> SigningKey:
        return ([key for key in self.keys if key.signs_from <= now] or self.keys[:1])[-1]

    def sign(self, claims: dict[str, Any], now: datetime) -> str:
        # `jwt.encode` would write a name that is not ASCII as escapes, of three times the size.
        return jwt.api_jws.encode(
            encode(claims), self.signer(now).secret, _ALGORITHM, {"typ": None}
        )

    def verify(self, token: str) -> dict[str, Any] | None:
        """The claims of a token that one of the keys signed. The caller checks expiry."""
        verdicts = (_claims_of(token, key.secret) for key in reversed(self.keys))
        return next(filter(None, verdicts), None)


@lru_cache(maxsize=256)  # A few keys make most requests.
def _claims_of(token: str, secret: str) -> dict[str, Any] | None:
    try:
        return jwt.decode(token, secret, [_ALGORITHM], {"verify_exp": False})
    except jwt.InvalidTokenError:
        return None


class Revocations(Struct):
    ids: frozenset[str] = frozenset()
    format: int = 1
