"""What wakes a channel's sender: a message, its own timer, or the sweep."""

from datetime import datetime

from msgspec import structs

from dibs.features.alerts.delivery import arrivals, changes, places
from dibs.features.alerts.delivery.destinations import destination_of
from dibs.features.alerts.delivery.line import Line
from dibs.features.alerts.delivery.pacing import Pace
from dibs.features.alerts.delivery.rows import ChannelRow
from dibs.features.alerts.delivery.sender import BUDGET, Sender
from dibs.features.alerts.effects import Send, SendLater
from dibs.features.alerts.routing import all_names
from dibs.model.effects import NotYet
from dibs.runtime.services import Services


def send(services: Services, effect: Send) -> None:
    name, began, settings = effect.channel, services.clock.now(), services.settings
    row = services.table.read(ChannelRow.named(name))
    pace, deadline = structs.replace(row.pace or Pace()), began + BUDGET
    if pace.config and (effect.former_name or pace.config != changes.fingerprint(settings.config)):
        settings.forget()  # Its two halves are cached apart, and must agree.
    channel, config = arrivals.find_channel(services, name), changes.fingerprint(settings.config)
    destination = channel and destination_of(channel, services.topic_arn)
    is_done, housekeeping_ends = True, began + BUDGET / 2
    if not effect.key:
        is_done = arrivals.take_in_overflow(services, name, pace.in_doubt, housekeeping_ends)
        pace.in_doubt = [] if is_done else pace.in_doubt
    if channel and destination:
        if effect.former_name or pace.config != config:
            is_done &= changes.take_over(services, effect, destination, housekeeping_ends)
        if effect.recheck or pace.config not in (None, config):
            pace.recheck_from = 0
        if effect.has_p0 and not pace.is_throttled:
            pace.end_pause()
        if not effect.key or pace.config != config:
            pace.look_by(began)
        pace.destination, pace.config = destination, config if is_done else pace.config
        wake_at = Sender(services, name, channel, pace).run(effect.key, deadline)
    else:
        is_done &= changes.hand_on(services, name, effect.key, pace.destination, deadline)
        tried_at = began if pace.trouble else pace.tried_at
        pace = Pace(tried_at=tried_at, destination=pace.destination, in_doubt=pace.in_doubt)
        pace.config, wake_at = config, None
    wake_at = wake_at if is_done else began
    if wake_at != pace.wake_at or (wake_at and effect.is_timer):
        pace.wake_at, pace.planned_at = wake_at, services.clock.now()
    services.table.change(row, lambda row: setattr(row, "pace", pace))


def send_later(services: Services, effect: SendLater) -> None:
    if (left := (effect.at - services.clock.now()).total_seconds()) > 0:
        raise NotYet(left)
    services.outbox.send(Send(id=f"send-{effect.id}", channel=effect.channel, is_timer=True))


def set_timer(services: Services, row: ChannelRow) -> None:
    services.outbox.send(row.timer())


def tick(services: Services, scheduled_at: datetime) -> None:
    """Wake each channel that has work which no message or timer may be bringing it to."""
    table, config, now = services.table, services.settings.config, services.clock.now()
    in_use, fingerprint = all_names(config), changes.fingerprint(config)
    names = dict.fromkeys([*in_use, *table.names(ChannelRow)])

    def needs_waking(row: ChannelRow) -> bool:
        pace, line = row.pace or Pace(), Line(table, row.name)
        if pace.config != fingerprint or has_overflow(row.name):
            return True
        if row.name not in in_use:
            return bool(pace.trouble or line.first(1))
        firsts = [*line.waiting(1), *line.first(1, places.start_of(places.WAITING + 1))]
        times = [now if places.severity_of(e.place) else places.time_of(e.place) for e in firsts]
        return any(pace.wake_at is None or at < pace.wake_at for at in times)

    def has_overflow(name: str) -> bool:
        return any(table.parts(arrivals.OverflowRow, name, page_size=1))

    for row in table.read_many([*map(ChannelRow.named, names)], or_blank=True):
        if needs_waking(row):
            send_id = f"tick-{row.name}-{scheduled_at:%Y%m%dT%H%M%S}"
            services.outbox.send(Send(id=send_id, channel=row.name))
