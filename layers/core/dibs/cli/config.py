"""`dibs config`."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dibs.cli.commands import Commands, Exit, Failure, show
from dibs.cli.stack import add_stack_options, stack_of
from dibs.config.reader import ConfigError, check_config, read_config
from dibs.config.schema import Config

DEFAULT_FILE = Path("dibs.toml")


def register(commands: Commands) -> None:
    config = commands.group("config", "Check dibs.toml, and push it to a stack.")
    checking, pushing = config.add("check", check), config.add("push", push)
    for parser in (checking, pushing):
        parser.add_argument("file", metavar="FILE", type=Path, nargs="?", default=DEFAULT_FILE)
    add_stack_options(pushing)
    pushing.add_argument(
        "--leave-open", action="store_true", help="remove channels even if they have open incidents"
    )


def push(options: Namespace) -> None:
    """Replace a stack's configuration with a file's."""
    config = load(options.file)
    if not options.file.read_bytes().strip():
        advice = "To really go back to the defaults, push a file that has a comment in it."
        raise Failure(f"{options.file} is empty, so nothing was pushed. {advice}", Exit.USAGE)
    with stack_of(options) as stack:
        stack.push(config, leave_open=options.leave_open)
    show(options, {"stack": stack.name}, f"Pushed. {stack.name} uses it within a minute.")


def check(options: Namespace) -> None:
    """Check a configuration file, with or without its secrets in the environment.

    With --json, print it as read but for its secrets, or else the variables that are not set.
    """
    with _as_bad_usage():
        found = check_config(options.file, os.environ)
    sets = f"It sets: {', '.join(found.given) or 'nothing'}."
    if found.unset:
        unchecked = f"the variables that are not set, which a push needs: {', '.join(found.unset)}"
        text = f"{options.file} is valid, apart from {unchecked}. {sets}"
        show(options, {"unset": found.unset}, text)
    else:
        show(options, found.sections, f"{options.file} is valid. {sets}")


def load(path: Path) -> Config:
    with _as_bad_usage():
        return read_config(path, os.environ)


@contextmanager
def _as_bad_usage() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise Failure(str(error), Exit.USAGE) from None
