"""Effects: the work that follows from a decision, as it travels through the queues."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

from dibs.model.alerts import Severity
from dibs.model.durations import Duration
from dibs.model.events import Kind, LoggedEvent
from dibs.model.verify import is_verify_key, is_verify_name

MESSAGE_FORMAT = 2
"""The newest. A kind of message takes it only when that kind changes."""


class Lane(StrEnum):
    """The queues. They are separate so that a flood in one delays neither of the others."""

    WORK = "work"
    URGENT = "urgent"
    ALERTS = "alerts"


class Effect(Struct, kw_only=True):
    """A queue message. Each kind spells out its `tag`. Tag and fields are a stored format."""

    id: str
    """The same whenever this effect is derived again, so that receivers can drop repeats."""
    format: int = 1

    @classmethod
    def tag(cls) -> str:
        return str(cls.__struct_config__.tag)

    @classmethod
    def upgrade(cls, message: dict[str, Any]) -> dict[str, Any]:
        """A message of an older format than the newest, as this kind is today."""
        return message

    @property
    def lane(self) -> Lane:
        return Lane.WORK

    @property
    def group(self) -> str:
        """Effects of one group are performed in order, and wait for no other group."""
        raise NotImplementedError

    def describe(self) -> str:
        """Completes the sentence "Dibs could not …"."""
        raise NotImplementedError


class OwnAlert(Effect, kw_only=True, tag="OwnAlert"):
    """Raises one of Dibs's own alerts or, with no title, resolves it. Any feature may send it."""

    key: str
    at: datetime
    severity: Severity = Severity.P2
    title: str | None = None
    body: str | None = None
    window: Duration | None = None
    """For how long it is deduped, if not for the usual time."""
    is_paced: bool = False
    """Only on what 0.2.0 queued. Its sender spaced out the repeats, so they are not deduped."""
    restates: str | None = None
    """It has no news for a key whose last alert has an id that starts with this."""

    @property
    def lane(self) -> Lane:
        return Lane.ALERTS

    @property
    def group(self) -> str:
        return f"own-alert {self.key}"

    def describe(self) -> str:
        return f"update its alert {self.key}"


class LogEvent(Effect, kw_only=True, tag="LogEvent"):
    """Adds an event to the log."""

    event: LoggedEvent

    @property
    def group(self) -> str:
        """A few, so that a storm of alerts cannot take the account's concurrency."""
        return f"log {zlib.crc32(self.event.subject.encode()) % 3}"

    def describe(self) -> str:
        return f"log the event {self.event.action} of {self.event.subject}"


def to_log(events: Iterable[LoggedEvent]) -> Iterator[LogEvent]:
    """What `dibs verify` does is left out, as it is of every list."""
    for event in events:
        is_claim = event.kind in {Kind.APP, Kind.JOB, Kind.LOCK}
        is_test_alert = event.kind is Kind.ALERT and is_verify_key(event.subject)
        if not (is_test_alert or (is_claim and is_verify_name(event.subject))):
            yield LogEvent(id=f"log-{event.id}", event=event)


@dataclass
class DeliveryFailed(Exception):
    """A destination did not take an effect."""

    cause: str
    """Completes the sentence "The destination …"."""
    _: KW_ONLY
    permanent: bool = False
    retry_after: float = 0
    untouched: bool = False
    """The destination certainly did no work, so even non-idempotent work may be resent."""
    unanswered: bool = False
    """It may have the request, and be working on it."""
    status: int | None = None
    said: str = ""
    """The start of its answer. A webhook's may quote a secret, so only an admin sees those."""

    def __str__(self) -> str:
        return self.cause


@dataclass
class NotYet(Exception):
    """The effect's time has not come. It is postponed, and so is the rest of its group."""

    seconds: float
