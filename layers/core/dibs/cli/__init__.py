"""The `dibs` command. Each module adds its commands, and is imported only when one is run."""

import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from dibs import __version__
from dibs.cli.commands import Commands, Exit, Failure, Parser, print_json, say
from dibs.client.errors import ClaimLost, DibsError, Refused, UnexpectedMail, Unreachable
from dibs.model.problems import Code

_MODULE_OF = {
    "demo": "local",
    "dev": "local",
    **dict.fromkeys(["init", "replay"], "stack"),
    **dict.fromkeys(["publish", "redeploy"], "publishes"),
    **dict.fromkeys(["cancel", "freeze", "unfreeze", "unpublish"], "apps"),
    **dict.fromkeys(["alert", "ack", "resolve", "channel"], "alerts"),
    "alerts": "alert_list",
    "silence": "silences",
    "run": "run",
    "job": "jobs",
    **dict.fromkeys(["lock", "unlock"], "locks"),
    "inbox": "inboxes",
    "workspace": "workspaces",
    "mcp": "mcp",
    "verify": "verify",
    "status": "status",
    "events": "events",
    "key": "keys",
    "config": "config",
}
_WRAPPERS = (["publish"], ["redeploy"], ["run"], ["lock"])


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Whatever locale cron has given us.
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    parser = _parser(words[0] if words else "")
    wraps = words[:1] in _WRAPPERS
    options, unknown = parser.parse_known_args(words[:split] if wraps else words)
    if unknown:
        advice = ". A command to run goes after `--`." if wraps else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{advice}")
    options.command = words[split + 1 :] if split < len(words) else None
    try:
        return int(options.run(options) or 0)
    except (DibsError, Failure) as error:
        say(f"dibs: {error}")
        if options.json:
            print_json(error.problem if isinstance(error, Refused) else {"detail": str(error)})
        return _status_of(error)
    except KeyboardInterrupt as interruption:
        return 128 + int(interruption.args[0] if interruption.args else signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FAILED


def _parser(first_word: str) -> ArgumentParser:
    parser = Parser(
        prog="dibs",
        description="Dibs makes things happen once. It reads DIBS_URL and DIBS_API_KEY.",
    )
    parser.add_argument("--version", action="version", version=f"dibs {__version__}")
    commands = Commands(parser)
    modules = [_MODULE_OF[first_word]] if first_word in _MODULE_OF else _MODULE_OF.values()
    for module in dict.fromkeys(modules):
        import_module(f"dibs.cli.{module}").register(commands)
    return parser


def _status_of(error: Exception) -> int:
    match error:
        case Failure():
            return error.status
        case Unreachable():
            return Exit.UNREACHABLE
        case UnexpectedMail():
            return Exit.FAILED
        case ClaimLost():
            return Exit.TRY_AGAIN
        case Refused() if error.code == Code.LOCK_HELD:
            return Exit.TRY_AGAIN
        case Refused() if error.code not in (Code.INVALID_REQUEST, Code.TOO_LARGE):
            return Exit.FAILED
    return Exit.USAGE
