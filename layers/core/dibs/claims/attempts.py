"""One holder's work and progress, as a map that a heartbeat can update in place."""

from datetime import datetime
from functools import cache
from typing import Any, Protocol, Self

from msgspec import Struct
from pynamodb.attributes import Attribute, UnicodeAttribute
from pynamodb.constants import LIST, MAP

from dibs.claims.rows import Count, Instant


class Progress(Protocol):
    heartbeat_at: datetime | None
    phase: str | None
    logs_url: str | None


class Attempt(Struct):
    work: str
    reports: int = 0
    """How many reports have come since the row was last rewritten."""
    heartbeat_at: datetime | None = None
    phase: str | None = None
    logs_url: str | None = None
    trouble: str | None = None
    """Why Dibs has not yet been able to hand the work over."""

    @classmethod
    def at(cls, work: str, so_far: Progress) -> Self:
        trouble = None if so_far.heartbeat_at else so_far.phase
        return cls(work, heartbeat_at=so_far.heartbeat_at, trouble=trouble)

    def report_into(self, work: Progress) -> None:
        work.logs_url = self.logs_url or work.logs_url
        if self.heartbeat_at:
            work.phase = self.phase or (work.phase if work.heartbeat_at else None)
            work.heartbeat_at = self.heartbeat_at
        elif self.trouble:
            work.phase, work.heartbeat_at = self.trouble, None


_KINDS: dict[str, type[Attribute[Any]]] = {"reports": Count, "heartbeat_at": Instant}


@cache
def newest(field: str) -> Attribute[Any]:
    """A field of the holder's attempt, for conditions and updates."""
    attribute = _KINDS.get(field, UnicodeAttribute)()
    attribute.attr_path = ["attempts[0]", field]
    return attribute


class Attempts(Attribute[list[Attempt]]):
    """PynamoDB's own list of maps copies every field's definition each time that it is used."""

    attr_type = LIST

    def serialize(self, value: list[Attempt]) -> list[dict[str, Any]]:
        def typed(name: str, content: object) -> dict[str, Any]:
            return {newest(name).attr_type: newest(name).serialize(content)}

        return [
            {
                MAP: {
                    n: typed(n, v)
                    for n in each.__struct_fields__
                    if (v := getattr(each, n)) is not None
                }
            }
            for each in value
        ]

    def deserialize(self, value: list[dict[str, Any]]) -> list[Attempt]:
        return [
            Attempt(
                **{n: newest(n).deserialize(newest(n).get_value(v)) for n, v in each[MAP].items()}
            )
            for each in value
        ]
