"""`dibs inbox`."""

from argparse import Namespace

from dibs.cli.commands import Commands, Exit, duration, show, utf8, when
from dibs.client import Client


def register(commands: Commands) -> None:
    inbox = commands.group("inbox", "Lease an email address, and wait for its mail.")
    parser = inbox.add("lease", lease)
    parser.add_argument("inbox", metavar="INBOX", nargs="?", default="default")
    parser.add_argument("--duration", type=duration, help="default: 10m")
    parser.add_argument("--timeout", type=duration, default=0, help="how long to wait for a turn")
    parser = inbox.add("wait", wait)
    parser.add_argument("lease", metavar="LEASE_ID")
    parser.add_argument("--subject", type=utf8, help="text that the subject must have in it")
    parser.add_argument(
        "--from", type=utf8, dest="sender", help="text that the sender must have in it"
    )
    parser.add_argument(
        "--after", metavar="MESSAGE_ID", help="find the next message after this one"
    )
    parser.add_argument("--timeout", type=duration, default="1m", help="default: 1m")
    inbox.add("release", release).add_argument("lease", metavar="LEASE_ID")
    inbox.add("doctor", doctor).add_argument("inbox", metavar="INBOX", nargs="?", default="default")


def lease(options: Namespace) -> None:
    """Lease an address that only this run's mail reaches."""
    taken = Client().lease(options.inbox, duration=options.duration, timeout=options.timeout)
    facts = {
        "id": taken.id,
        "address": taken.address,
        "label": taken.label,
        "expires": when(taken.expires_at),
    }
    show(options, taken, _lines(facts))


def wait(options: Namespace) -> None:
    """Print a lease's earliest matching mail, or say why there is none."""
    message = Client().message(
        options.lease,
        subject=options.subject,
        sender=options.sender,
        after=options.after,
        timeout=options.timeout,
    )
    facts = {
        "id": message.id,
        "received": when(message.received_at),
        "from": message.sender,
        "subject": message.subject,
        "codes": " ".join(message.codes),
        "links": " ".join(message.links),
    }
    show(options, message, f"{_lines(facts)}\n\n{message.text}")


def release(options: Namespace) -> None:
    """End a lease now."""
    Client().release(options.lease)
    show(options, {"id": options.lease}, f"{options.lease} is released")


def doctor(options: Namespace) -> int:
    """Check that an inbox can receive mail and be read."""
    findings = Client().examine_inbox(options.inbox)
    show(options, findings, "\n".join(f"{'ok' if f.ok else 'FIX':5}{f.text}" for f in findings))
    return 0 if all(each.ok for each in findings) else Exit.FAILED


def _lines(facts: dict[str, str]) -> str:
    return "\n".join(f"{name:10}{value}" for name, value in facts.items() if value)
