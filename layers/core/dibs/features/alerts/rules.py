"""An alert key's state, and what each event does to it. Pure."""

from datetime import datetime, timedelta

from msgspec import Struct, structs

from dibs.features.alerts.events import Event
from dibs.model.alerts import Happening, Reason, Severity
from dibs.model.events import Actor
from dibs.model.ids import digest
from dibs.model.problems import KEY_REUSED, Code, Problem, problem

KEPT_FOR = timedelta(days=30)
TIMELINE_LENGTH = 12
_TICK = timedelta(milliseconds=1)
# A replica that lags is minutes behind. Later, the same start means that the resolve was wrong,
# as it is when Alertmanager only stopped hearing from Prometheus.
_REPLICA_LAG = timedelta(minutes=15)


class Moment(Struct, array_like=True, omit_defaults=True):
    at: datetime
    what: Happening
    severity: Severity
    mark: str
    """Of the event's id, by which a resend is recognised."""
    fingerprint: str = ""
    actor: Actor | None = None

    @classmethod
    def of(cls, event: Event, what: Happening) -> "Moment":
        severity = event.alert.severity
        return cls(event.at, what, severity, mark_of(event), event.fingerprint, event.actor)


class Key(Struct, kw_only=True):
    event: Event | None = None
    """The newest alert to be accepted."""
    resolve: Event | None = None
    """The resolve that came after it. It stays, so that a late alert cannot pass it."""
    ack: Event | None = None
    began: Moment | None = None
    """When it last began to fire. The timeline may have dropped that."""
    changed_at: datetime | None = None
    until: datetime | None = None
    """It fires until then, unless it is resolved."""
    has_expired: bool | None = None
    """The sweep has seen `until` pass, and so logged that."""
    window_ends: datetime | None = None
    """Set where that is not `until`."""
    starts_at: datetime | None = None
    suppressed: int = 0
    repeats: int = 0
    accepted_repeats: int = 0
    repeated_at: datetime | None = None
    timeline: list[Moment] = []
    """Oldest first."""
    repeat_marks: list[str] = []
    """Of the last repeats to be counted, oldest first. They outlast a resolve."""

    @property
    def window_until(self) -> datetime | None:
        return self.until and (self.window_ends or self.until)

    @property
    def began_at(self) -> datetime | None:
        moments = [self.began] if self.began else self.timeline
        raised = [each.at for each in moments if each.what is Happening.RAISED]
        return raised[-1] if raised else self.event.at if self.event else None

    @property
    def is_ended_by_source(self) -> bool:
        """A person's resolve says nothing of whether the source still fires."""
        return self.resolve is not None and self.resolve.starts_at is not None

    def is_firing(self, now: datetime) -> bool:
        return self.until is not None and now < self.until

    def is_current(self, event: Event | None) -> bool:
        """Whether an alert came since the key last began to fire."""
        return event is not None and self.began_at is not None and self.began_at <= event.at

    def fire(self, event: Event, now: datetime, *, is_live: bool) -> Reason | Problem:
        """An event that is not live waited in a queue, and takes its place by its own time."""
        earlier = self._moment_of(event)
        if earlier and earlier.fingerprint != event.fingerprint:
            return KEY_REUSED
        if earlier or repeat_mark_of(event) in self.repeat_marks or self._has_ended(event, now):
            if self.resolve and not is_live and self.resolve.at < event.at:
                # It may have been sent while the table was down, so the resolve must follow it.
                self._close(structs.replace(self.resolve, id=digest(event.id)), event.at)
            return _reason_for(event, earlier.what) if earlier else Reason.DUPLICATE
        if self._covers(event, now):
            return Reason.DUPLICATE
        if self.changed_at and event.at < self.changed_at and not is_live:
            self.event = self.event or event
            self._note(event, Happening.RAISED)
            return _reason_for(event, Happening.RAISED)
        what = self._happening(event, now)
        self.open(structs.replace(event, at=max(event.at, self.changed_at or event.at)), what)
        return _reason_for(event, what)

    def open(self, event: Event, what: Happening) -> None:
        self.event, self.resolve, self.changed_at = event, None, event.at
        self.until, self.window_ends, self.has_expired = event.at + event.window, None, None
        if event.source_resolves:
            self.window_ends = self.until
            self.until = (
                event.at + event.lapse_after if event.lapse_after else self.until + KEPT_FOR
            )
        self.starts_at, self.suppressed = event.starts_at, 0
        if what is Happening.RAISED:
            self.began, self.repeated_at = Moment.of(event, what), None
            self.repeats = self.accepted_repeats = 0
        else:
            self.repeats, self.accepted_repeats = self.repeats + 1, self.accepted_repeats + 1
        if what is not Happening.REPEATED or event.alert.severity is Severity.P0:
            self.ack = None
        self._note(event, what)

    def acknowledge(self, ack: Event) -> Problem | None:
        """An alert whose window has ended can be acknowledged, since it may yet escalate."""
        if earlier := self._moment_of(ack):
            return KEY_REUSED if earlier.fingerprint != ack.fingerprint else None
        if self.event is None:
            return problem(Code.NOT_FOUND, "No alert of the last 30 days has that key. Check it.")
        if self.resolve:
            return problem(Code.CHANGED, "That alert is resolved, so nobody needs to take it.")
        if refusal := self._has_changed(ack):
            return refusal
        alert = structs.replace(self.event.alert, body=None, labels={})
        self.ack = structs.replace(ack, alert=alert, at=max(ack.at, self.event.at))
        self._note(self.ack, Happening.ACKNOWLEDGED)
        return None

    def end(self, event: Event, *, is_live: bool) -> Problem | None:
        """A live resolve ends whatever it finds, and any other only what came before it."""
        if earlier := self._moment_of(event):
            return KEY_REUSED if earlier.fingerprint != event.fingerprint else None
        if refusal := self._has_changed(event):
            return refusal
        if event.expects and self.resolve:
            return problem(Code.CHANGED, "That alert was resolved since you read it. Look again.")
        if event.starts_at and self.starts_at:
            is_current = event.starts_at >= self.starts_at or (
                event.ends_at is not None and event.ends_at > self.starts_at
            )
            is_new = not self.is_ended_by_source or event.starts_at > self.starts_at
            applies = is_current and is_new
        else:
            raised = filter(None, [self.event.at if self.event else None, self.repeated_at])
            applies = is_live or all(each <= event.at for each in raised)
        if applies:
            self.starts_at = max(filter(None, [self.starts_at, event.starts_at]), default=None)
            by = self.resolve.actor if self.resolve else event.actor  # Whoever was first ended it.
            self._close(
                structs.replace(event, alert=(self.event or event).alert, actor=by), event.at
            )
            self._note(
                structs.replace(self.resolve or event, actor=event.actor), Happening.RESOLVED
            )
        return None

    def _close(self, resolve: Event, at: datetime) -> None:
        at = max([at, *(each + _TICK for each in (self.changed_at, self.repeated_at) if each)])
        self.resolve, self.changed_at = structs.replace(resolve, at=at), at + _TICK
        self.until = self.window_ends = self.ack = None

    def _has_changed(self, event: Event) -> Problem | None:
        if event.expects and self.event and event.expects != self.event.id:
            detail = "The alert has fired again since you read it, so nothing was done. Look again."
            return problem(Code.CHANGED, detail)
        return None

    def _covers(self, event: Event, now: datetime) -> bool:
        """Whether what was accepted before makes `event` a repeat."""
        if not (self.event and self.window_until and self.is_firing(now)):
            return False
        if event.starts_at and self.starts_at:
            is_p0 = event.alert.severity is Severity.P0
            if event.starts_at < self.starts_at or (is_p0 and event.starts_at == self.starts_at):
                return True
        return event.at < self.window_until and event.alert.is_covered_by(self.event.alert.severity)

    def _has_ended(self, event: Event, now: datetime) -> bool:
        """Whether `event` is of an occurrence whose resolve has come already."""
        if not (event.starts_at and self.resolve and self.starts_at and self.is_ended_by_source):
            return False
        began_before = event.starts_at <= self.starts_at or (
            self.resolve.ends_at is not None and event.starts_at < self.resolve.ends_at
        )
        return began_before and now < self.resolve.at + _REPLICA_LAG

    def _happening(self, event: Event, now: datetime) -> Happening:
        if not (self.event and self.is_firing(now)):
            return Happening.RAISED
        is_worse = event.alert.severity < self.event.alert.severity
        return Happening.ESCALATED if is_worse else Happening.REPEATED

    def _moment_of(self, event: Event) -> Moment | None:
        return next((each for each in self.timeline if each.mark == mark_of(event)), None)

    def _note(self, event: Event, what: Happening) -> None:
        moments = sorted([*self.timeline, Moment.of(event, what)], key=lambda each: each.at)
        self.timeline = moments[-TIMELINE_LENGTH:]


def mark_of(event: Event) -> str:
    return digest(event.id)[:10]


def repeat_mark_of(event: Event) -> str:
    """It covers the body, so that a different alert is never taken for a repeat's resend."""
    return digest(event.id, event.fingerprint)[:10]


def _reason_for(event: Event, what: Happening) -> Reason:
    if event.alert.severity is Severity.P0:
        return Reason.P0
    return Reason.ESCALATED if what is Happening.ESCALATED else Reason.FIRST
