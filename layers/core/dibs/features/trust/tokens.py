"""Reads an OIDC token, and checks its time and its signature."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import jwt

from dibs.config.trust import KeySet, flatten
from dibs.features.trust.rules import Untrusted

# No HMAC, whose secret would be the public key.
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_SKEW_SECONDS = 30


class IdToken:
    """Its claims are only the caller's word until `is_signed_by` says otherwise."""

    def __init__(self, text: str) -> None:
        self._text = text.strip()
        try:
            parts = jwt.decode_complete(self._text, options={"verify_signature": False})
            self.claims = flatten(parts["payload"])
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise Untrusted("it is not a JWT") from None
        self._header, self._payload = parts["header"], parts["payload"]
        if self._header.get("alg") not in _ALGORITHMS:
            raise Untrusted(f"its algorithm is none of {', '.join(_ALGORITHMS)}")

    def check_time(self, now: datetime) -> None:
        start, end = self._payload.get("nbf", 0), self._payload.get("exp")
        if not (isinstance(start, int | float) and isinstance(end, int | float)):
            raise Untrusted("it has no `exp`, or its times are not numbers")
        if not end > now.timestamp() - _SKEW_SECONDS:
            raise Untrusted("it has expired")
        if not start <= now.timestamp() + _SKEW_SECONDS:
            raise Untrusted("it is not valid yet")

    def is_signed_by(self, key_sets: Iterable[KeySet]) -> bool:
        return any(self._fits(key) for each in key_sets for key in each.keys)

    def _fits(self, key: dict[str, Any]) -> bool:
        algorithm, key_id = self._header["alg"], self._header.get("kid")
        wanted = {"alg": algorithm, "use": "sig"} | ({"kid": key_id} if key_id else {})
        if any(key.get(name, value) != value for name, value in wanted.items()):
            return False
        try:
            jwt.PyJWS().decode(self._text, jwt.PyJWK(key, algorithm), [algorithm])
        except jwt.exceptions.MissingCryptographyError:
            raise
        except jwt.PyJWTError:
            return False
        return True
