"""Alerts, and what channels are told."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from dibs.model.codec import Invalid, first_to_fit
from dibs.model.durations import Duration
from dibs.model.fields import Choice, Input, Name, PageQuery, Reference, Why, clip, line
from dibs.model.verify import KEY_PREFIX

OWN_PREFIX = "dibs/"
UNDELIVERABLE = OWN_PREFIX + "undeliverable/"
LONGEST_TITLE = 500
LONGEST_BODY = 8_000
MOST_LABELS = 50
LONGEST_LABEL = 256
_LARGEST_LABELS = 32_000
DEFAULT_WINDOW = Duration(hours=1)
DEFAULT_LAPSE = Duration(hours=25)
"""Just over a day, which is the longest `repeat_interval` in common use."""
RESEND_AFTER = Duration(minutes=1)
"""The sweep queues an alert that the stream has not delivered by then."""

Key = Annotated[str, line(200)]
LabelValue = str | int | float | bool | None


class Severity(Choice):
    """They sort from the most severe to the least."""

    P0 = "P0"
    P1 = "P1"
    P2 = "P2"
    P3 = "P3"


class State(Choice):
    FIRING = "firing"
    RESOLVED = "resolved"


class Alert(Struct, kw_only=True):
    """What a channel is told."""

    key: str
    title: str
    severity: Severity = Severity.P2
    body: str | None = None
    labels: dict[str, str] = {}

    def __post_init__(self) -> None:
        # Clipped, because an alert that is too long must still be sent.
        self.title = clip(self.title, LONGEST_TITLE)
        self.body = self.body and clip(self.body, LONGEST_BODY)
        labels = [(clip(n, LONGEST_LABEL), clip(v, LONGEST_LABEL)) for n, v in self.labels.items()]
        self.labels = dict(first_to_fit(labels[:MOST_LABELS], _LARGEST_LABELS))

    def is_covered_by(self, sent: Severity) -> bool:
        """Whether an alert of its key that went out as `sent` covers it. None covers a P0."""
        return self.severity is not Severity.P0 and sent <= self.severity


def labels_as_text(labels: dict[str, LabelValue]) -> dict[str, str]:
    """A null label is no label, as an empty one is to Prometheus."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in labels.items()
        if value is not None
    }


class AlertRequest(Input, kw_only=True):
    key: Key
    status: State = State.FIRING
    title: str | None = None
    severity: Severity = Severity.P2
    dedupe_for: Duration | None = None
    body: str | None = None
    labels: Annotated[dict[str, LabelValue], Meta(max_length=MOST_LABELS)] | None = None
    reason: Why | None = None
    """Why it is resolved, for the event log."""
    occurrence: Reference | None = None
    """For a resolve: the `occurrence` that was seen. If the key has a newer one, it is refused."""

    def __post_init__(self) -> None:
        self.key = self.key.strip()
        if not self.key:
            raise Invalid("key", "must not be blank")
        is_own = self.key.startswith(OWN_PREFIX) and not self.key.startswith(KEY_PREFIX)
        if self.status is State.FIRING and is_own:
            raise Invalid("key", f"must not start with {OWN_PREFIX}, which Dibs's own alerts use")
        if self.status is State.FIRING and self.occurrence:
            raise Invalid("occurrence", "is only for a resolve; remove it")
        if self.status is State.FIRING and not (self.title or "").strip():
            raise Invalid("title", "is required")

    @property
    def alert(self) -> Alert:
        title, labels = (self.title or "").strip(), labels_as_text(self.labels or {})
        return Alert(
            key=self.key, title=title, severity=self.severity, body=self.body, labels=labels
        )

    @property
    def window(self) -> Duration:
        return self.dedupe_for or DEFAULT_WINDOW


class AckRequest(Input, kw_only=True):
    key: Key
    note: Annotated[str, line(500)] | None = None
    occurrence: Reference | None = None
    """The `occurrence` that was seen. If the key has a newer one, this is refused."""


class Acknowledgement(Struct):
    at: datetime
    actor: str | None
    note: str | None = None


class DryRunQuery(Input, kw_only=True):
    dry_run: bool = False
    """Answer with what would happen, and change nothing."""


class HoldReason(Choice):
    SILENCED = "silenced"
    INHIBITED = "inhibited"
    DELAYED = "delayed"
    """By the channel's `after`."""
    FLAPPING = "flapping"
    ACKNOWLEDGED = "acknowledged"


class Hold(Struct, omit_defaults=True):
    reason: HoldReason
    until: datetime
    """At the latest, as things stand."""
    source: str | None = None
    """The key that inhibits it."""


