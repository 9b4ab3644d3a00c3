"""This host's time zone, and windows as people name them."""

import re
from argparse import ArgumentParser
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dibs.cli.commands import Exit, Failure, utf8, when
from dibs.model.schedules import Schedule

_TIME = re.compile(
    r"(?:(?P<word>today|yesterday)|(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?))"
    r"(?:(?:T| +)(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) *(?P<offset>Z|UTC|[+-][\d:]{2,5})?)?",
    re.IGNORECASE,
)
_FORMS = 'Write it as 2027-03-01, "2027-03-01 03:00", 2027-03-01T03:00Z or yesterday.'


def add_window_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--window", type=utf8, metavar="TIME", help="run the past window that starts then"
    )
    parser.add_argument("--again", action="store_true", help="even if that window has succeeded")


def host_zone() -> str:
    """The name of the zone in which cron reads this host's clock."""
    from tzlocal import get_localzone_name

    now = datetime.now(UTC)
    try:
        name: str = get_localzone_name() or "UTC"
        # tzlocal passes over a TZ that is a rule and not a name, such as CET-1CEST.
        if now.astimezone(ZoneInfo(name)).utcoffset() == now.astimezone().utcoffset():
            return name
    except (LookupError, ValueError, OSError):
        pass
    message = "This host's time zone has no name that Dibs knows. Give one, as in --tz Asia/Tokyo."
    raise Failure(message, Exit.USAGE)


def window_named(text: str, schedule: Schedule) -> datetime:
    """A day names its only window. A time with no offset is in the schedule's zone."""
    try:
        return _read(text.strip(), schedule).astimezone(UTC)
    except (ValueError, OverflowError):
        raise _unclear(text, f"is not a time that Dibs can read. {_FORMS}") from None


def _read(text: str, schedule: Schedule) -> datetime:
    zone = ZoneInfo(schedule.tz or "UTC")
    if not (parts := _TIME.fullmatch(text)):
        raise ValueError(text)
    if word := parts["word"]:
        day = datetime.now(zone).date() - timedelta(days=word.lower() == "yesterday")
    else:
        day = date(*map(int, parts.group("year", "month", "day")))
    if not parts["clock"]:
        return _only_window(text, schedule, datetime.combine(day, time(), zone))
    clock = re.sub(r"^\d:", r"0\g<0>", parts["clock"])
    if offset := parts["offset"]:
        return datetime.fromisoformat(f"{day}T{clock}{'Z' if offset.isalpha() else offset}")
    moment = datetime.combine(day, time.fromisoformat(clock), zone)
    # `every` counts in UTC, but whoever types a time may well mean the host's.
    other = moment.replace(tzinfo=None).astimezone() if schedule.every else moment.replace(fold=1)
    if other.utcoffset() != moment.utcoffset():
        choices = f"{moment.isoformat()} or {other.isoformat()}"
        raise _unclear(text, f"could mean two times. Give its offset: {choices}.")
    return moment


def _only_window(text: str, schedule: Schedule, midnight: datetime) -> datetime:
    first, end = schedule.window_from(midnight.astimezone(UTC)), midnight + timedelta(days=1)
    if first >= end:
        raise _unclear(text, f"has no window that starts on it. The next is {when(first)}.")
    if schedule.window_after(first) < end:
        advice = f"Give the start of one, as `dibs job show` lists it. The first is {when(first)}"
        raise _unclear(text, f"has several windows. {advice}.")
    return first


def _unclear(text: str, cause: str) -> Failure:
    return Failure(f"--window `{text}` {cause}", Exit.USAGE)
