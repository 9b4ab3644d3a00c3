"""How API keys, claim tokens and tickets are issued and read. Each says what it allows."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from math import ceil
from secrets import token_hex
from typing import Any

from dibs.model.codec import Invalid
from dibs.model.ids import digest
from dibs.model.keys import NOT_ISSUED, KeyRequest, NewKey
from dibs.model.limits import Limit
from dibs.model.problems import Code, Rejected
from dibs.model.times import TO_THE_SECOND
from dibs.runtime.keys.grants import Grant
from dibs.runtime.keys.keyring import Keyring
from dibs.runtime.settings import Settings

# Secret scanners can find a credential by its prefix.
_PREFIX = "dibs_"
# API Gateway takes 10,240 bytes for the request line and all of the headers. A `reason` in the
# query can need 2,400 of them.
_LONGEST_KEY = 6_500
_TICKET_LIFE = 120


def issue_key(
    keyring: Keyring,
    request: KeyRequest,
    now: datetime,
    seed: str = "",
    *,
    via: str | None = None,
    makers: Sequence[str] = (),
) -> NewKey:
    """The same `seed` and time give the same key. `Grant` explains `via` and `makers`."""
    nonce = digest(seed, now.isoformat())[:12] if seed else token_hex(6)
    expiry = ceil((now + request.expires_in).timestamp()) if request.expires_in else 0
    expiry = min([expiry, *(int(at.timestamp()) for at in map(expiry_of, makers) if at)])
    # The id holds the expiry, so that a revocation can be forgotten once the key has expired.
    key_id = f"key_{expiry:09x}{nonce}"
    claims: dict[str, Any] = {"jti": key_id, "scopes": sorted(set(request.scopes))}
    claims |= {kind.value: patterns for kind, patterns in request.limits.items()}
    key = _signed(keyring, claims | {"name": request.name, "via": via, "makers": list(makers)}, now)
    if len(key) > _LONGEST_KEY:
        raise Invalid("", "names more than fits in one key; use prefixes, or several keys")
    return NewKey(key_id, key, expiry_of(key_id))


def issue_token(
    keyring: Keyring,
    path: str,
    now: datetime,
    dead_after: float | None = None,
    unclaimed_window: datetime | None = None,
    makers: Sequence[str] = (),
) -> str:
    """`makers` is the lineage of the key that made the claim, if its caller does the work."""
    unclaimed = unclaimed_window and unclaimed_window.isoformat()
    claims = {"holds": path, "dead_after": dead_after, "unclaimed": unclaimed}
    return _signed(keyring, claims | {"makers": list(makers)}, now)


def issue_ticket(keyring: Keyring, subject: str, attempt_id: str, now: datetime) -> str:
    """It only opens a socket, and not for long, since a URL gets logged."""
    expiry = ceil(now.timestamp()) + _TICKET_LIFE
    return keyring.sign({"watches": [subject, attempt_id], "exp": expiry}, now)


def read_ticket(settings: Settings, ticket: str, now: datetime) -> tuple[str, str]:
    """The subject and the attempt that it lets its bearer watch."""
    claims = signing_keyring(settings).verify(ticket) if ticket.isascii() else None
    if not claims or "watches" not in claims or claims["exp"] <= now.timestamp():
        raise _refused("That ticket is wrong or old. Read again, and open the new `dibs-watch`.")
    subject, attempt_id = claims["watches"]
    return subject, attempt_id


def expiry_of(key_id: str) -> datetime | None:
    expiry = int(key_id.removeprefix("key_")[:9], 16) if key_id.startswith("key_") else 0
    return datetime.fromtimestamp(expiry, UTC) if expiry else None


def signing_keyring(settings: Settings) -> Keyring:
    if not (keyring := settings.keyring).keys:
        raise _refused("This stack has no signing key yet. Run `dibs init --stack NAME`.")
    return keyring


def read_grant(settings: Settings, bearer: str, now: datetime) -> Grant:
    keyring = signing_keyring(settings)
    claims = keyring.verify(bearer.removeprefix(_PREFIX)) if bearer.isascii() else None
    if claims is None or "watches" in claims:
        raise Rejected(Code.UNAUTHORIZED, NOT_ISSUED, not_issued=True)
    makers = tuple(claims.get("makers", ()))
    if "holds" in claims:
        window = datetime.fromisoformat(claims["unclaimed"]) if "unclaimed" in claims else None
        return Grant(
            holds=claims["holds"],
            dead_after=timedelta(seconds=claims.get("dead_after", 0)),
            unclaimed_window=window,
            is_revoked=settings.is_revoked(makers),
        )
    key_id, via = claims["jti"], claims.get("via")
    if settings.is_revoked([key_id]):
        raise _refused("That key was revoked. Ask an admin for a new one.")
    if (expiry := expiry_of(key_id)) and expiry <= now:
        raise _refused(f"That key expired at {expiry:{TO_THE_SECOND}}. Get a new one.")
    if settings.is_revoked(makers):
        raise _refused(f"That key came from {via}, and has ended with its maker. Get a new one.")
    limits = {kind: claims[kind] for kind in Limit if kind in claims}
    return Grant(key_id, frozenset(claims["scopes"]), limits, claims.get("name"), via, makers)


def _signed(keyring: Keyring, claims: dict[str, Any], now: datetime) -> str:
    return _PREFIX + keyring.sign({name: value for name, value in claims.items() if value}, now)


def _refused(detail: str) -> Rejected:
    return Rejected(Code.UNAUTHORIZED, detail)
