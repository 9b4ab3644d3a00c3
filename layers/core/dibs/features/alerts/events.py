"""An alert, an acknowledgement or a resolve, as Dibs accepted it."""

from datetime import datetime

from msgspec import Struct

from dibs.model.alerts import DEFAULT_WINDOW, Alert, State
from dibs.model.durations import Duration
from dibs.model.events import Actor


class Event(Struct, kw_only=True, omit_defaults=True):
    id: str
    """Made before any write, so that every copy of the event is recognised as the same."""
    state: State
    alert: Alert
    at: datetime
    """Orders the events of one key."""
    fingerprint: str = ""
    """Of a request that has an Idempotency-Key: what a resend must match."""
    window: Duration = DEFAULT_WINDOW
    channels: list[str] | None = None
    """Those that took the alert when it came, so that a channel added later is not told."""
    source_resolves: bool = False
    """Then the key fires until it is resolved, and not only until its window ends."""
    starts_at: datetime | None = None
    """By the source's clock, if it names its occurrences by their start."""
    ends_at: datetime | None = None
    actor: Actor | None = None
    """None for Dibs's own."""
    lapse_after: Duration | None = None
    """For a source that repeats itself: the key stops firing after this long with no word."""
    is_ack: bool = False
    expects: str | None = None
    """For what a person does: the id of the alert that they saw."""

    @property
    def is_firing(self) -> bool:
        return self.state is State.FIRING and not self.is_ack

    @property
    def is_resolve(self) -> bool:
        return self.state is State.RESOLVED

    @property
    def note(self) -> str | None:
        return self.actor.reason if self.actor else None


def resolve_of(key: str, event_id: str, at: datetime) -> Event:
    return Event(id=event_id, state=State.RESOLVED, alert=Alert(key=key, title=key), at=at)
