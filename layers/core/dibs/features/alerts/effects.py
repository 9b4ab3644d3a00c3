"""The messages that carry an alert from its key to each channel. Pure.

`Notify` adds an event to what a channel is owed, and `Send` has that channel's one sender look.
Their order does not matter. No chain of them is long, which Lambda would take for a loop.
"""

import zlib
from collections.abc import Iterator
from datetime import datetime

from msgspec import field

from dibs.config.schema import Config
from dibs.features.alerts.events import Event
from dibs.features.alerts.routing import all_names, may_have_heard, route
from dibs.model.alerts import Severity
from dibs.model.effects import Effect, Lane
from dibs.model.ids import digest

# Few, so that one storm or one hung channel cannot take all of a queue's concurrency.
_GROUPS = 2


class AboutChannel(Effect, kw_only=True):
    channel: str

    @property
    def lane(self) -> Lane:
        return Lane.URGENT

    @property
    def group(self) -> str:
        """One at a time, so that a channel has one sender."""
        return f"channel {self.channel}"

    def describe(self) -> str:
        return f"deliver alerts to the channel {self.channel}"


class Notify(AboutChannel, kw_only=True, tag="Notify"):
    event: Event
    waits_for_table: bool = False
    """It found the table down. Now it waits with the sender, where it holds up no alert."""
    sent_at: datetime | None = None
    """When it was sent without the table."""

    @property
    def lane(self) -> Lane:
        is_urgent = self.waits_for_table or self.event.alert.severity <= Severity.P1
        return Lane.URGENT if is_urgent else Lane.ALERTS

    @property
    def group(self) -> str:
        alert = self.event.alert
        part = alert.key if alert.severity is Severity.P0 else _group_of(alert.key)
        return super().group if self.waits_for_table else f"alert {self.channel} {part}"


class Send(AboutChannel, kw_only=True, tag="Send"):
    key: str | None = None
    """Of a row that has changed, which the index may not show yet."""
    is_timer: bool = False
    has_p0: bool = False
    recheck: bool = field(default=False, name="silences_changed")
    """Something that held alerts back has ended, so all that wait need a look."""
    former_name: str | None = None
    """A name that this channel had, and that is still owed something."""


class SendLater(AboutChannel, kw_only=True, tag="SendLater"):
    """A timer. It has a group of its own, since a postponed message holds up its group."""

    at: datetime

    @property
    def group(self) -> str:
        return self.id


class Record(Effect, kw_only=True, tag="Record"):
    """Events for their keys' rows: those of an outage, or the rest of a large group."""

    events: list[Event]
    failed_open: bool = False
    """They have been sent or damped already, so they wait for the table."""

    @property
    def group(self) -> str:
        kind = "outage" if self.failed_open else "group"
        return f"record {kind} {_group_of(self.events[0].alert.key)}"

    def describe(self) -> str:
        return "record alerts"


def notifications(event: Event, config: Config) -> Iterator[Effect]:
    """An acknowledgement or a resolve goes to every channel, and each one's row decides."""
    key = event.alert.key
    if not event.is_firing:
        names = may_have_heard(key, config)
    else:
        names = route(event.alert, config) if event.channels is None else event.channels
    for name in names:
        effect_id = f"notify-{digest(event.id, name, '')}"
        if event.is_ack:
            yield Send(id=effect_id, channel=name, key=key)
        else:
            yield Notify(id=effect_id, event=event, channel=name)


def rechecks(cause: str, config: Config) -> Iterator[Send]:
    for name in all_names(config):
        yield Send(id=f"recheck-{name}-{cause}", channel=name, recheck=True)


def _group_of(key: str) -> int:
    return zlib.crc32(key.encode()) % _GROUPS
