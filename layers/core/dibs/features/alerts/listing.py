"""Finds alerts, and lists those that fire first."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice

from dibs.features.alerts.rows import AlertRow
from dibs.features.alerts.views import detail_of, views_of
from dibs.model.alerts import (
    Alert,
    AlertDetail,
    AlertPage,
    AlertQuery,
    Severity,
)
from dibs.model.codec import Invalid, convert, first_to_fit
from dibs.model.limits import Limit
from dibs.model.matching import Matcher, check_prefix, has_prefix, listed
from dibs.model.problems import UnreadableRow
from dibs.runtime.http.routing import LARGEST_PAGE
from dibs.runtime.keys.grants import Grant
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
    shown = first_to_fit(views_of(services, [row for _, row in found[: query.limit]]), LARGEST_PAGE)
    counts = Counter(place[:2] for place, _ in firing)
    following = found[len(shown) - 1][0] if len(shown) < len(found) else last
    return AlertPage(shown, following, {each: counts[each] for each in Severity})


def detail(services: Services, name: str) -> AlertDetail | None:
    row = services.table.read(AlertRow.named(name))
    return detail_of(services, row) if row.event and services.clock.now() < row.ttl else None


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
