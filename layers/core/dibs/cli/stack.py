"""`dibs init` and `dibs replay`, and what all commands that use AWS credentials share."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dibs.cli.commands import Commands, Exit, Failure, needs_extra, say, show, utf8

if TYPE_CHECKING:
    from dibs.tools.operate.stack import Stack


def register(commands: Commands) -> None:
    add_stack_options(parser := commands.add("init", init))
    parser.add_argument("--name", type=utf8, help="whose key it is; default: your AWS identity")
    add_stack_options(commands.add("replay", replay))


def add_stack_options(parser: ArgumentParser) -> None:
    default = os.environ.get("DIBS_STACK") or "dibs"
    parser.add_argument(
        "--stack", default=default, metavar="NAME", help="default: DIBS_STACK, or dibs"
    )
    parser.add_argument("--region", help="default: as for the AWS CLI")
    parser.add_argument("--profile", help="default: as for the AWS CLI")


@contextmanager
def stack_of(options: Namespace) -> Iterator["Stack"]:
    with needs_extra("aws"):
        from dibs.tools.operate.stack import StackError, operating

    region = options.region or os.environ.get("AWS_REGION")
    try:
        with operating(options.stack, region, options.profile) as stack:
            yield stack
    except StackError as error:
        raise Failure(str(error)) from None


def init(options: Namespace) -> None:
    """Make a deployed stack ready, and print its URL and a new admin key. It can be repeated."""
    with stack_of(options) as stack:
        from dibs.tools.operate.capacity import advice_on_capacity

        url, key = stack.outputs["Url"], stack.create_admin_key(options.name)
        advice = [stack.activate_mail(), stack.advice_on_alarms(), advice_on_capacity(stack)]
        for each in filter(None, advice):
            say(each)
    say(f"Created the admin key {key.id}. The key is shown only now.")
    result = {"url": url, "id": key.id, "key": key.key}
    show(options, result, f"export DIBS_URL={url} DIBS_API_KEY={key.key}")


def replay(options: Namespace) -> int:
    """Send dead letters, parked stream records and failed events through again."""
    with stack_of(options) as stack:
        from dibs.tools.operate import replay

        done = replay.replay(stack)
    text = f"Replayed: {done.effects} effects, {done.stream_batches} batches, {done.events} events."
    failing = (
        f" {done.still_failing} still fail; see the stack's logs." if done.still_failing else ""
    )
    show(options, done, text + failing)
    return Exit.FAILED if done.still_failing else 0
