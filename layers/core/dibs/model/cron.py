"""Rewrites other schedulers' cron expressions in the standard form, which is left as it is."""

import re
from typing import NamedTuple

from dibs.model.codec import Invalid

LONGEST_CRON = 200
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ZONE = re.compile(r"""(?:CRON_)?TZ=["']?([^ "']+)["']?(?: |$)""", re.IGNORECASE)
_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9][0-9]*))?", re.ASCII)
_NEAREST_WEEKDAY = re.compile(r"[0-9]+W", re.IGNORECASE)
# A time of day, or a range with two dots. No cron expression has either.
_CALENDAR_EVENT = re.compile(r"OnCalendar|[0-9*]:[0-9*]|\w\.\.\w|\*-[0-9*]+-[0-9*]", re.IGNORECASE)
_CALENDAR_WORDS = {
    "minutely": "* * * * *",
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * MON",
    "monthly": "0 0 1 * *",
    "quarterly": "0 0 1 */3 *",
    "semiannually": "0 0 1 */6 *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}


class _Field(NamedTuple):
    values: range
    names: str = ""

    def shortened(self, text: str) -> str:
        """With each name, such as `tuesday` or `Sept`, cut to cron's three letters."""

        def short(word: re.Match[str]) -> str:
            is_name = any(name.startswith(word[0].upper()) for name in self.names.split())
            return word[0][:3] if is_name else word[0]

        return re.sub("[A-Za-z]{4,}", short, text)

    def number(self, text: str) -> int | None:
        numbers = {name[:3]: n for name, n in zip(self.names.split(), self.values, strict=False)}
        number = int(text) if text.isdigit() else numbers.get(text.upper())
        if self is _WEEKDAY and number == 7:
            return number  # Sunday again.
        return number if number in self.values else None


_DAY = _Field(range(1, 32))
_MONTH = _Field(
    range(1, 13),
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER",
)
_WEEKDAY = _Field(range(7), "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY")
_FIELDS = (_Field(range(60)), _Field(range(24)), _DAY, _MONTH, _WEEKDAY)


def split_zone(written: str) -> tuple[str | None, str]:
    """The zone of a leading `CRON_TZ=` or `TZ=`, and the rest."""
    text = " ".join(written.split())
    found = _ZONE.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)


def standard(text: str) -> str:
    _refuse_systemd(text)
    fields = _NICKNAMES.get(text.lower(), text).split()
    if len(fields) != len(_FIELDS):
        raise Invalid("cron", _why_not_five(fields))
    cron = " ".join(map(_standard_field, _FIELDS, fields))
    if len(cron) > LONGEST_CRON:
        raise Invalid("cron", "is too long once its wrapping ranges are written out; shorten it")
    return cron


def _refuse_systemd(text: str) -> None:
    cause = "is in systemd's calendar syntax, which Dibs does not read"
    if cron := _CALENDAR_WORDS.get(text.lower()):
        raise Invalid("cron", f"{cause}; for `{text}`, write `{cron}`")
    if _CALENDAR_EVENT.search(text):
        raise Invalid(
            "cron",
            f"{cause}. Write five fields: minute, hour, day, month and weekday. "
            "`Mon..Fri 09:00` is `0 9 * * MON-FRI`, and `*-*-* 03:00:00` is `0 3 * * *`",
        )


def _why_not_five(fields: list[str]) -> str:
    if fields and fields[0].startswith("@"):
        return f"must be five fields, `@every DURATION`, or one of {', '.join(_NICKNAMES)}"
    rule = "must have five fields: minute, hour, day, month and weekday"
    if len(fields) in (6, 7):
        return f"{rule}. It has {len(fields)}: leave out any field for seconds or years"
    return rule


def _standard_field(field: _Field, text: str) -> str:
    if text == "?" and field in (_DAY, _WEEKDAY):
        return "*"
    if field is _DAY and (found := _NEAREST_WEEKDAY.search(text)):
        raise Invalid(
            "cron",
            f"has `{found[0]}`, and Dibs does not read `W`, the nearest weekday. Write a plain "
            f"day, such as `{found[0][:-1]}`, or a weekday of the month, such as `MON#2` in the "
            "last field for the second Monday",
        )
    return ",".join(_unwrapped(field, term) for term in field.shortened(text).split(","))


def _unwrapped(field: _Field, term: str) -> str:
    """A range that wraps, such as 22-2, becomes 22-23,0-2."""
    if not (found := _RANGE.fullmatch(term)):
        return term
    first, last = field.number(found[1]), field.number(found[2])
    if first is None or last is None or first <= last:
        return term
    before, after = range(first, field.values.stop), range(field.values.start, last + 1)
    if found[3]:
        return ",".join(map(str, [*before, *after][:: int(found[3])]))
    spans = filter(None, (before, after))
    return ",".join(f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in spans)
