"""Alerts as people see them: a list with those that fire first, and each one's timeline."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from msgspec import structs

from dibs.features.alerts.backlog import ChannelRow
from dibs.features.alerts.routing import all_names
from dibs.features.alerts.rows import AlertRow, ReceiptsRow
from dibs.features.alerts.rules import Key
from dibs.features.alerts.silences import SilencesRow
from dibs.model.alerts import (
    Alert,
    AlertDetail,
    AlertPage,
    AlertQuery,
    AlertView,
    Delivery,
    DeliveryStatus,
    Happening,
    Severity,
    State,
    TimelineEntry,
)
from dibs.model.codec import Invalid, convert, first_to_fit
from dibs.model.events import Actor
from dibs.model.limits import Limit
from dibs.model.matching import Matcher, check_prefix, has_prefix, listed
from dibs.model.problems import UnreadableRow
from dibs.runtime.http.routing import LARGEST_PAGE
from dibs.runtime.keys.grants import Grant
from dibs.runtime.keys.names import named
from dibs.runtime.services import Services
from dibs.store.rows import Item
from dibs.system.telemetry import log_fault

# A search reads at most this many keys for one page, and then gives `next`.
_MOST_READ = 3_000
_BATCH = 100
_QUIET = "quiet "
_FAR_FUTURE = 10**13


def page(services: Services, query: AlertQuery, grant: Grant) -> AlertPage:
    check_prefix(query.prefix)
    Matcher(match=query.match, exclude=query.exclude).check_patterns()
    table, now, after = services.table, services.clock.now(), query.after or ""
    entries = map(_place, table.indexed("firing", AlertRow, AlertRow.until > now))
    firing = sorted(each for each in entries if grant.covers(Limit.ALERTS, each[1]))
    names, matcher = {name for _, name in firing}, _matcher(query)
    wanted = _filter(matcher, query.search)
    start = after.removeprefix(_QUIET) if after.startswith(_QUIET) else None
    literal = re.split(r"[*?\[]", query.prefix or "")[0]
    rest = () if query.firing else table.names(AlertRow, literal, start)
    quiet = ((_QUIET + name, name) for name in rest if name not in names)
    places: Iterator[tuple[str, str]] = (
        (place, name)
        for place, name in chain(firing, quiet)
        if place > after
        and grant.covers(Limit.ALERTS, name)
        and has_prefix(name, query.prefix or "")
        and _may_take(matcher, place, name)
    )
    found: list[tuple[str, AlertRow]] = []
    last, read = None, 0
    while len(found) <= query.limit and read < _MOST_READ:
        batch = list(islice(places, _BATCH if read else query.limit + 1))
        rows = table.read_many([AlertRow.named(name) for _, name in batch], or_blank=True)
        found += [
            (place, row)
            for (place, _), row in zip(batch, rows, strict=True)
            if row.event and now < row.ttl and wanted(row.event.alert) and _is_readable(row)
        ]
        last, read = batch[-1][0] if batch else None, read + len(batch)
        if not batch:
            break
    shown = first_to_fit(_views(services, [row for _, row in found[: query.limit]]), LARGEST_PAGE)
    counts = Counter(place[:2] for place, _ in firing)
    following = found[len(shown) - 1][0] if len(shown) < len(found) else last
    return AlertPage(shown, following, {each: counts[each] for each in Severity})


def detail(services: Services, name: str) -> AlertDetail | None:
    row = services.table.read(AlertRow.named(name))
    if not (row.event and services.clock.now() < row.ttl):
        return None
    key, receipts = row.load(), services.table.read(ReceiptsRow.named(name)).channels or {}
    entries = [
        TimelineEntry(
            each.at,
            each.what,
            each.severity,
            detail=each.actor.reason if each.actor else None,
            actor=_name_of(services, each.actor),
        )
        for each in key.timeline
    ]
    if key.repeated_at:
        # An escalation begins a new window, and with it a new count.
        count = f"{key.suppressed:,} " if key.suppressed else ""
        note = f"{count}not sent, since its window was open"
        entries.append(TimelineEntry(key.repeated_at, Happening.REPEATED, detail=note))
    entries += [
        TimelineEntry(told.at, Happening.TOLD, None, told.channel, told.detail or told.status.value)
        for receipt in receipts.values()
        for told in receipt.told
    ]
    (view,) = _views(services, [row])
    return AlertDetail(**structs.asdict(view), timeline=sorted(entries, key=lambda each: each.at))


def _name_of(services: Services, actor: Actor | None) -> str | None:
    return named(services.table, actor).name if actor else None


def _is_readable(row: AlertRow) -> bool:
    try:
        row.load()
    except UnreadableRow:
        log_fault("row unreadable")
        return False
    return True


def _place(entry: Item) -> tuple[str, str]:
    """What sorts by severity and then newest first, and the key. A damaged row may lack either."""
    name = entry["pk"]["S"].partition("#")[2]
    severity = entry.get("severity", {}).get("S", Severity.P2)
    age = _FAR_FUTURE - round(float(entry.get("changed_at", {}).get("N", 0)) * 1000)
    return f"{severity} {age:014} {name}", name


def _labels(text: str | None) -> dict[str, list[str]]:
    labels: dict[str, list[str]] = {}
    for pair in re.split(r"(?<!\\),", text) if text else ():
        name, equals, value = pair.replace(r"\,", ",").partition("=")
        if not equals:
            raise Invalid("label", "must be NAME=VALUE, with commas between several")
        labels.setdefault(name.strip(), []).append(value)
    return labels


def _matcher(query: AlertQuery) -> Matcher:
    given = {
        "match": query.match,
        "exclude": query.exclude,
        "labels": _labels(query.label),
        "severity": query.severity.split(",") if query.severity else None,
    }
    return convert(given, Matcher)


def _may_take(matcher: Matcher, place: str, name: str) -> bool:
    """By what the indexes say, so that other rows need not be read."""
    severities = listed(matcher.severity or list(Severity))
    return matcher.takes_key(name) and place.startswith((_QUIET, *severities))


def _filter(matcher: Matcher, search: str | None) -> Callable[[Alert], bool]:
    words = (search or "").casefold().split()

    def is_wanted(alert: Alert) -> bool:
        labels = (f"{name}={value}" for name, value in alert.labels.items())
        text = " ".join([alert.key, alert.title, alert.severity, *labels]).casefold()
        return matcher.takes(alert) and all(word in text for word in words)

    return is_wanted


def _views(services: Services, rows: list[AlertRow]) -> list[AlertView]:
    now, channels = services.clock.now(), all_names(services.settings.config)
    wanted: list[Any] = [
        *map(ChannelRow.named, channels),
        *(ReceiptsRow.named(r.name) for r in rows),
        SilencesRow.only(),
    ]
    *found, silences = services.table.read_many(wanted, or_blank=True)
    troubles = {row.name: row.pace and row.pace.trouble for row in found[: len(channels)]}
    views = []
    for row, receipts in zip(rows, found[len(channels) :], strict=True):
        key, muted_until = row.load(), silences.muted_until(row.event.alert, now)
        until = key.window_until
        deliveries, owed = _standing(key, receipts, troubles, is_muted=bool(muted_until))
        views.append(
            AlertView(
                **structs.asdict(row.event.alert),
                state=State.RESOLVED if key.resolve else State.FIRING,
                is_firing=key.is_firing(now),
                raised_at=row.event.at,
                until=until if until and now < until else None,
                resolved_at=key.resolve.at if key.resolve else None,
                resolved_by=_name_of(services, key.resolve.actor) if key.resolve else None,
                silenced_until=muted_until if key.is_firing(now) else None,
                suppressed=key.suppressed,
                repeats=key.repeats,
                deliveries=deliveries,
                owed=owed,
            )
        )
    return views


def _standing(
    key: Key, row: ReceiptsRow, troubles: dict[str, str | None], *, is_muted: bool
) -> tuple[list[Delivery], list[str]]:
    """What became of the key's newest alert and its resolve, and who is still owed them."""
    event, deliveries, owed = key.event, [], []
    assert event
    for name in dict.fromkeys([*(event.channels or ()), *(row.channels or ())]):
        receipt, trouble = row.of(name), troubles.get(name)
        heard_it = receipt.has_settled(event)
        is_untold = name in (event.channels or ()) and not heard_it
        is_left_open = key.resolve and receipt.is_open
        is_routed = event.channels is None or name in event.channels
        heard_its_end = key.resolve and (receipt.resolving_until or event.at) > event.at
        if is_untold and is_muted:
            deliveries.append(Delivery(name, DeliveryStatus.SILENCED, event.at))
        elif name in troubles and (is_untold or is_left_open):
            owed.append(name)
            if trouble:
                since = (key.resolve or event).at
                deliveries.append(Delivery(name, DeliveryStatus.RETRYING, since, trouble))
            elif receipt.last and receipt.holds_back_resolve:
                deliveries.append(receipt.last)
        elif receipt.last and (is_routed or heard_it or heard_its_end):
            deliveries.append(receipt.last)
    return deliveries, owed
