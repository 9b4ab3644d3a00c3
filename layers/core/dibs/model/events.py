"""The event log: who did what, and how things ended."""

from datetime import datetime
from secrets import token_hex
from typing import Annotated

from msgspec import Meta, Struct

from dibs.model.durations import Duration
from dibs.model.fields import Choice, PageQuery, Why, clip
from dibs.model.ids import digest, time_prefix

EVENTS_KEPT_FOR = Duration(days=366)
_LONGEST_DETAIL = 500


class Kind(Choice):
    """What an event's subject is."""

    APP = "app"
    JOB = "job"
    CHECK = "check"
    LOCK = "lock"
    ALERT = "alert"
    SILENCE = "silence"
    WORKSPACES = "workspaces"
    KEY = "key"
    CONFIG = "config"


class LoggedEvent(Struct, kw_only=True):
    id: str
    """Ids sort by time, and a cause before its effect."""
    at: datetime
    actor: str | None
    """The name of whoever acted, or whose work it was."""
    key_id: str | None = None
    action: str
    """Such as `app.freeze` for what someone did, or `deployment.failed` for how work ended."""
    kind: Kind
    subject: str
    detail: str | None = None
    reason: str | None = None
    """As the actor gave it."""
    attempt_id: str | None = None
    """The deployment, run, hold or silence that it is about."""
    host: str | None = None

    def __post_init__(self) -> None:
        self.detail = self.detail and clip(self.detail, _LONGEST_DETAIL)


class Actor(Struct, frozen=True, omit_defaults=True):
    """Who acts, and why."""

    name: str | None = None
    """None for a key that carries no name. Its record may have one."""
    key_id: str | None = None
    reason: str | None = None

    def event(
        self,
        action: str,
        kind: Kind,
        subject: str,
        at: datetime,
        detail: str | None = None,
        *,
        cause: str | None = None,
        attempt_id: str | None = None,
        host: str | None = None,
        is_ending: bool = False,
    ) -> LoggedEvent:
        """An event that is derived from a row names its `cause`, so that its id is repeatable."""
        unique = digest(action, subject, cause) if cause else token_hex(8)
        # Within one instant, an action can end work, and an ending can raise or resolve an alert.
        rank = 2 if kind is Kind.ALERT else 1 if is_ending else 0
        return LoggedEvent(
            id=f"{time_prefix(at)}{rank}{unique[:15]}",
            at=at,
            actor=self.name,
            key_id=self.key_id,
            action=action,
            kind=kind,
            subject=subject,
            detail=detail,
            reason=self.reason,
            attempt_id=attempt_id,
            host=host,
        )


DIBS = Actor("Dibs")


class EventQuery(PageQuery, kw_only=True):
    since: Duration | None = None
    """How far back to go. By default, the whole year."""
    search: Why | None = None
    """Words that an event must all have, in any field and whatever their case."""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
