"""How an event is stored. They all share one partition, in the order of time."""

from collections.abc import Iterator
from typing import Self

from dibs.claims.events import log_events
from dibs.config.schema import Config
from dibs.model.effects import Effect
from dibs.model.events import EVENTS_KEPT_FOR, LoggedEvent
from dibs.store.rows import Json, Row

LOG = "all"


class EventRow(Row):
    """It is written once, however often its event is handed over."""

    kind = "event"
    event = Json(LoggedEvent, null=True)

    @classmethod
    def of(cls, event: LoggedEvent) -> Self:
        return cls.named(LOG, event.id, event=event, ttl=event.at + EVENTS_KEPT_FOR)

    def effects(self, old: Self, config: Config) -> Iterator[Effect]:
        return log_events(self.event, config)
