"""An alert as people see it: how it stands with each channel, and its timeline."""

from collections.abc import Iterator
from itertools import groupby

from msgspec import structs

from dibs.features.alerts.delivery import cases
from dibs.features.alerts.delivery.cases import Case
from dibs.features.alerts.delivery.rows import ChannelRow
from dibs.features.alerts.routing import all_names, may_have_heard
from dibs.features.alerts.rows import AlertRow
from dibs.features.alerts.rules import Key, Moment
from dibs.model.alerts import (
    Acknowledgement,
    AlertDetail,
    AlertView,
    Delivery,
    DeliveryStatus,
    Happening,
    Held,
    HoldReason,
    State,
    TimelineEntry,
)
from dibs.model.events import Actor
from dibs.runtime.keys.names import named
from dibs.runtime.services import Services


def views_of(services: Services, rows: list[AlertRow]) -> list[AlertView]:
    return [view for view, _ in _read(services, rows)]


def detail_of(services: Services, row: AlertRow) -> AlertDetail:
    ((view, deliveries),) = _read(services, [row])
    entries = list(_timeline(services, row.load()))
    entries += [
        TimelineEntry(
            sent.at, Happening.TOLD, None, case.row.name, sent.detail or sent.status.value
        )
        for case in deliveries
        for sent in case.state.sent
    ]
    return AlertDetail(**structs.asdict(view), timeline=sorted(entries, key=lambda each: each.at))


def _read(services: Services, rows: list[AlertRow]) -> Iterator[tuple[AlertView, list[Case]]]:
    table, config = services.table, services.settings.config
    pairs = [
        (channel, row.name)
        for row in rows
        for channel in dict.fromkeys(
            [*(row.event.channels or ()), *may_have_heard(row.name, config)]
        )
    ]
    channels = table.read_many([*map(ChannelRow.named, all_names(config))], or_blank=True)
    troubles = {row.name: row.pace.trouble if row.pace else None for row in channels}
    found = cases.read(services, pairs, alerts=rows)
    for row, (_, group) in zip(rows, groupby(found, lambda case: case.row.sk), strict=True):
        deliveries = list(group)
        view = _view(services, row.load(), deliveries[0])
        for case in deliveries:
            _add_standing(view, case, troubles)
        yield view, deliveries


def _view(services: Services, key: Key, any_case: Case) -> AlertView:
    event, now, until = key.event, services.clock.now(), key.window_until
    assert event
    is_firing, ack = key.is_firing(now), key.ack
    return AlertView(
        **structs.asdict(event.alert),
        state=State.RESOLVED if key.resolve else State.FIRING,
        is_firing=is_firing,
        occurrence=event.id,
        began_at=key.began_at,
        raised_at=event.at,
        heard_at=max(event.at, key.repeated_at or event.at),
        lapses_at=key.until if event.lapse_after else None,
        until=until if is_firing and until and now < until else None,
        resolved_at=key.resolve.at if key.resolve else None,
        resolved_by=_name_of(services, key.resolve.actor) if key.resolve else None,
        acknowledged=Acknowledgement(ack.at, _name_of(services, ack.actor), ack.note)
        if ack
        else None,
        silenced_until=any_case.silences.muted_until(event.alert, now) if is_firing else None,
        suppressed=key.suppressed,
        repeats=key.repeats,
        deliveries=[],
        owed=[],
    )


def _add_standing(view: AlertView, case: Case, troubles: dict[str, str | None]) -> None:
    """What became of the key's newest alert and its resolve, and whether either is still owed."""
    name, state, key, event = case.row.name, case.state, case.key, case.key.event
    assert event
    holds = {each.hold.reason: each.hold for each in state.owed if each.hold}
    view.held += [Held(**structs.asdict(hold), channel=name) for hold in holds.values()]
    is_routed = name in (event.channels or ())
    is_waiting = any(each.is_alert for each in state.owed)
    is_untold = is_waiting or (is_routed and not state.knows(event))
    last = state.last and Delivery(name, *structs.astuple(state.last))
    if is_untold and (view.silenced_until or HoldReason.SILENCED in holds):
        view.deliveries.append(Delivery(name, DeliveryStatus.SILENCED, event.at))
    elif name in troubles and (is_untold or (key.resolve and state.incidents)):
        view.owed.append(name)
        if troubles[name] and not holds:
            since = (key.resolve or event).at
            view.deliveries.append(Delivery(name, DeliveryStatus.RETRYING, since, troubles[name]))
        elif last and HoldReason.FLAPPING in holds:
            view.deliveries.append(last)
    elif last and (event.channels is None or event.at <= max(last.at, state.fired_at or last.at)):
        view.deliveries.append(last)


def _timeline(services: Services, key: Key) -> Iterator[TimelineEntry]:
    """Its counts add up to the key's `repeats`, though only the last few moments are kept."""
    moments = (
        [key.began, *key.timeline] if key.began and key.began not in key.timeline else key.timeline
    )
    yield from (_entry(services, each) for each in moments)
    since = [each for each in moments if key.began_at and key.began_at <= each.at]
    shown = sum(each.what in (Happening.REPEATED, Happening.ESCALATED) for each in since)
    accepted = max(shown, key.accepted_repeats)
    if left_out := accepted - shown:
        note = f"{left_out:,} earlier repeats are not shown"
        yield TimelineEntry(since[0].at, Happening.REPEATED, detail=note, count=left_out)
    if key.repeated_at:
        count = max(key.repeats - accepted, key.suppressed)
        note = f"{count:,} not sent, since its window was open"
        yield TimelineEntry(key.repeated_at, Happening.REPEATED, detail=note, count=count)


def _entry(services: Services, moment: Moment) -> TimelineEntry:
    reason, actor = moment.actor.reason if moment.actor else None, _name_of(services, moment.actor)
    return TimelineEntry(moment.at, moment.what, moment.severity, detail=reason, actor=actor)


def _name_of(services: Services, actor: Actor | None) -> str | None:
    return named(services.table, actor).name if actor else None