class Held(Hold, kw_only=True):
    """What is held back from a channel on purpose."""

    channel: str


class Reason(Choice):
    FIRST = "first"
    ESCALATED = "escalated"
    P0 = "p0"
    FAIL_OPEN = "fail_open"
    RESOLVED = "resolved"
    DUPLICATE = "duplicate"
    SILENCED = "silenced"
    FALLBACK = "fallback"
    """Only from the client: Dibs was unreachable, and DIBS_FALLBACK_URL took the alert."""


class Outcome(Choice):
    ACCEPTED = "accepted"
    SUPPRESSED = "suppressed"


class AlertAnswer(Struct, omit_defaults=True):
    outcome: Outcome
    reason: Reason
    until: datetime | None = None
    channels: list[str] | None = None
    """For an alert that was accepted: the channels that take it, which may be none."""
    to_topic: bool = False
    """It goes to the stack's topic, because no channel takes it."""
    held: list[Held] = []
    """Only for a dry run."""
    unknown_key: bool = False
    """For a resolve: no alert of the last 30 days has that key."""


class IntakeAnswer(Struct):
    accepted: int
    suppressed: int
    queued: int = 0
    """The rest of a large group, which is decided within moments."""
    truncated: int = 0
    """Those that the sender left out, as it says in `truncatedAlerts`."""


class DeliveryStatus(Choice):
    RETRYING = "retrying"
    DELIVERED = "delivered"
    SILENCED = "silenced"
    RESOLVED = "resolved"
    FAILED = "failed"
    """Only from 0.1.0, which gave up on a channel."""


class Delivery(Struct):
    """How things stand between one key and one channel."""

    channel: str
    status: DeliveryStatus
    at: datetime
    detail: str | None = None


class AlertView(Alert, kw_only=True):
    state: State
    is_firing: bool
    """It is not resolved, and its window is open or its source is one that sends resolves."""
    occurrence: str | None = None
    """Names its newest accepted alert. A resolve or an acknowledgement can insist on it."""
    began_at: datetime | None = None
    """When it began to fire."""
    raised_at: datetime
    """When its newest accepted alert came."""
    heard_at: datetime | None = None
    """When its source last spoke, with a repeat or not."""
    lapses_at: datetime | None = None
    """For Alertmanager's and Grafana's: when it stops, or stopped, firing for want of a word."""
    acknowledged: Acknowledgement | None = None
    until: datetime | None
    """The end of the dedupe window, while that is open."""
    resolved_at: datetime | None
    resolved_by: str | None = None
    silenced_until: datetime | None
    suppressed: int
    """The repeats of the current window."""
    repeats: int
    """How often it was raised again since it began to fire, whether or not that was sent."""
    deliveries: list[Delivery]
    owed: list[str]
    """The channels that have yet to be told of its state."""
    held: list[Held] = []


class Happening(Choice):
    RAISED = "raised"
    REPEATED = "repeated"
    ESCALATED = "escalated"
    TOLD = "told"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"


class TimelineEntry(Struct, omit_defaults=True):
    at: datetime
    what: Happening
    severity: Severity | None = None
    channel: str | None = None
    detail: str | None = None
    actor: str | None = None
    count: int | None = None
    """If it stands for several repeats: how many."""


class AlertDetail(AlertView, kw_only=True):
    timeline: list[TimelineEntry]
    """Oldest first."""


class AlertPage(Struct):
    """Those that fire, by severity and then newest first, and then the rest by key."""

    items: list[AlertView]
    next: str | None
    firing: dict[Severity, int]
    """How many keys fire, whatever the query."""


class AlertQuery(PageQuery, kw_only=True):
    after: Annotated[str, line(300)] | None = None
    prefix: Key | None = None
    match: Key | None = None
    exclude: Key | None = None
    label: Annotated[str, line(2_000)] | None = None
    r"""NAME=VALUE, with commas between several. A comma within one is written `\,`."""
    severity: Annotated[str, line(20)] | None = None
    """Such as P0,P1."""
    search: Key | None = None
    """Words that must all be in the key, the title or the labels, whatever their case."""
    firing: bool = False
    """Leave out those that no longer fire."""


class AlertKeyQuery(Input, kw_only=True):
    key: Key


class Audience(Struct):
    """Of an SNS topic."""

    is_heard: bool | None
    """Whether it has a confirmed subscriber. None if SNS would not say."""
    advice: str | None = None
    """What is wrong and what to do, unless it is heard."""


class ChannelTestRequest(Input, kw_only=True):
    channel: Name | None = None


class ChannelTest(Struct):
    channel: str
    ok: bool
    answer: str
