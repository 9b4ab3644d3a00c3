"""The `[channels.*]` and `[watchdog]` sections."""

from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, field

from dibs.config.secrets import Destination, Secret, SigningSecret
from dibs.config.section import Section
from dibs.model.alerts import Severity
from dibs.model.fields import shaped

MOST_CHANNELS = 20

Address = Annotated[str, shaped(r"[ -~]*[!-~]@[!-~]+", "an email address")]
TopicArn = Annotated[
    str, shaped(r"arn:[\w-]+:sns:[\w-]+:[0-9]{12}:[\w.-]+", "the ARN of an SNS topic")
]


class Routed(Section, kw_only=True):
    min_severity: Severity = Severity.P3
    match: Annotated[list[str], Meta(min_length=1)] | str = "*"

    def takes(self, key: str, severity: Severity = Severity.P0) -> bool:
        patterns = [self.match] if isinstance(self.match, str) else self.match
        return severity <= self.min_severity and any(fnmatchcase(key, p.strip()) for p in patterns)


class WebhookChannel(Routed, kw_only=True, tag="webhook"):
    url: Destination
    secret: SigningSecret


class SlackChannel(Routed, kw_only=True, tag="slack"):
    url: Destination


class PagerDutyChannel(Routed, kw_only=True, tag="pagerduty"):
    routing_key: Secret
    min_severity: Severity = Severity.P1
    url: Destination | None = None
    """For the EU service region, or a compatible service."""


class SnsChannel(Routed, kw_only=True, tag="sns"):
    topic_arn: TopicArn


class EmailChannel(Routed, kw_only=True, tag="email"):
    sender: Address = field(name="from")
    to: Annotated[list[Address], Meta(min_length=1, max_length=50)] | Address


Channel = WebhookChannel | SlackChannel | PagerDutyChannel | SnsChannel | EmailChannel


class Watchdog(Section, kw_only=True):
    url: Destination
