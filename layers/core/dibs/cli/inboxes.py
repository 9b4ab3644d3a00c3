"""`dibs inbox`."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from dibs.cli.commands import Commands, Exit, Failure, duration, show, table, utf8, when
from dibs.client import Client


def register(commands: Commands) -> None:
    inbox = commands.group("inbox", "Lease an email address, and wait for its mail.")
    parser = inbox.add("lease", lease)
    parser.add_argument("inbox", metavar="INBOX", nargs="?", default="default")
    parser.add_argument("--duration", type=duration, help="default: 10m")
    parser.add_argument("--timeout", type=duration, default=0, help="how long to wait for a turn")
    waiting = _matching(inbox.add("wait", wait))
    only = waiting.add_mutually_exclusive_group()
    only.add_argument(
        "--link", metavar="TEXT", help="print only the link with this text or address"
    )
    only.add_argument(
        "--code", metavar="PATTERN", nargs="?", const="", type=_pattern, help="print only the code"
    )
    listing = _matching(inbox.add("list", list_messages))
    listing.add_argument("--at-least", type=int, default=0, metavar="N", help="wait for N messages")
    expecting = _matching(inbox.add("expect-none", expect_none))
    expecting.add_argument("--within", type=duration, required=True, help="how long to watch")
    for parser in (waiting, listing):
        parser.add_argument("--timeout", type=duration, default="1m", help="default: 1m")
    for parser in (waiting, expecting):
        parser.add_argument("--after", metavar="MESSAGE_ID", help="only mail after this message")
    parser = inbox.add("download", download)
    parser.add_argument("lease", metavar="LEASE_ID")
    parser.add_argument("message", metavar="MESSAGE_ID")
    parser.add_argument("--attachment", metavar="N", help="this attachment, counted from 0")
    inbox.add("release", release).add_argument("lease", metavar="LEASE_ID")
    inbox.add("doctor", doctor).add_argument("inbox", metavar="INBOX", nargs="?", default="default")


def _matching(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("lease", metavar="LEASE_ID")
    parser.add_argument("--subject", type=utf8, help="text that the subject must have in it")
    parser.add_argument(
        "--from", type=utf8, dest="sender", help="text that the sender must have in it"
    )
    return parser


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ArgumentTypeError(f"must be a regular expression ({error})") from None


def lease(options: Namespace) -> None:
    """Lease an address that only this run's mail reaches."""
    taken = Client().lease(options.inbox, duration=options.duration, timeout=options.timeout)
    facts = {
        "id": taken.id,
        "address": taken.address,
        "label": taken.label,
        "expires": when(taken.expires_at),
    }
    show(options, taken, *_lines(facts))


def wait(options: Namespace) -> None:
    """Print a lease's earliest matching mail, or say why there is none."""
    message = Client().message(
        options.lease,
        subject=options.subject,
        sender=options.sender,
        after=options.after,
        timeout=options.timeout,
    )
    if options.link is not None or options.code is not None:
        try:
            found = (
                message.code(options.code) if options.link is None else message.link(options.link)
            )
        except LookupError as error:
            raise Failure(str(error)) from None
        show(options, found, found)
        return
    facts = {
        "id": message.id,
        "received": when(message.received_at),
        "from": message.sender,
        "subject": message.subject,
        "codes": " ".join(message.codes),
        "links": " ".join(message.links),
        "attached": ", ".join(f"{n}: {each.name}" for n, each in enumerate(message.attachments)),
    }
    show(options, message, *_lines(facts), "", *message.text.split("\n"))


def list_messages(options: Namespace) -> None:
    """List a lease's matching mail, oldest first."""
    found = Client().messages(
        options.lease,
        subject=options.subject,
        sender=options.sender,
        at_least=options.at_least,
        timeout=options.timeout,
    )
    rows = [(each.id, when(each.received_at), each.sender, each.subject) for each in found]
    show(options, found, *table(["ID", "RECEIVED", "FROM", "SUBJECT"], rows))


def expect_none(options: Namespace) -> None:
    """Fail if a lease has matching mail, or gets some within a time."""
    Client().expect_none(
        options.lease,
        within=options.within,
        subject=options.subject,
        sender=options.sender,
        after=options.after,
    )
    show(options, [], "No matching mail came.")


def download(options: Namespace) -> None:
    """Write a message's source, or one attachment, to a file or a pipe."""
    if sys.stdout.isatty() or options.json:  # A sender's bytes could drive the terminal.
        raise Failure("This writes bytes. Add `> FILE`, and leave out --json.", Exit.USAGE)
    part = ["raw"] if options.attachment is None else ["attachments", options.attachment]
    sys.stdout.buffer.write(Client().download(options.lease, options.message, *part))


def release(options: Namespace) -> None:
    """End a lease now."""
    Client().release(options.lease)
    show(options, {"id": options.lease}, f"{options.lease} is released")


def doctor(options: Namespace) -> int:
    """Check that an inbox can receive mail and be read."""
    findings = Client().examine_inbox(options.inbox)
    show(options, findings, *(f"{'ok' if f.ok else 'FIX':5}{f.text}" for f in findings))
    return 0 if all(each.ok for each in findings) else Exit.FAILED


def _lines(facts: dict[str, str]) -> list[str]:
    return [f"{name:10}{value}" for name, value in facts.items() if value]
