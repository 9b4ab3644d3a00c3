"""`dibs silence`."""

from argparse import ArgumentTypeError, Namespace
from contextlib import suppress
from datetime import datetime
from typing import Any

from dibs.cli.alert_list import add_filters, wanted_labels
from dibs.cli.commands import Commands, Exit, Failure, duration, show, table, utf8, when
from dibs.client import Client
from dibs.model.matching import listed
from dibs.model.silences import Silence, SilenceAnswer


def register(commands: Commands) -> None:
    parser = commands.add(
        "silence", silence, "dibs silence [PREFIX DURATION [options] | --end ID [--reason TEXT]]"
    )
    parser.add_argument(
        "prefix", metavar="PREFIX", type=utf8, nargs="?", help="or a pattern; '*' takes every key"
    )
    parser.add_argument("duration", metavar="DURATION", type=duration, nargs="?")
    add_filters(parser)
    parser.add_argument("--from", dest="starts_at", type=_time, metavar="TIME", help="default: now")
    parser.add_argument("--reason", type=utf8, metavar="TEXT", help="why it is set, or ended")
    parser.add_argument("--include-p0", action="store_true", help="mute P0 alerts too")
    parser.add_argument(
        "--dry-run", action="store_true", help="mute nothing, and name the keys that it matches"
    )
    parser.add_argument("--end", metavar="ID", help="end a silence")


def silence(options: Namespace) -> None:
    """Mute the alerts whose keys have a prefix or fit a pattern. With no arguments, list them."""
    client = Client()
    if options.end and options.dry_run:
        raise Failure("--dry-run is only for setting a silence. Nothing was ended.", Exit.USAGE)
    if options.end:
        client.end_silence(options.end, reason=options.reason)
        return show(options, {"id": options.end}, f"{options.end} has ended")
    terms = {
        "exclude": options.exclude,
        "labels": wanted_labels(options) or None,
        "severity": options.severity,
        "starts_at": options.starts_at,
        "reason": options.reason,
        "include_p0": options.include_p0,
        "dry_run": options.dry_run,
    }
    if options.prefix is None and not any(terms.values()):
        found = client.silences()
        return show(options, found, *(_table(found) if found else ["No silences."]))
    if options.duration is None:
        example = "dibs silence db/ 2h, or: dibs silence '*' 2h --label team=data"
        raise Failure(f"Say which keys and for how long, as in: {example}", Exit.USAGE)
    made = client.silence(options.prefix, options.duration, **terms)
    start = f" from {when(made.starts_at)}" if made.starts_at else ""
    period = f"muted{start} until {when(made.until)}"
    if not options.dry_run:
        return show(options, made, f"{_scope(made)} is {period} ({made.id})", _matches(made))
    text = f"This is a dry run. {_scope(made)} would be {period}."
    unnamed = made.matches - len(made.matching)
    keys = [*made.matching, f"and {unnamed:,} more"] if unnamed else made.matching
    return show(options, made, text, _matches(made), *(f"  {each}" for each in keys))


def _matches(made: SilenceAnswer) -> str:
    if made.matches:
        count = f"{'at least ' if made.may_match_more else ''}{made.matches:,}"
        keys = "key" if made.matches == 1 else "keys"
        return f"It matches {count} known {keys} ({made.matches_firing:,} firing)."
    if made.may_match_more:
        return "It matches none of the first keys, and there are too many to check them all."
    p0 = "" if made.include_p0 else " A P0 counts only with --include-p0."
    return f"It matches no key of the last 30 days, so check how it is written.{p0}"


def _table(silences: list[Silence]) -> list[str]:
    rows = [
        [s.id, _scope(s), when(s.starts_at), when(s.until), s.include_p0, s.actor, s.reason]
        for s in silences
    ]
    return table(["ID", "MUTES", "FROM", "UNTIL", "P0 TOO", "SET BY", "REASON"], rows)


def _scope(silence: Silence) -> str:
    limits: list[tuple[str, Any]] = [
        ("match ", silence.match),
        ("except ", silence.exclude),
        ("severity ", silence.severity),
        *((f"{name}=", values) for name, values in silence.labels.items()),
    ]
    words = [name + "|".join(listed(values)) for name, values in limits if values is not None]
    return " ".join([silence.prefix or "*", *words])


def _time(text: str) -> datetime:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment
    raise ArgumentTypeError("must be a time with its zone, such as 2030-01-31T22:00Z")
