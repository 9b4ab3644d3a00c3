"""What a channel's sender does when dibs.toml has changed: a rename, a removal, or new rules."""

from datetime import datetime
from functools import partial
from itertools import islice

from msgspec import structs

from dibs.config.schema import Config
from dibs.config.secrets import redacted
from dibs.features.alerts.delivery import cases, places
from dibs.features.alerts.delivery.cases import Case
from dibs.features.alerts.delivery.destinations import destination_of
from dibs.features.alerts.delivery.line import Line
from dibs.features.alerts.delivery.rows import ChannelRow, DeliveryRow
from dibs.features.alerts.delivery.state import DeliveryState
from dibs.features.alerts.effects import Notify, Send
from dibs.features.alerts.routing import all_names, route
from dibs.model.ids import digest
from dibs.runtime.services import Services
from dibs.store.rows import Row

_PAGE = 100


def fingerprint(config: Config) -> str:
    """Of all in dibs.toml that a decision goes by."""
    return digest(redacted([config.channels, config.inhibit]).decode())[:12]


def take_over(services: Services, effect: Send, destination: str, deadline: datetime) -> bool:
    """Take the rows of any name that the same destination had. False if some are left."""
    table, name, config = services.table, effect.channel, services.settings.config
    known = {*table.names(ChannelRow), effect.former_name or name}  # The index may lag.
    removed = sorted(known.difference([name, *all_names(config)]))

    def retire(row: ChannelRow) -> None:
        """A function that still knows the old name then reads its settings again."""
        row.pace = structs.replace(row.pace, config=fingerprint(config))

    for former in table.read_many([*map(ChannelRow.named, removed)], or_blank=True):
        if former.pace and former.pace.destination == destination:
            table.change(former, retire)
            while rows := list(islice(table.parts(DeliveryRow, former.name), _PAGE)):
                services.clock.concurrently(partial(_move, services, name), rows)
                if services.clock.now() >= deadline:
                    return False
    return True


def hand_on(
    services: Services, name: str, key: str | None, destination: str | None, deadline: datetime
) -> bool:
    """For a channel that has left dibs.toml. False if some of what it is owed is left."""
    config, line = services.settings.credentials, Line(services.table, name)
    for heir, channel in config.channels.items():
        if destination_of(channel, services.topic_arn) == destination:
            now = services.clock.now()
            services.outbox.send(Send(id=f"heir-{heir}-{now}", channel=heir, former_name=name))
            return True

    def reroute(case: Case) -> None:
        for owed in case.state.owed:
            event = owed.event
            if owed.is_alert or event.is_resolve:
                for taker in route(event.alert, config) if owed.is_alert else all_names(config):
                    notify_id = f"notify-{digest(event.id, taker, name)}"
                    services.outbox.send(Notify(id=notify_id, event=event, channel=taker))
            case.state.drop(owed)
        case.save(services.table, None, services.clock.now())
        line.seen[case.row.sk] = case.row.place

    keys = [key] if key else [each.key for each in line.first(_PAGE)]
    while keys and services.clock.now() < deadline:
        services.clock.concurrently(reroute, cases.read(services, [(name, k) for k in keys]))
        keys = [each.key for each in line.first(_PAGE)]
    return not keys


def _move(services: Services, name: str, old: DeliveryRow) -> None:
    def join(row: DeliveryRow) -> None:
        ours, theirs = row.state or DeliveryState(), old.state
        is_ours_newer = ours.fired_at and ours.fired_at >= (theirs.fired_at or ours.fired_at)
        state = (ours if is_ours_newer else theirs).copy()
        state.owed, state.settled = [], list(dict.fromkeys([*ours.settled, *theirs.settled]))
        state.incidents = list(dict.fromkeys([*theirs.incidents, *ours.incidents]))
        for owed in (*theirs.owed, *ours.owed):
            state.add(structs.replace(owed, failure=None))
        needs_look = state.owed or state.incidents
        row.store(state, places.at_once(old.sk) if needs_look else None, services.clock.now())

    services.table.change(DeliveryRow.named(name, old.sk), join)
    services.table.delete(old, Row.version == old.version)
