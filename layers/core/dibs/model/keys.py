"""API keys, as callers ask for them and get them."""

import re
from base64 import urlsafe_b64decode
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from dibs.model.codec import Invalid, decode
from dibs.model.durations import Duration
from dibs.model.fields import Choice, Input, ReasonQuery, clip, line
from dibs.model.limits import Limit, Limits

KEY_ID_PATTERN = r"key_[0-9a-f]{21}"
RULE_PREFIX = "trust."
"""How a key's maker starts if that is a trust rule, and not another key."""
DEFAULT_AUDIENCE = "dibs"
NOT_ISSUED = (
    "This Dibs did not issue that key, or has retired the key that signed it. "
    "Check that all of it was copied, or get a new one."
)


class Scope(Choice):
    PUBLISH = "publish"
    BUILD = "build"
    ALERT = "alert"
    SILENCE = "silence"
    JOB = "job"
    LOCK = "lock"
    INBOX = "inbox"
    WORKSPACE = "workspace"
    READ = "read"
    OPERATE = "operate"
    ADMIN = "admin"


_NEEDS_LIMIT = {
    Scope.PUBLISH: Limit.APPS,
    Scope.BUILD: Limit.APPS,
    Scope.ALERT: Limit.ALERTS,
    Scope.SILENCE: Limit.ALERTS,
    Scope.JOB: Limit.JOBS,
    Scope.LOCK: Limit.LOCKS,
    Scope.INBOX: Limit.INBOXES,
}
LONGEST_NAME = 100


class Permissions(Limits, kw_only=True):
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=len(Scope))]

    def __post_init__(self) -> None:
        for scope in self.scopes if self.limits else ():
            if scope is Scope.WORKSPACE:
                advice = "which a limited key could not use; create a separate key for it"
                raise Invalid("scopes", f"has `{scope}`, {advice}")
            if (kind := _NEEDS_LIMIT.get(scope)) and kind not in self.limits:
                raise Invalid(
                    "scopes",
                    f"has `{scope}`, but a limited key touches only what it names, and this one "
                    f"names no {kind.noun}; add `{kind}` (--{kind.noun}), or drop that scope",
                )


class KeyRequest(Permissions, kw_only=True):
    expires_in: Duration | None = None
    name: Annotated[str, line(LONGEST_NAME)] | None = None
    """Who or what uses the key. Its actions are shown under this name."""


class ExchangeRequest(Input, kw_only=True):
    token: str
    """An OIDC token."""


def display_name(key_id: str, name: str | None, via: str | None) -> str | None:
    """How an actor is shown. Anyone can name an unlisted key, so its maker is shown too."""
    name = name and _within(name, LONGEST_NAME)
    if not via:
        return name
    return f"{name or 'unnamed key ' + key_id[-6:]} (via {_within(via, LONGEST_NAME // 2)})"


def _within(name: str, most_bytes: int) -> str:
    """Hundreds of attempts can share a row, and each holds the name of its actor."""
    return clip(name, len(name.encode()[:most_bytes].decode(errors="ignore")))


class NewKey(Struct):
    id: str
    key: str
    expires_at: datetime | None = None


class KeyStatus(Choice):
    ACTIVE = "active"
    REVOKED = "revoked"
    EXPIRED = "expired"
    RETIRED = "retired"
    """The signing key that signed it was retired."""


class KeyRecord(Struct, kw_only=True):
    id: str
    name: str | None
    scopes: list[str]
    apps: list[str] | None
    jobs: list[str] | None = None
    locks: list[str] | None = None
    alerts: list[str] | None = None
    inboxes: list[str] | None = None
    created_by: str
    """The id of the key that created it, or `dibs init`."""
    creator: str | None = None
    """The name of whoever created it."""
    created_at: datetime
    expires_at: datetime | None


class KeyView(KeyRecord, kw_only=True):
    status: KeyStatus


class RevokeQuery(ReasonQuery, kw_only=True):
    descendants: bool = False
    """Also revoke the listed keys that it made, and those that they made."""


class Revoked(Struct):
    id: str
    record: KeyView | None
    """None for a mistyped id, a key that lasts an hour at most, or one from before records."""
    descendants: list[KeyView] = []
    """The listed keys that come from it. Those that are `active` live on."""


def id_of(id_or_key: str) -> str | None:
    """A key's id, given either of them. Whether the key is genuine is not checked."""
    found = id_or_key.strip()
    if found.count(".") == 2:
        try:
            claims = decode(urlsafe_b64decode(found.split(".")[1] + "=="), dict[str, Any])
        except ValueError:
            return None
        found = str(claims.get("jti"))
    return found if re.fullmatch(KEY_ID_PATTERN, found) else None
