"""`dibs alerts`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from itertools import islice

from dibs.cli.commands import Commands, Exit, Failure, label, paragraphs, show, table, utf8, when
from dibs.client import Client
from dibs.model.alerts import AlertDetail, AlertView, Severity
from dibs.model.codec import Invalid
from dibs.model.fields import clip
from dibs.model.matching import Matcher, check_prefix, has_prefix

HEADINGS = ["STATE", "ALERT", "TITLE", "REPEATS", "DELIVERIES", "RAISED"]
_AT_FIRST = 50


def register(commands: Commands) -> None:
    parser = commands.add("alerts", alerts)
    parser.add_argument(
        "words", metavar="WORD", type=utf8, nargs="*", help="search keys, titles and labels"
    )
    parser.add_argument(
        "--prefix", type=utf8, action="append", default=[], help="the start of a key, or a pattern"
    )
    add_filters(parser)
    parser.add_argument("--firing", action="store_true", help="only those that still fire")
    parser.add_argument("--all", action="store_true", help=f"not only the first {_AT_FIRST}")
    parser.add_argument("--show", metavar="KEY", type=utf8, help="one alert, with its timeline")


def add_filters(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--exclude", metavar="PATTERN", type=utf8, action="append", help="leave these keys out"
    )
    parser.add_argument("--label", type=label, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument(
        "--severity",
        metavar="P",
        type=lambda text: text.split(","),
        action="extend",
        help="such as P2,P3",
    )


def wanted_labels(options: Namespace) -> dict[str, list[str]]:
    """A name that is given twice may have either value."""
    return {name: [v for n, v in options.label if n == name] for name, _ in options.label}


def alerts(options: Namespace) -> None:
    """List or search the alerts, those that fire first; or show one."""
    client = Client()
    if options.show is not None:
        detail = client.alert_detail(options.show)
        return show(options, detail, *_describe(detail))
    is_wanted = _key_filter(options.prefix, options.exclude)
    stream = client.alerts(
        options.prefix[0] if len(options.prefix) == 1 else None,
        search=" ".join(options.words) or None,
        exclude=options.exclude and options.exclude[0],
        labels=wanted_labels(options),
        severity=options.severity,
        firing=options.firing,
    )
    stream = (each for each in stream if is_wanted(each.key))
    found = list(islice(stream, None if options.all or options.json else _AT_FIRST))
    lines = table(HEADINGS, list(map(row, found))) if found else ["No alerts match."]
    more = " See the rest with --all." if next(stream, None) else ""
    return show(options, found, *lines, describe_counts(client.alert_counts()) + more)


def _key_filter(prefixes: list[str], exclude: list[str] | None) -> Callable[[str], bool]:
    """The route takes only one prefix, and one pattern to leave out."""
    matcher = Matcher(exclude=exclude)
    try:
        matcher.check_patterns()
        for prefix in prefixes:
            check_prefix(prefix)
    except Invalid as error:
        raise Failure(f"{error}.", Exit.USAGE) from None
    return lambda key: matcher.takes_key(key) and any(has_prefix(key, p) for p in prefixes or [""])


def row(alert: AlertView) -> Sequence[object]:
    standing = dict.fromkeys(alert.owed, "owed") | {d.channel: d.status for d in alert.deliveries}
    deliveries = ", ".join(f"{channel} {status}" for channel, status in standing.items())
    title, raised_at = clip(alert.title, 40), when(alert.raised_at)
    return [_state(alert), alert.key, title, alert.repeats, deliveries, raised_at]


def describe_counts(firing: dict[Severity, int]) -> str:
    counts = ", ".join(f"{count:,} {severity}" for severity, count in firing.items() if count)
    return f"Firing in all: {counts or 'none'}."


def _state(alert: AlertView) -> str:
    if alert.is_firing:
        return f"{alert.severity} {'silenced' if alert.silenced_until else 'firing'}"
    return f"{alert.severity} {'resolved' if alert.resolved_at else 'quiet'}"


def _describe(alert: AlertDetail) -> list[str]:
    facts = {
        "key": alert.key,
        "labels": ", ".join(f"{name}={value}" for name, value in alert.labels.items()),
        "yet to be told": ", ".join(alert.owed),
        "repeats": alert.repeats,
        "resolved by": alert.resolved_by,
        "silenced until": alert.silenced_until and when(alert.silenced_until),
    }
    heading = [f"{_state(alert)}: {alert.title}", *(f"{n}: {v}" for n, v in facts.items() if v)]
    deliveries = [[d.channel, d.status, when(d.at), d.detail] for d in alert.deliveries]
    timeline = [
        [when(e.at), e.what, e.channel or e.severity, e.actor, e.detail] for e in alert.timeline
    ]
    blocks = [
        heading,
        alert.body.split("\n") if alert.body else None,
        table(["CHANNEL", "STATUS", "SINCE", "DETAIL"], deliveries) if deliveries else None,
        table(["WHEN", "WHAT", "SEVERITY OR CHANNEL", "BY", "DETAIL"], timeline)
        if timeline
        else None,
    ]
    return paragraphs(blocks)
