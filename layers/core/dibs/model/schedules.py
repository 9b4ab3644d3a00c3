"""A schedule, and the windows into which it cuts time. Windows are named by their UTC start."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, ClassVar
from zoneinfo import ZoneInfo

from msgspec import Meta

from dibs.model.codec import Invalid
from dibs.model.cron import LONGEST_CRON, split_zone, standard
from dibs.model.durations import Duration
from dibs.model.fields import Input, shaped

# A host whose clock is this far ahead of the boundary still means the window after it.
EARLY = timedelta(seconds=5)
INSTANT = timedelta(milliseconds=1)
_CRON_GRACE = timedelta(minutes=5)
_EPOCH = datetime.fromtimestamp(0, UTC)
_MINUTE = timedelta(minutes=1)
_LONGEST_GAP = timedelta(days=366 * 40)
_MOST_CRONS = 10

Cron = Annotated[str, Meta(min_length=1, max_length=LONGEST_CRON)]
Zone = Annotated[str, shaped(r"[\w+-][\w/+-]{0,63}", "a time zone such as Europe/Paris")]


class Schedule(Input, kw_only=True, omit_defaults=True):
    may_be_absent: ClassVar[bool] = False

    every: Duration | None = None
    cron: Cron | Annotated[list[Cron], Meta(min_length=1, max_length=_MOST_CRONS)] | None = None
    """With a list, a window starts whenever any of them comes up."""
    tz: Zone | None = None

    def __post_init__(self) -> None:
        if (self.every and self.cron) or not (self.has_schedule or self.may_be_absent):
            raise Invalid("every", "or `cron` is required, and only one of the two")
        if self.cron:
            self._read_crons()
        if self.tz and not self.cron:
            raise Invalid("tz", "goes with `cron`; the windows of `every` are counted in UTC")
        if self.every and self.every < timedelta(seconds=1):
            raise Invalid("every", "must be at least 1s")

    @property
    def has_schedule(self) -> bool:
        return bool(self.every or self.cron)

    @property
    def crons(self) -> list[str]:
        return [self.cron] if isinstance(self.cron, str) else self.cron or []

    def _read_crons(self) -> None:
        texts = [self._without_zone(each) for each in self.crons]
        for word, _, length in (text.partition(" ") for text in texts):
            if word.lower() != "@every":
                continue
            if len(texts) > 1:
                raise Invalid("cron", "has an `@every` among others; give it a job of its own")
            try:
                self.every, self.cron = Duration.parse(length), None
            except ValueError as error:
                raise Invalid("cron", f"has an `@every` that {error}") from None
            return
        crons = sorted(set(map(standard, texts)))
        for each in crons:
            _check_cron(each, self.tz)
        self.cron = crons if len(crons) > 1 else crons[0]

    def _without_zone(self, written: str) -> str:
        zone, text = split_zone(written)
        if zone and self.tz and zone != self.tz:
            raise Invalid("tz", f"is {self.tz}, but `cron` names {zone}; give only one of the two")
        self.tz = self.tz or zone
        return text

    def window_at(self, scheduled_at: datetime) -> datetime:
        if self.every:
            moment = scheduled_at + min(EARLY, self.every / 2)
            return _EPOCH + (moment - _EPOCH) // self.every * self.every
        return self._last_fire(scheduled_at.astimezone(UTC) + EARLY)

    def window_after(self, moment: datetime) -> datetime:
        if self.every:
            return _EPOCH + ((moment - _EPOCH) // self.every + 1) * self.every
        return min(_next_fire(each, self.tz, moment) for each in self.crons)

    def window_before(self, moment: datetime) -> datetime:
        if self.every:
            return _EPOCH + (moment - INSTANT - _EPOCH) // self.every * self.every
        return self._last_fire(moment - INSTANT)

    def window_from(self, moment: datetime) -> datetime:
        """The first that starts at `moment` or later."""
        return self.window_after(moment - INSTANT)

    def has_windows_of(self, other: "Schedule") -> bool:
        is_alike = (self.every, self.cron) == (other.every, other.cron)
        return is_alike and is_same_zone(self.tz or "UTC", other.tz or "UTC")

    def describe(self) -> str:
        crons = " and ".join(f"`{each}`" for each in self.crons)
        return f"every {self.every}" if self.every else f"{crons} in {self.tz or 'UTC'}"

    @property
    def usual_grace(self) -> timedelta:
        """`cron` names the minute. `every` does not, so a run may come late in its window."""
        return self.every + _MINUTE if self.every else _CRON_GRACE

    def _last_fire(self, moment: datetime) -> datetime:
        # By bisection, since cronsim is only right about clock changes when it goes forward.
        reach = _MINUTE
        while (last := self.window_after(moment - reach)) > moment:
            reach *= 8
            if reach > 8 * _LONGEST_GAP:
                raise Invalid("cron", "has not come up in 40 years; check its day and month")
        none_after = moment
        while (following := self.window_after(last)) <= moment:
            middle = following + (none_after - following) / 2
            if (later := self.window_after(middle)) <= moment:
                last = later
            else:
                last, none_after = following, middle
        return last


@lru_cache(maxsize=256)
def is_same_zone(first: str, second: str) -> bool:
    """A zone may have several names, as UTC and Etc/UTC are one."""
    months = (_EPOCH + timedelta(days=days) for days in range(0, 70 * 365, 30))
    return first == second or all(
        each.astimezone(ZoneInfo(first)).utcoffset()
        == each.astimezone(ZoneInfo(second)).utcoffset()
        for each in months
    )


@lru_cache(maxsize=256)
def _check_cron(cron: str, tz: str | None) -> None:
    from cronsim import CronSim, CronSimError

    try:
        ZoneInfo(tz or "UTC")
    except (KeyError, ValueError, OSError):
        raise Invalid(
            "tz", "must be a time zone such as Europe/Paris, in that letter case"
        ) from None
    fields = cron.split()
    try:
        # Day and month are read apart, since cronsim calls 30 February a bad day.
        for index in (2, 3):
            CronSim(" ".join("*" if n == index else e for n, e in enumerate(fields)), _EPOCH)
    except (CronSimError, ValueError) as error:
        raise Invalid("cron", f"is not a cron expression ({str(error).lower()})") from None
    try:
        _next_fire(cron, tz, _EPOCH)
    except (CronSimError, ValueError):
        raise Invalid("cron", "never comes up; check its day and month") from None


def _next_fire(cron: str, tz: str | None, moment: datetime) -> datetime:
    from cronsim import CronSim  # Late, because most functions never meet a cron expression.

    for fire in CronSim(cron, moment.astimezone(ZoneInfo(tz or "UTC"))):
        if (in_utc := fire.astimezone(UTC)) > moment:
            return in_utc
    raise ValueError("it never comes up")
