"""API keys, as callers ask for them and get them."""

import re
from base64 import urlsafe_b64decode
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from dibs.model.codec import Invalid, decode
from dibs.model.durations import Duration
from dibs.model.fields import NAME_PATTERN, Choice, Input, line, shaped

KEY_ID_PATTERN = r"key_[0-9a-f]{21}"
NOT_ISSUED = (
    "This Dibs did not issue that key, or has retired the key that signed it. "
    "Check that all of it was copied, or get a new one."
)
AppPattern = Annotated[
    str, shaped(rf"{NAME_PATTERN}\*?", "an app's name, or a prefix such as acme-*")
]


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
    ADMIN = "admin"


_ABOUT_APPS = {Scope.PUBLISH, Scope.BUILD, Scope.READ, Scope.ADMIN}


class KeyRequest(Input, kw_only=True):
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=len(Scope))]
    # 32 names of full length still leave the key within API Gateway's limit on headers.
    apps: Annotated[list[AppPattern], Meta(min_length=1, max_length=32)] | None = None
    expires_in: Duration | None = None
    name: Annotated[str, line(100)] | None = None

    def __post_init__(self) -> None:
        if self.apps and (useless := [scope for scope in self.scopes if scope not in _ABOUT_APPS]):
            raise Invalid(
                "scopes",
                f"has `{useless[0]}`, which a key limited to apps could not use; "
                "create a separate key for it",
            )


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
    created_by: str
    """The id of the key that created it, or `dibs init`."""
    created_at: datetime
    expires_at: datetime | None


class KeyView(KeyRecord, kw_only=True):
    status: KeyStatus


class Revoked(Struct):
    id: str
    record: KeyView | None
    """None for a mistyped id, a key that lasts an hour at most, or one from before records."""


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
