"""`dibs events`."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import islice

from dibs.cli.commands import Commands, duration, say, show, table, utf8, when
from dibs.client import Client
from dibs.model.events import LoggedEvent

_HEADINGS = ["TIME", "ACTOR", "ACTION", "SUBJECT", "DETAIL"]
_LATEST = 50


def register(commands: Commands) -> None:
    parser = commands.add("events", events)
    parser.add_argument(
        "words", metavar="WORD", type=utf8, nargs="*", help="keep the events that have every word"
    )
    parser.add_argument(
        "--since",
        type=duration,
        metavar="DURATION",
        help=f"all of this time, such as 2h; default: the last {_LATEST} events, or all as JSON",
    )


def events(options: Namespace) -> None:
    """Show who did what, and how work ended, oldest first."""
    stream = Client().events(since=options.since, search=" ".join(options.words) or None)
    found = list(islice(stream, None if options.since or options.json else _LATEST))[::-1]
    lines = table(_HEADINGS, list(map(_row, found))) if found else ["No events match."]
    show(options, found, *lines)
    if next(stream, None):
        say(f"These are the last {_LATEST}. See earlier ones with --since, as in: --since 7d")


def _row(event: LoggedEvent) -> Sequence[object]:
    notes = [
        event.host and f"on {event.host}",
        event.detail,
        event.reason and f"reason: {event.reason}",
    ]
    detail = "; ".join(filter(None, notes))
    return [when(event.at), event.actor or event.key_id, event.action, event.subject, detail]
