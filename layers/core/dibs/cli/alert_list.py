"""`dibs alerts`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from itertools import islice

from dibs.cli.alert_text import HEADINGS, describe_counts, in_full, row
from dibs.cli.commands import Commands, Exit, Failure, label, show, table, utf8
from dibs.client import Client
from dibs.model.codec import Invalid
from dibs.model.matching import Matcher, check_prefix, has_prefix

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
        return show(options, detail, *in_full(detail))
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
