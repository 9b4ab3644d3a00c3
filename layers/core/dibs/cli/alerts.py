"""`dibs alert`, `ack`, `resolve` and `channel test`."""

from argparse import Namespace

from dibs.cli.alert_text import describe_hold, who_has_it
from dibs.cli.commands import Commands, Exit, add_reason, duration, label, show, table, utf8, when
from dibs.client import Client
from dibs.model.alerts import AlertAnswer


def register(commands: Commands) -> None:
    parser = commands.add("alert", alert)
    parser.add_argument("key", metavar="KEY", type=utf8, help="what makes two alerts the same")
    parser.add_argument("title", metavar="TITLE", type=utf8)
    parser.add_argument("--severity", metavar="P", help="P0 to P3; default: P2")
    parser.add_argument("--dedupe-for", type=duration, metavar="DURATION", help="default: 1h")
    parser.add_argument("--body", type=utf8, metavar="TEXT")
    parser.add_argument("--label", type=label, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument(
        "--dry-run", action="store_true", help="raise nothing, and say who would be told"
    )
    parser = commands.add("ack", ack)
    parser.add_argument("key", metavar="KEY", type=utf8)
    parser.add_argument("--note", type=utf8, metavar="TEXT", help="for whoever looks next")
    add_reason(parser := commands.add("resolve", resolve))
    parser.add_argument("key", metavar="KEY", type=utf8)
    parser = commands.group("channel", "Try the alert channels.").add("test", try_channels)
    parser.add_argument("channel", metavar="CHANNEL", nargs="?", help="default: all")


def alert(options: Namespace) -> None:
    """Raise an alert, unless the same key was raised within its window."""
    answer = Client().alert(
        options.key,
        options.title,
        severity=options.severity,
        dedupe_for=options.dedupe_for,
        body=options.body,
        labels=dict(options.label),
        dry_run=options.dry_run,
    )
    show(options, answer, *(_preview(answer) if options.dry_run else [_describe(answer)]))


def ack(options: Namespace) -> None:
    """Say that you have an alert. That stops its reminders and its escalation."""
    made = Client().ack(options.key, note=options.note)
    show(options, made, f"{options.key} is acknowledged, and {who_has_it(made)}")


def resolve(options: Namespace) -> None:
    """End an alert, and tell the channels that were told of it."""
    answer = Client().resolve(options.key, reason=options.reason)
    show(options, answer, _describe(answer))


def try_channels(options: Namespace) -> int:
    """Send a test alert, and report what each channel answered."""
    results = Client().test_channels(options.channel)
    rows = [[each.channel, "ok" if each.ok else "FAILED", each.answer] for each in results]
    show(options, results, *table(["CHANNEL", "RESULT", "ANSWER"], rows))
    return 0 if all(each.ok for each in results) else Exit.FAILED


def _describe(answer: AlertAnswer) -> str:
    if answer.unknown_key:
        return f"{_verdict(answer)}, but no alert of the last 30 days has that key. Check it."
    if answer.channels is None:
        return _verdict(answer)
    if answer.channels:
        return f"{_verdict(answer)}: it goes to {', '.join(answer.channels)}"
    return f"{_verdict(answer)}: no channel takes it, so {_otherwise(answer)}"


def _preview(answer: AlertAnswer) -> list[str]:
    takers = ", ".join(answer.channels or ()) or f"none, so {_otherwise(answer)}"
    return [
        f"This is a dry run. The alert would be {_verdict(answer)}.",
        f"channels that take it: {takers}",
        *map(describe_hold, answer.held),
    ]


def _verdict(answer: AlertAnswer) -> str:
    until = f" until {when(answer.until)}" if answer.until else ""
    return f"{answer.outcome} ({answer.reason}){until}"


def _otherwise(answer: AlertAnswer) -> str:
    return "it goes to the stack's topic" if answer.to_topic else "nobody is told"
