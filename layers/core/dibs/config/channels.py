"""The `[channels.*]` and `[watchdog]` sections."""

from datetime import timedelta
from typing import Annotated, ClassVar

from msgspec import Meta, field

from dibs.config.secrets import Destination, Secret, SigningSecret
from dibs.config.section import Section
from dibs.model.alerts import Alert, Severity
from dibs.model.codec import Invalid
from dibs.model.durations import Duration
from dibs.model.fields import shaped
from dibs.model.matching import Matcher, listed

MOST_CHANNELS = 20

Address = Annotated[str, shaped(r"[ -~]*[!-~]@[!-~]+", "an email address")]
TopicArn = Annotated[
    str, shaped(r"arn:[\w-]+:sns:[\w-]+:[0-9]{12}:[\w.-]+", "the ARN of an SNS topic")
]


class Routed(Matcher, kw_only=True, omit_defaults=True):
    least_by_default: ClassVar[Severity] = Severity.P3

    min_severity: Severity | None = None
    remind_every: Duration | None = None
    after: Duration | None = None
    """It hears only of an alert that is neither resolved nor acknowledged by then."""

    def __post_init__(self) -> None:
        if self.remind_every and self.remind_every < timedelta(minutes=1):
            raise Invalid("remind_every", "must be at least 1m")
        if self.min_severity and self.min_severity < self.least_severe:
            cause = f"has {self.least_severe}, which `min_severity` rules out; keep one of the two"
            raise Invalid("severity", cause)

    @property
    def least_severe(self) -> Severity:
        return max(listed(self.severity or self.min_severity or self.least_by_default))

    @property
    def digests(self) -> bool:
        return False

    @property
    def hears_acks(self) -> bool:
        """Not where a program reads it, which expects only alerts and resolves."""
        return False

    def takes(self, alert: Alert) -> bool:
        return alert.severity <= self.least_severe and super().takes(alert)


class ForPeople(Routed, kw_only=True):
    digest: bool = True

    @property
    def digests(self) -> bool:
        return self.digest

    @property
    def hears_acks(self) -> bool:
        return True


class WebhookChannel(Routed, kw_only=True, tag="webhook"):
    url: Destination
    secret: SigningSecret


class SlackChannel(ForPeople, kw_only=True, tag="slack"):
    url: Destination


class TeamsChannel(ForPeople, kw_only=True, tag="teams"):
    url: Destination


class DiscordChannel(ForPeople, kw_only=True, tag="discord"):
    url: Destination


class PagerDutyChannel(Routed, kw_only=True, tag="pagerduty"):
    least_by_default = Severity.P1

    routing_key: Secret
    url: Destination | None = None
    """For the EU service region, or a compatible service."""

    @property
    def hears_acks(self) -> bool:
        return True


class SnsChannel(ForPeople, kw_only=True, tag="sns"):
    topic_arn: TopicArn

    @property
    def digests(self) -> bool:
        return self.digest and not self.topic_arn.endswith(".fifo")  # Only programs can read those.

    @property
    def hears_acks(self) -> bool:
        return self.digests


class EmailChannel(ForPeople, kw_only=True, tag="email"):
    sender: Address = field(name="from")
    to: Annotated[list[Address], Meta(min_length=1, max_length=50)] | Address


class Sink(Routed, kw_only=True, tag="sink"):
    """Takes the alerts of `dibs verify`, and sends nothing. dibs.toml cannot have one."""


ConfiguredChannel = (
    WebhookChannel
    | SlackChannel
    | TeamsChannel
    | DiscordChannel
    | PagerDutyChannel
    | SnsChannel
    | EmailChannel
)
Channel = ConfiguredChannel | Sink


class Watchdog(Section, kw_only=True):
    url: Destination
