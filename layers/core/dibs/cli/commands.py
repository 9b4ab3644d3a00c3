"""What the commands share: declaring one, printing, and exit statuses."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from enum import IntEnum
from typing import NoReturn

from dibs.cli.text import as_json_line, as_line
from dibs.model.codec import encode
from dibs.model.durations import Duration
from dibs.model.times import TO_THE_SECOND


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    UNREACHABLE = 69
    TRY_AGAIN = 75
    TIMED_OUT = 124
    CANNOT_START = 126
    NO_SUCH_COMMAND = 127


class Failure(Exception):
    def __init__(self, message: str, status: int = Exit.FAILED) -> None:
        super().__init__(message)
        self.status = status


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(as_line(message))  # It may quote an argument, such as a commit's message.


class Commands:
    def __init__(self, parser: ArgumentParser) -> None:
        self._choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(
        self, name: str, run: Callable[[Namespace], int | None], usage: str | None = None
    ) -> ArgumentParser:
        """`run`'s docstring is the help."""
        about = run.__doc__ or ""
        summary = about.partition("\n")[0]
        parser = self._choices.add_parser(
            name, help=summary, description=about, usage=usage, allow_abbrev=False
        )
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        parser.set_defaults(run=run)
        return parser

    def group(self, name: str, summary: str) -> "Commands":
        return Commands(self._choices.add_parser(name, help=summary, description=summary))


def duration(text: str) -> Duration:
    try:
        return Duration.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def duration_or_zero(text: str) -> Duration | int:
    return 0 if re.fullmatch(r"0+[a-z]*", text.strip()) else duration(text)


def utf8(text: str) -> str:
    """An argument with any stray bytes replaced, such as those of a log line cut mid-character."""
    return text.encode(errors="replace").decode()


def add_reason(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", type=utf8, metavar="TEXT", help="why, for `dibs events`")


def label(text: str) -> tuple[str, str]:
    name, equals, value = utf8(text).partition("=")
    if not (name and equals):
        raise ArgumentTypeError("must be NAME=VALUE")
    return name, value


def say(*lines: str) -> None:
    """Progress and errors go to standard error, and leave standard output to results."""
    with suppress(OSError):  # A terminal that has hung up must not keep a result from Dibs.
        print(*map(as_line, lines), sep="\n", file=sys.stderr, flush=True)


def changes_only() -> Callable[[str], None]:
    """A `say` that does not repeat its last line."""
    last = None

    def report(line: str) -> None:
        nonlocal last
        if line != last:
            say(last := line)

    return report


def print_lines(*lines: str) -> None:
    print(*map(as_line, lines), sep="\n", flush=True)


def print_json(value: object) -> None:
    print(as_json_line(encode(value).decode()), flush=True)


def show(options: Namespace, value: object, *lines: str) -> None:
    if options.json:
        print_json(value)
    else:
        print_lines(*lines)


def when(moment: datetime | None) -> str:
    return f"{moment:{TO_THE_SECOND}}" if moment else "-"


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[" ".join(str(cell or "-").split()) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def paragraphs(blocks: Sequence[list[str] | None]) -> list[str]:
    """Their lines, with an empty one between each two."""
    return [line for block in blocks if block for line in ("", *block)][1:]


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of a command that the base install cannot run."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Failure(
            f"This command needs the `{extra}` extra ({error.name} is missing). Install Dibs "
            f'again with it; in a checkout, that is: pip install ".[{extra}]"',
            Exit.USAGE,
        ) from None
