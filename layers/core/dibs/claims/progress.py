"""A holder's expiry and news, as a map on its claim's row that a heartbeat updates in place."""

from datetime import datetime
from functools import lru_cache
from typing import Any, Self

from msgspec import Struct, structs
from pynamodb.attributes import Attribute, UnicodeAttribute
from pynamodb.constants import MAP

from dibs.model.claims import Attempt, Heartbeat
from dibs.model.ids import digest
from dibs.store.rows import Count, Instant

PREFIX = "_"
_TEXT = UnicodeAttribute()
_TYPES: dict[str, Attribute[Any]] = {
    "until": Instant(),
    "at": Instant(),
    "deadline": Instant(),
    "beats": Count(),
}


class Progress(Struct):
    """The names are short, since every heartbeat pays for them."""

    until: datetime
    at: datetime | None = None
    deadline: datetime | None = None
    beats: int = 0
    """How many heartbeats have come since the row was last rewritten."""
    phase: str | None = None
    logs_url: str | None = None

    @classmethod
    def of(cls, holder: Attempt, until: datetime) -> Self:
        return cls(until, holder.heartbeat_at, holder.deadline)

    def remember_news(self, holder: Attempt) -> None:
        """So that the fast path can tell a heartbeat that only repeats it."""
        if holder.heartbeat_at:
            self.phase, self.logs_url = holder.phase, holder.logs_url

    def update(self, holder: Attempt) -> None:
        if self.beats and self.at:
            holder.hear(Heartbeat(phase=self.phase, logs_url=self.logs_url), self.at)
            holder.count_change(self.beats)


class _Stored(Attribute[Progress]):
    attr_type = MAP

    def serialize(self, value: Progress) -> dict[str, Any]:
        fields = ((name, kind_of(name), each) for name, each in structs.asdict(value).items())
        return {name: {k.attr_type: k.serialize(v)} for name, k, v in fields if v is not None}

    def deserialize(self, value: dict[str, Any]) -> Progress:
        fields = ((name, kind_of(name), each) for name, each in value.items())
        return Progress(**{name: k.deserialize(v[k.attr_type]) for name, k, v in fields})


STORED = _Stored()


@lru_cache
def attribute_for(attempt_id: str) -> str:
    """Each holder has an attribute of its own, since one write cannot make a map and add to it."""
    return PREFIX + digest(attempt_id)[:12]


def kind_of(field: str) -> Attribute[Any]:
    return _TYPES.get(field, _TEXT)
