"""The webhook of Alertmanager and of Grafana, as events."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from dibs.features.alerts.actions import Intake
from dibs.features.alerts.effects import Record
from dibs.features.alerts.events import Event
from dibs.model.alerts import (
    DEFAULT_LAPSE,
    DEFAULT_WINDOW,
    OWN_PREFIX,
    Alert,
    AlertAnswer,
    IntakeAnswer,
    LabelValue,
    Outcome,
    Severity,
    State,
    labels_as_text,
)
from dibs.model.codec import first_to_fit
from dibs.model.durations import Duration
from dibs.model.events import Actor
from dibs.model.fields import Input, clip, one_line
from dibs.model.ids import digest, new_id
from dibs.model.limits import Limit
from dibs.runtime.http.routing import Request
from dibs.runtime.services import Services

LARGEST_PAYLOAD = 4_000_000
# This many are decided while the sender waits, the most severe first. The rest are queued.
_AT_ONCE = 200
# Escaping for SQS can double it, and it must then fit in 256 KB.
_LARGEST_MESSAGE = 125_000
_SEVERITIES = {
    **{severity.lower(): severity for severity in Severity},
    **dict.fromkeys(["critical", "page", "emergency", "fatal", "error", "high"], Severity.P1),
    **dict.fromkeys(["info", "none"], Severity.P3),
}
Time = Annotated[datetime, Meta(tz=True)]


class AlertmanagerQuery(Input, kw_only=True):
    dedupe_for: Duration | None = None
    lapse_after: Duration | None = None
    """An alert stops firing when it has not been repeated for this long. By default, 25h."""


class AlertmanagerAlert(Struct, rename="camel"):
    """Other fields are let by, since Alertmanager's payload grows with its versions."""

    status: State
    labels: dict[str, LabelValue]
    annotations: dict[str, LabelValue] | None = None
    starts_at: Time | None = None
    ends_at: Time | None = None
    generator_url: str | None = field(default=None, name="generatorURL")

    def event(self, now: datetime, query: AlertmanagerQuery, actor: Actor) -> Event:
        labels, notes = labels_as_text(self.labels), labels_as_text(self.annotations or {})
        name = labels.get("alertname", "alert")
        # To Prometheus, an alert's labels are its identity.
        identity = digest(*(part for label in sorted(labels.items()) for part in label))
        details = [notes.get(each) for each in ("description", "message", "runbook_url")]
        alert = Alert(
            key=f"alertmanager/{clip(one_line(name), 150)}/{identity[:16]}",
            title=notes.get("summary") or name,
            severity=_SEVERITIES.get(labels.get("severity", "").strip().lower(), Severity.P2),
            body="\n".join(filter(None, [*details, self.generator_url])) or None,
            labels=labels,
        )
        return Event(
            id=new_id(now),
            state=self.status,
            alert=alert,
            at=now,
            window=query.dedupe_for or DEFAULT_WINDOW,
            lapse_after=query.lapse_after or DEFAULT_LAPSE,
            source_resolves=True,
            actor=actor,
            starts_at=_as_stored(self.starts_at),
            ends_at=_as_stored(self.ends_at) if self.status is State.RESOLVED else None,
        )


class AlertmanagerPayload(Struct, rename="camel"):
    alerts: list[AlertmanagerAlert]
    truncated_alerts: Annotated[int, Meta(ge=0)] = 0


def take_group(
    services: Services, request: Request, group: AlertmanagerPayload, query: AlertmanagerQuery
) -> IntakeAnswer:
    now, intake = services.clock.now(), Intake(services)
    events = [each.event(now, query, request.actor()) for each in group.alerts]
    for event in events:
        request.grant.require(Limit.ALERTS, event.alert.key)
    events.sort(key=lambda each: (each.alert.severity, not each.is_firing))
    start, messages = _AT_ONCE, []
    while part := first_to_fit(events[start : start + _AT_ONCE], _LARGEST_MESSAGE):
        messages.append(Record(id=f"group-{part[0].id}", events=part))
        start += len(part)
    answers = services.clock.concurrently(intake.take, events[:_AT_ONCE])
    services.clock.concurrently(services.outbox.send, messages)
    if group.truncated_alerts:
        intake.take(_truncation(group.truncated_alerts, now))
    accepted = sum(isinstance(a, AlertAnswer) and a.outcome is Outcome.ACCEPTED for a in answers)
    queued = len(events) - len(answers)
    return IntakeAnswer(accepted, len(answers) - accepted, queued, group.truncated_alerts)


def _truncation(count: int, now: datetime) -> Event:
    alert = Alert(
        key=f"{OWN_PREFIX}alertmanager/truncated",
        title=f"Alertmanager left {count:,} alerts out of a group, and nobody is told of those",
        severity=Severity.P1,
        body="Remove `max_alerts` from the webhook's configuration, or group by more labels.",
    )
    return Event(id=new_id(now), state=State.FIRING, alert=alert, at=now)


def _as_stored(time: datetime | None) -> datetime | None:
    """To the millisecond, as a row keeps it. Go writes "no time" as the year 1."""
    if time is None or not 1970 < time.year < 9999:
        return None
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
