"""What one channel has been told about one key, and what it is still owed. Pure."""

from datetime import datetime, timedelta
from typing import Self

from msgspec import Struct, structs

from dibs.features.alerts.delivery.failures import SendFailure
from dibs.features.alerts.events import Event
from dibs.features.alerts.rules import mark_of
from dibs.model.alerts import DeliveryStatus, Hold, Severity
from dibs.model.ids import digest

FLAP_WINDOW = timedelta(minutes=10)
MOST_INCIDENTS = 10
_FLAPS = 3
_REMEMBERED = 64
_TIMELINE_LENGTH = 6


class Owed(Struct, kw_only=True, omit_defaults=True):
    """An alert, a reminder of one, an acknowledgement or a resolve."""

    event: Event
    is_reminder: bool = False
    since: datetime | None = None
    """The time of the earliest alert that it has replaced while it was held."""
    hold: Hold | None = None
    """What held it back at the last look."""
    is_escalating: bool = False
    """It has waited for `after` while nothing muted it, so other channels have heard of it."""
    failure: SendFailure | None = None

    @property
    def is_alert(self) -> bool:
        return self.event.is_firing and not self.is_reminder


class Outcome(Struct, array_like=True):
    status: DeliveryStatus
    at: datetime
    detail: str | None = None


class DeliveryState(Struct, kw_only=True, omit_defaults=True):
    """Its lists are replaced, and never changed in place."""

    owed: list[Owed] = []
    """Oldest first."""
    settled: list[str] = []
    """The marks of the last alerts that were sent or dropped, by which a copy is recognised."""

    # These four are written before a send, so they hold whether or not it is answered.
    incidents: list[str] = []
    """What may be open at the channel: "" for the key itself, and a mark for each P0."""
    fired_at: datetime | None = None
    """The time of the newest alert that it may have. An older resolve would be untrue."""
    resolve_tried_at: datetime | None = None
    tried_at: datetime | None = None

    told: Event | None = None
    """The newest alert that it is known to have, until it is told of the end."""
    told_at: datetime | None = None
    told_ack: str | None = None
    resolves_sent: int = 0
    openings: list[datetime] = []
    """The last few times that the key began to fire."""
    is_flapping: bool = False
    last: Outcome | None = None
    sent: list[Outcome] = []

    def copy(self) -> Self:
        return structs.replace(self, owed=[structs.replace(each) for each in self.owed])

    def knows(self, event: Event) -> bool:
        is_settled = event.is_firing and mark_of(event) in self.settled
        return is_settled or any(e.event.id == event.id for e in self.owed)

    def add(self, owed: Owed) -> None:
        if owed.is_reminder or not self.knows(owed.event):
            self.owed = sorted([*self.owed, owed], key=lambda each: each.event.at)

    def drop(self, owed: Owed) -> None:
        self.owed = [each for each in self.owed if each is not owed]
        if owed.is_alert:
            self.settled = [mark_of(owed.event), *self.settled][:_REMEMBERED]

    def correct_time(self, event: Event) -> None:
        """A key puts its alert after its last resolve. A copy that failed open may be earlier."""
        for owed in self.owed:
            owed.event = event if owed.event.id == event.id else owed.event
        self.owed = sorted(self.owed, key=lambda each: each.event.at)
        if self.told and self.told.id == event.id and self.told.at < event.at:
            self.told, self.fired_at = event, max(event.at, self.fired_at or event.at)

    def begins_to_flap(self, event: Event) -> bool:
        recent = [each for each in self.openings if abs(event.at - each) < FLAP_WINDOW]
        return self._is_opened_by(event) and len(recent) >= _FLAPS - 1

    def note_try(self, event: Event, now: datetime) -> None:
        self.tried_at = now
        if event.is_firing:
            self.incidents = list(dict.fromkeys([*self.incidents, incident_of(event)]))
            self.fired_at = max(event.at, self.fired_at or event.at)
        elif event.is_resolve:
            # The channel may have closed it, so the next alert must not be damped.
            self.resolve_tried_at, self.is_flapping = now, False

    def note_sent(self, owed: Owed, now: datetime) -> None:
        event, status, detail = owed.event, DeliveryStatus.DELIVERED, None
        if owed.is_reminder:
            self.told_at, detail = now, "reminder"
        elif event.is_firing:
            self._open(event, now)
        elif event.is_resolve:
            self.told, self.incidents = None, []
            self.resolves_sent, status = self.resolves_sent + 1, DeliveryStatus.RESOLVED
        else:
            self.told_ack, detail = event.id, "acknowledgement"
        self.drop(owed)
        self.last = Outcome(status, now, detail)
        self.sent = [*self.sent, self.last][-_TIMELINE_LENGTH:]

    def owe_again(self, event: Event, now: datetime) -> None:
        """Under a new id, or a receiver would drop it as a repeat."""
        self.add(Owed(event=structs.replace(event, id=digest(event.id, str(now)))))

    def _open(self, event: Event, now: datetime) -> None:
        if self._is_opened_by(event):
            self.is_flapping = self.begins_to_flap(event)
            self.openings = [*self.openings, event.at][-_FLAPS:]
        self.note_try(event, now)
        self.incidents, self.told_at = self.incidents[-MOST_INCIDENTS:], now
        if self.told is None or self.told.at <= event.at:
            self.told = event
        elif event.alert.severity < self.told.alert.severity and not any(
            each.is_alert and each.event.at == self.told.at for each in self.owed
        ):
            self.owe_again(self.told, now)  # So that the last word has today's severity.

    def _is_opened_by(self, event: Event) -> bool:
        is_newest = self.fired_at is None or self.fired_at <= event.at
        return is_newest and self.told is None and event.alert.severity is not Severity.P0


def incident_of(event: Event) -> str:
    """A P0 is an incident of its own, since a pager stays quiet on one that is acknowledged."""
    return mark_of(event) if event.alert.severity is Severity.P0 else ""
