"""How deliveries and channels are stored."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Self

from dibs.config.schema import Config
from dibs.features.alerts.delivery.pacing import Pace
from dibs.features.alerts.delivery.state import DeliveryState
from dibs.features.alerts.effects import SendLater
from dibs.features.alerts.rules import KEPT_FOR
from dibs.model.alerts import UNDELIVERABLE, Severity
from dibs.model.effects import Effect, OwnAlert
from dibs.store.rows import Count, Json, Row

# The sweep, which comes once a minute, sets the timer for anything further off.
_LONGEST_TIMER = timedelta(seconds=70)


class DeliveryRow(Row):
    """Named for its channel, with the alert's key as its sort key."""

    kind = "delivery"
    state = Json(DeliveryState, null=True)
    place = Count(null=True, attr_name="until")
    """Present while it needs a look, which puts it in the `firing` index. See `places.py`."""

    @property
    def listed(self) -> bool:
        return self.place is not None

    @property
    def index_partition(self) -> str:
        return self.pk

    def store(self, state: DeliveryState, place: int | None, now: datetime) -> None:
        if (state, place) != (self.state or DeliveryState(), self.place):
            self.state, self.place = state, place
            # An open incident can be resolved however late that happens.
            self.ttl = now + (12 * KEPT_FOR if state.incidents or state.owed else KEPT_FOR)


class ChannelRow(Row):
    """Only the channel's sender writes it or, after a rename, that of its new name."""

    kind = "channel"
    pace = Json(Pace, null=True)

    @property
    def listed(self) -> bool:
        return True

    def timer(self) -> SendLater:
        at = self.pace.wake_at
        assert at
        return SendLater(
            id=f"timer-{self.name}-{self.pace.planned_at}-{at}", channel=self.name, at=at
        )

    def next_due(self) -> datetime | None:
        return self.pace.wake_at - _LONGEST_TIMER if self.pace.wake_at else None

    def effects(self, old: Self, config: Config) -> Iterator[Effect]:
        was, pace = old.pace or Pace(), self.pace
        is_soon = (
            pace.wake_at and pace.planned_at and pace.wake_at <= pace.planned_at + _LONGEST_TIMER
        )
        if is_soon and (pace.wake_at, pace.planned_at) != (was.wake_at, was.planned_at):
            yield self.timer()
        if pace.is_reported != was.is_reported and (at := pace.tried_at):
            report = OwnAlert(
                id=f"channel-{self.name}-{at}", key=f"{UNDELIVERABLE}channel/{self.name}", at=at
            )
            if pace.is_reported:
                report.severity = Severity.P1
                report.title = f"Dibs cannot deliver alerts to the channel {self.name}"
                report.body = (
                    f"It {pace.trouble}. Check it, and its entry in dibs.toml. What it is owed is "
                    "kept, and sent once it works or is replaced."
                )
            yield report
