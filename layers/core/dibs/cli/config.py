"""`dibs config`."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from dibs.cli.commands import Commands, Exit, Failure, show
from dibs.cli.stack import add_stack_options, stack_of
from dibs.config.reader import ConfigError, read_config
from dibs.config.schema import Config
from dibs.config.secrets import redacted
from dibs.model.codec import decode

DEFAULT_FILE = Path("dibs.toml")


def register(commands: Commands) -> None:
    config = commands.group("config", "Check dibs.toml, and push it to a stack.")
    checking, pushing = config.add("check", check), config.add("push", push)
    for parser in (checking, pushing):
        parser.add_argument("file", metavar="FILE", type=Path, nargs="?", default=DEFAULT_FILE)
    add_stack_options(pushing)


def push(options: Namespace) -> None:
    """Replace a stack's configuration with a file's."""
    config = load(options.file)
    if not options.file.read_bytes().strip():
        advice = "To really go back to the defaults, push a file that has a comment in it."
        raise Failure(f"{options.file} is empty, so nothing was pushed. {advice}", Exit.USAGE)
    with stack_of(options) as stack:
        stack.push(config)
    show(options, {"stack": stack.name}, f"Pushed. {stack.name} uses it within a minute.")


def check(options: Namespace) -> None:
    """Check a configuration file. With --json, print it as read, without its secrets."""
    sections = decode(redacted(load(options.file)), dict[str, Any])
    show(
        options, sections, f"{options.file} is valid. It sets: {', '.join(sections) or 'nothing'}."
    )


def load(path: Path) -> Config:
    try:
        return read_config(path, os.environ)
    except ConfigError as error:
        raise Failure(str(error), Exit.USAGE) from None
