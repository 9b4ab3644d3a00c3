"""What a bearer credential allows: how one is issued, and how one is read."""

from datetime import UTC, datetime, timedelta
from math import ceil
from secrets import token_hex

from msgspec import Struct

from dibs.model.ids import digest
from dibs.model.keys import NOT_ISSUED, KeyRequest, NewKey, Scope
from dibs.model.problems import Code, Rejected
from dibs.model.times import TO_THE_SECOND
from dibs.runtime.keys.keyring import Keyring, Revocations

# Secret scanners can find a credential by its prefix.
_PREFIX = "dibs_"
_SEPARATORS = "-._"


class Grant(Struct, frozen=True):
    key_id: str | None = None
    scopes: frozenset[str] = frozenset()
    apps: tuple[str, ...] | None = None
    holds: str | None = None
    """For a claim token: the path of the one attempt that it may heartbeat and finish."""
    dead_after: timedelta = timedelta(0)
    """For a claim token: for how long its holder was told that a heartbeat keeps the claim."""
    unclaimed_window: datetime | None = None
    """For the token of a run that failed open: its window."""

    def has(self, *any_of: Scope) -> bool:
        return not self.scopes.isdisjoint((Scope.ADMIN, *any_of))

    def covers(self, app: str) -> bool:
        return self.apps is None or any(_matches(app, pattern) for pattern in self.apps)


def _matches(app: str, pattern: str) -> bool:
    """The `*` of `acme-*` takes no further `-`, or it would take the apps of `acme-corp` too."""
    prefix, star, _ = pattern.partition("*")
    if star and prefix[-1] in _SEPARATORS:
        return app.rpartition(prefix[-1])[0] == prefix[:-1]
    return app.startswith(prefix) if star else app == pattern


def issue_key(keyring: Keyring, request: KeyRequest, now: datetime, seed: str = "") -> NewKey:
    """The same `seed` and time give the same key."""
    nonce = digest(seed, now.isoformat())[:12] if seed else token_hex(6)
    expiry = ceil((now + request.expires_in).timestamp()) if request.expires_in else 0
    # The id holds the expiry, so that a revocation can be forgotten once the key has expired.
    key_id = f"key_{expiry:09x}{nonce}"
    claims = {"jti": key_id, "scopes": sorted(set(request.scopes)), "apps": request.apps}
    signed = keyring.sign({name: value for name, value in claims.items() if value}, now)
    return NewKey(key_id, _PREFIX + signed, expiry_of(key_id))


def issue_token(
    keyring: Keyring,
    path: str,
    now: datetime,
    dead_after: float | None = None,
    unclaimed_window: datetime | None = None,
) -> str:
    unclaimed = unclaimed_window and unclaimed_window.isoformat()
    claims = {"holds": path, "dead_after": dead_after, "unclaimed": unclaimed}
    return _PREFIX + keyring.sign({name: value for name, value in claims.items() if value}, now)


def expiry_of(key_id: str) -> datetime | None:
    expiry = int(key_id.removeprefix("key_")[:9], 16)
    return datetime.fromtimestamp(expiry, UTC) if expiry else None


def read_grant(keyring: Keyring, revoked: Revocations, bearer: str, now: datetime) -> Grant:
    if not keyring.keys:
        raise _refused("This stack has no signing key yet. Run `dibs init --stack NAME`.")
    claims = keyring.verify(bearer.removeprefix(_PREFIX)) if bearer.isascii() else None
    if claims is None:
        raise Rejected(Code.UNAUTHORIZED, NOT_ISSUED, not_issued=True)
    if "holds" in claims:
        window = datetime.fromisoformat(claims["unclaimed"]) if "unclaimed" in claims else None
        dead_after = timedelta(seconds=claims.get("dead_after", 0))
        return Grant(holds=claims["holds"], dead_after=dead_after, unclaimed_window=window)
    key_id = claims["jti"]
    if key_id in revoked.ids:
        raise _refused("That key was revoked. Ask an admin for a new one.")
    if (expiry := expiry_of(key_id)) and expiry <= now:
        raise _refused(f"That key expired at {expiry:{TO_THE_SECOND}}. Get a new one.")
    apps = tuple(claims["apps"]) if "apps" in claims else None
    return Grant(key_id, frozenset(claims["scopes"]), apps)


def _refused(detail: str) -> Rejected:
    return Rejected(Code.UNAUTHORIZED, detail)
