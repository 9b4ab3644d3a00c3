"""Locks and their holds."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from dibs.model.claims import Attempt, Timing
from dibs.model.fields import Choice, Input, Waited, Watching, line

LONGEST_OWNER = 100


class LockRequest(Input, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 1
    """How many may hold the lock at once. All who use it at one time must agree."""
    wait: bool = True
    """Join the line if there is no room."""
    owner: Annotated[str, line(LONGEST_OWNER)] | None = None
    """Who asks, for people to read."""


class PollQuery(Input, kw_only=True):
    waited: Waited = 0
    watching: Watching = False


class HoldStatus(Choice):
    WAITING = "waiting"
    HELD = "held"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    DEAD = "dead"
    BROKEN = "broken"


class LockHold(Attempt, kw_only=True, omit_defaults=True):
    lock: str
    status: HoldStatus
    owner: str | None = None
    created_at: datetime
    slot: int | None = None
    """Once held: from 1 to the limit, and no other holder's. It can pick one of a pool."""
    position: int | None = None
    """While it waits: its place in line, from 1."""


class OwnLockHold(LockHold, kw_only=True):
    """The caller's hold, with what it needs to keep it."""

    token: str
    timing: Timing


class LockView(Struct):
    lock: str
    limit: int
    holders: list[LockHold]
    waiters: list[LockHold]
    """In order of arrival."""
