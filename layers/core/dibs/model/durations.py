"""Durations as people write them: a number of seconds, or `90s`, `5m`, `1h30m`, `7d`."""

import re
from datetime import timedelta
from typing import Any, Self

_SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PART = re.compile(rf"({_NUMBER}) *(ms|[wdhms]) *", re.IGNORECASE | re.ASCII)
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
    if not isinstance(value, str):
        return None
    text = value.strip()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _PART.sub("", text):
        return None
    return sum(float(count) * _SECONDS_IN[unit.lower()] for count, unit in _PART.findall(text))
