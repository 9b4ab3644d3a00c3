"""`dibs verify`."""

import re
from argparse import ArgumentTypeError, Namespace
from collections import Counter
from contextlib import closing

from dibs.cli.commands import Commands, Exit, duration, print_lines, say, show
from dibs.cli.signals import unwind_on_signals
from dibs.client.blocking import Client
from dibs.tools.verify import Result, Status, checks_for, verify
from dibs.tools.verify.trial import Trial


def register(commands: Commands) -> None:
    parser = commands.add("verify", run)
    parser.add_argument(
        "--origin",
        action="append",
        default=[],
        type=_origin,
        help="of a web page that must be able to call the API; it may be repeated",
    )
    parser.add_argument(
        "--timeout",
        type=duration,
        default="90s",
        metavar="D",
        help="how long to wait for background work; the sweep may need over 1m (default: 90s)",
    )


def run(options: Namespace) -> int:
    """Prove Dibs's guarantees on the stack at DIBS_URL. It needs an admin key, and pages nobody."""
    unwind_on_signals()
    results = []
    with Client() as client:
        checks = checks_for(client, options.origin)
        say(f"Checking {client.url}. The sweep can take a minute.")
        width = max(len(check.name) for check in checks)
        try:
            with closing(verify(Trial(client, options.timeout.total_seconds()), checks)) as coming:
                for result in coming:
                    results.append(result)
                    if not options.json:
                        print_lines(*_lines(result, width))
        except KeyboardInterrupt:
            left = {check.name for check in checks} - {each.check for each in results}
            say(f"dibs: Interrupted. Not proved: {', '.join(sorted(left))}.")
            raise
    counts = Counter(each.status for each in results)
    summary = ", ".join(f"{counts[status]} {status}" for status in Status)
    show(options, {"ok": not counts[Status.FAILED], "checks": results}, f"{summary}.")
    return Exit.FAILED if counts[Status.FAILED] else 0


def _lines(result: Result, width: int) -> list[str]:
    status = result.status.upper() if result.cause else result.status
    head = f"{status:7}  {result.check:{width}}  {result.seconds:6.2f} s  "
    cause = [f"{'':{len(head)}}Likely cause: {result.cause}"] if result.cause else []
    return [head + result.detail, *cause]


def _origin(text: str) -> str:
    if not re.fullmatch(r"https?://[A-Za-z0-9.:\[\]-]+", text):
        raise ArgumentTypeError("must be like https://app.example.com, with no path or final slash")
    return text.lower()
