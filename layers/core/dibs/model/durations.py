"""Durations as people write them: a number of seconds, `90s`, `1 day, 2 hours` or `PT20M`."""

import re
from datetime import timedelta
from functools import lru_cache
from typing import Any, Self

import msgspec

_UNITS = {
    "w wk wks week weeks": 604_800,
    "d day days": 86_400,
    "h hr hrs hour hours": 3_600,
    "m min mins minute minutes": 60,
    "s sec secs second seconds": 1,
    "ms msec msecs millis millisecond milliseconds": 0.001,
}
_SECONDS_IN = {name: seconds for names, seconds in _UNITS.items() for name in names.split()}
_CALENDAR_UNITS = {"mo", "mos", "mon", "month", "months", "y", "yr", "yrs", "year", "years"}
_NO_CALENDAR_UNITS = (
    "must be in weeks or less, since months and years vary in length: "
    "write days, such as 30d, or use `cron` for a schedule"
)
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PART = rf"({_NUMBER}) *([A-Za-z]+)"
_PARTS = rf"{_PART}(?:(?: *,)? *(?:(?i:(?<= )and) +)?{_PART})*"
_SHORTEST, _LONGEST = 0.001, 3_650 * _SECONDS_IN["d"]


class Duration(timedelta):
    """A positive length of time, to the millisecond."""

    @classmethod
    def parse(cls, value: object) -> Self:
        seconds = _seconds(value)
        if seconds is None:
            raise ValueError("must be a number of seconds, or a duration such as 90s, 5m or 1h30m")
        if not _SHORTEST <= seconds <= _LONGEST:
            raise ValueError("must be between 1ms and 3650d")
        return cls(milliseconds=round(seconds * 1000))

    @staticmethod
    def json_schema() -> dict[str, Any]:
        return {
            "description": "Seconds, or a duration such as 90s, 5m, 1h30m or 7d.",
            "anyOf": [
                {"type": "number", "minimum": _SHORTEST, "maximum": _LONGEST},
                {"type": "string", "minLength": 1},
            ],
        }

    def __str__(self) -> str:
        return spell(self)


def spell(length: timedelta) -> str:
    """Write a length of time the way `Duration.parse` reads it."""
    left = round(length.total_seconds() * 1000)
    spelled = ""
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, round(_SECONDS_IN[unit] * 1000))
        if count:
            spelled += f"{count}{unit}"
    return spelled or "0s"


def _seconds(value: object) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    return _seconds_in(value.strip()) if isinstance(value, str) else None


@lru_cache  # Every row of a job repeats its few durations.
def _seconds_in(text: str) -> float | None:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if text.startswith(("P", "p")):
        return _iso_seconds(text.upper())
    if not re.fullmatch(_PARTS, text):
        return None
    parts = re.findall(_PART, text)
    units = [unit.lower() for _, unit in parts]
    if _CALENDAR_UNITS.intersection(units):
        raise ValueError(_NO_CALENDAR_UNITS)
    # After a larger unit, as in 1H30M, it can only be minutes.
    if parts[0][1] == "M":
        raise ValueError("must be clear whether M is minutes or months: write 1m, or 30d")
    if not all(unit in _SECONDS_IN for unit in units):
        return None
    return sum(float(count) * _SECONDS_IN[unit.lower()] for count, unit in parts)


def _iso_seconds(text: str) -> float | None:
    if re.match(rf"P{_NUMBER}[YM]", text):
        raise ValueError(_NO_CALENDAR_UNITS)
    if weeks := re.fullmatch(rf"P({_NUMBER})W", text):  # msgspec reads no unit above days.
        return float(weeks[1]) * _SECONDS_IN["w"]
    try:
        return msgspec.convert(text, timedelta).total_seconds()
    except msgspec.ValidationError:
        return None
