"""When a channel may next be sent something: its pause after a failure, and its digests. Pure."""

from datetime import datetime, timedelta

from msgspec import Struct

from dibs.features.alerts.delivery.failures import is_channel_wide
from dibs.model.alerts import Severity
from dibs.model.effects import DeliveryFailed

TIERS = (Severity.P0, Severity.P1, Severity.P2)
"""Each is digested apart, so that a P1 is not buried among minor alerts. P3 goes with P2."""

# The seconds between digests while alerts keep coming: five messages in a storm's first 30 s.
_GAPS = {Severity.P1: (2, 4, 7, 10), Severity.P2: (2, 4, 7, 10, 20, 40, 60)}
_QUIET_SPELL = timedelta(seconds=5)
_REPORT_AFTER = timedelta(minutes=5)
_LONGEST_BACKOFF, _LONGEST_ONCE_REPORTED, _LONGEST_RETRY_AFTER = 15, 60, 900


class Gap(Struct):
    step: int
    ends_at: datetime


class Pace(Struct, kw_only=True, omit_defaults=True):
    gaps: dict[Severity, Gap] = {}
    tried_at: datetime | None = None
    paused_until: datetime | None = None
    is_throttled: bool = False
    """The channel asked for the pause, so even a P0 waits."""
    has_second_try: bool = False
    """The first in line keeps failing, so another message goes before the pause."""
    successes: int = 0
    failures: int = 0
    """In a row, without second tries and refused messages."""
    failing_since: datetime | None = None
    """It lasts, as `trouble` and `is_reported` do, until nothing that failed is still owed."""
    trouble: str | None = None
    is_reported: bool = False
    wake_at: datetime | None = None
    """When the sender must next look, if no new alert brings it sooner."""
    planned_at: datetime | None = None
    look_at: datetime | None = None
    """When the first of its waiting rows is due."""
    recheck_from: int | None = None
    """While all of its waiting rows are being looked at: the place that is next."""
    largest_digest: int | None = None
    """Halved whenever a digest fails, until the cause stands alone."""
    config: str | None = None
    """The fingerprint of the configuration that it has caught up with."""
    destination: str | None = None
    in_doubt: list[str] = []
    """Left by 0.2.0: the marks of the owed alerts that it may have sent."""

    def look_by(self, at: datetime) -> None:
        self.look_at = min(at, self.look_at or at)

    def opens_at(self, tier: Severity, now: datetime) -> datetime:
        """Lower severities also wait while a higher one's digest interval is still growing."""
        gaps = (
            gap.ends_at
            for each, gap in self.gaps.items()
            if each is tier or (each < tier and gap.step < len(_GAPS[each]) - 1)
        )
        return max(now, self.paused_until or now, *gaps)

    def note_digest(self, tier: Severity, now: datetime) -> None:
        self.largest_digest = None
        if lengths := _GAPS.get(tier):
            last = self.gaps.get(tier)
            step = 0
            if last and now < last.ends_at + timedelta(seconds=lengths[last.step]) + _QUIET_SPELL:
                step = min(last.step + 1, len(lengths) - 1)
            self.gaps = {**self.gaps, tier: Gap(step, now + timedelta(seconds=lengths[step]))}

    def note_success(self) -> None:
        self.end_pause()
        self.successes, self.failures = self.successes + 1, 0

    def end_pause(self) -> None:
        self.paused_until, self.is_throttled, self.has_second_try = None, False, False

    def note_failure(self, failure: DeliveryFailed, now: datetime, *, pauses: bool) -> None:
        self.failing_since, self.trouble = self.failing_since or now, str(failure)
        self.is_reported |= failure.permanent or self._is_long(now)
        if pauses:
            self._pause(failure, now)

    def end_trouble(self, now: datetime) -> None:
        self.failing_since, self.trouble, self.is_reported, self.tried_at = None, None, False, now

    def _pause(self, failure: DeliveryFailed, now: datetime) -> None:
        was_second_try = self.has_second_try
        self.failures += not was_second_try
        self.has_second_try = self.failures > 1 and not (was_second_try or is_channel_wide(failure))
        longest = _LONGEST_ONCE_REPORTED if self._is_long(now) else _LONGEST_BACKOFF
        backoff = min(2 ** min(self.failures - 1, 8), longest)
        asked = min(failure.retry_after, _LONGEST_RETRY_AFTER)
        self.paused_until = now + timedelta(seconds=asked or backoff)
        self.is_throttled = bool(asked)

    def _is_long(self, now: datetime) -> bool:
        return now - (self.failing_since or now) >= _REPORT_AFTER


def tier_of(severity: Severity) -> Severity:
    return min(severity, TIERS[-1])
