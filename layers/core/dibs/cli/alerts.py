"""`dibs alert`, `resolve` and `channel test`."""

from argparse import Namespace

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
    )
    show(options, answer, _describe(answer))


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
    until = f" until {when(answer.until)}" if answer.until else ""
    return f"{answer.outcome} ({answer.reason}){until}{_destination(answer)}"


def _destination(answer: AlertAnswer) -> str:
    if answer.channels is None:
        return ""
    if answer.channels:
        return f": it goes to {', '.join(answer.channels)}"
    then = "it goes to the stack's topic" if answer.to_topic else "nobody is told"
    return f": no channel takes it, so {then}"
