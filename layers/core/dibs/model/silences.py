"""Silences."""

import re
from collections.abc import Sequence
from datetime import datetime
from os.path import commonprefix
from typing import Annotated

from msgspec import Meta

from dibs.model.alerts import Alert, Key, Severity
from dibs.model.codec import Invalid, encode
from dibs.model.durations import Duration
from dibs.model.fields import line
from dibs.model.limits import Limit
from dibs.model.matching import Matcher, check_prefix, has_prefix, listed
from dibs.model.verify import is_verify_key

_LARGEST_MATCHER = 2_000
_WILDCARD = re.compile(r"[*?\[]")


class SilenceRequest(Matcher, kw_only=True):
    prefix: Key | None = None
    """The start of a key, or a pattern for all of it."""
    duration: Duration
    starts_at: Annotated[datetime, Meta(tz=True)] | None = None
    include_p0: bool = False
    reason: Annotated[str, line(300)] | None = None

    def __post_init__(self) -> None:
        if not (self.prefix or self.match or self.labels or self.severity):
            raise Invalid("prefix", "or `match`, `labels` or `severity` is required; `*` takes all")
        if len(encode([self.match, self.exclude, self.labels, self.severity])) > _LARGEST_MATCHER:
            raise Invalid(
                "match", f"and `labels` must be at most {_LARGEST_MATCHER:,} bytes in all"
            )
        self.check_patterns()
        check_prefix(self.prefix)
        self.include_p0 |= Severity.P0 in listed(self.severity or [])


class Silence(Matcher, kw_only=True, forbid_unknown_fields=False):
    id: str
    prefix: str = ""
    starts_at: datetime | None = None
    until: datetime
    include_p0: bool
    reason: str | None = None
    set_by: str | None = None
    """The id of the key that set it."""
    actor: str | None = None
    """That key's name."""

    @property
    def subject(self) -> str:
        """One key or pattern that takes in all that it can mute."""
        matches = {_as_pattern(each) for each in listed(self.match or "*")}
        shared = commonprefix([bound_of(each).rstrip("*") for each in matches])  # noqa: RUF071
        of_match = matches.pop() if len(matches) == 1 else shared + "*"
        of_prefix = self.prefix if _WILDCARD.search(self.prefix) else self.prefix + "*"
        return max(of_match, of_prefix, key=lambda p: (len(bound_of(p).rstrip("*")), p != "*"))

    def is_within(self, patterns: list[str]) -> bool:
        """Whether all that it can mute is covered by a key with these `alerts`."""

        def is_covered(pattern: str) -> bool:
            return any(Limit.ALERTS.covers(each, bound_of(pattern)) for each in patterns)

        return is_covered(self.prefix + "*") or all(map(is_covered, listed(self.match or "*")))

    def mutes(self, alert: Alert, now: datetime) -> bool:
        return (self.starts_at or now) <= now < self.until and self.covers(alert)

    def covers(self, alert: Alert) -> bool:
        is_spared = alert.severity is Severity.P0 and not self.include_p0
        is_spared |= is_verify_key(alert.key)  # Or no upgrade could be verified under a silence.
        # An exception is read as the prefix beside it is.
        is_spared |= any(
            each and has_prefix(alert.key, each) for each in listed(self.exclude or [])
        )
        return not is_spared and has_prefix(alert.key, self.prefix) and self.takes(alert)


class SilenceAnswer(Silence, kw_only=True):
    matches: int = 0
    """How many keys of the last 30 days it covers. With none, check how it is written."""
    matches_firing: int = 0
    matching: list[str] = []
    """The first few of those keys, those that fire first."""
    may_match_more: bool = False
    """The count stopped early."""


def muted_until(silences: Sequence[Silence], alert: Alert, now: datetime) -> datetime | None:
    return max((each.until for each in silences if each.mutes(alert, now)), default=None)


def _as_pattern(match: str) -> str:
    return match if _WILDCARD.search(match) else bound_of(match)


def bound_of(pattern: str) -> str:
    """The one key that a pattern names, or else the start of all its keys, and a `*`."""
    start = _WILDCARD.split(pattern.strip())[0]
    return start if start == pattern and not start.endswith("/") else start + "*"
