"""Runs a command for only as long as a claim is held."""

import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress

from dibs.cli import nesting
from dibs.cli.commands import Exit, Failure, say
from dibs.cli.guarding import guarding, last_resort
from dibs.cli.output import OutputTail
from dibs.cli.signals import noting_doubts, noting_signals, putting_off_signals, unwind_on_signals
from dibs.cli.supervisor import Ending, Supervisor
from dibs.client import Hold
from dibs.client.errors import ClaimLost, Unreachable
from dibs.client.holding import stop_detail
from dibs.model.claims import Result
from dibs.model.durations import Duration
from dibs.model.publishes import Doubt

_MAY_HAVE_WORKED = "The command exited 0 after being stopped, and may have done its work."


def add_stop_grace(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stop-grace",
        type=nesting.parse_grace,
        metavar="DURATION",
        help="from SIGTERM to SIGKILL when COMMAND is stopped; default: 10s, or 5s after a signal",
    )


def prepare(options: Namespace) -> None:
    """Before claiming, so that a typing mistake uses up nothing."""
    if not (command := options.command):
        raise Failure("Put the command to run after `--`.", Exit.USAGE)
    if not shutil.which(command[0], os.F_OK):
        raise Failure(f"`{command[0]}` was not found. Check its path.", Exit.NO_SUCH_COMMAND)
    if not shutil.which(command[0]):
        message = f"`{command[0]}` is not executable. Run `chmod +x` on it."
        raise Failure(message, Exit.CANNOT_START)
    if options.stop_grace is None:
        options.stop_grace = nesting.inherited_grace()
    unwind_on_signals()


def run_holding(
    hold: Hold,
    command: Sequence[str],
    environment: Mapping[str, str],
    *,
    timeout: Duration | None = None,
    stop_grace: float | None = None,
    keep_stdout_clear: bool = False,
    keep_output: bool = False,
    signals: list[int] | None = None,
    doubt: Doubt | None = None,
) -> int:
    """Run `command`, finish the hold with its result, and return the exit status.

    `doubt` is reported of a build that exits 0 once it is stopped, which is no proof of success.
    It is also reported if the command of an inner `dibs` did so.
    `signals` gains those that come meanwhile, even if the command ends by itself.
    """

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            env={**os.environ, **for_inner_dibs, **environment},
            stdout=tail.stdout if tail else sys.stderr if keep_stdout_clear else None,
            stderr=tail.stderr if tail else None,
            start_new_session=True,
        )

    signals = [] if signals is None else signals
    supervisor = Supervisor(hold, signals, timeout, stop_grace)
    for_inner_dibs = nesting.grace_variable(supervisor.longest_grace) | nesting.pid_variable()
    orders = supervisor.orders_to_run()
    hold.check()
    tail = OutputTail(keep_stdout_clear=keep_stdout_clear) if keep_output else None
    with (
        noting_signals(signals),
        noting_doubts() as inner_doubts,
        last_resort() as last_resort_pipe,
    ):
        with tail or nullcontext(), ExitStack() as stack:
            try:
                guard = stack.enter_context(guarding(start, orders, last_resort_pipe))
            except OSError as error:
                message = (
                    f"`{command[0]}` could not be started: {error.strerror}. Check its first line."
                )
                raise Failure(message, Exit.CANNOT_START) from None
            result, error_text, status = supervisor.supervise(guard, orders)
        is_in_doubt = (guard.status == 0 or inner_doubts) and result is not Result.SUCCEEDED
        if is_in_doubt:
            nesting.pass_doubt_on()
            hold.doubt = doubt
            error_text = f"{error_text} {doubt.explanation if doubt else _MAY_HAVE_WORKED}"
        if result is Result.CANCELLED or guard.was_killed or guard.has_killed or is_in_doubt:
            say(f"dibs: {error_text}")
        if tail and error_text and result is Result.FAILED:
            error_text = tail.added_to(error_text)
        with putting_off_signals(signals):
            _finish(hold, Ending(result, error_text, status))
    return status


def _finish(hold: Hold, ending: Ending) -> None:
    if ending.status == Exit.TRY_AGAIN and hold.lost:
        with suppress(ClaimLost, Unreachable):
            hold.finish(ending.result, ending.error)
        raise ClaimLost(
            hold.explained("The claim was lost, so the command was ended.") + " Run it again."
        )
    try:
        hold.finish(ending.result, ending.error)
    except Unreachable as error:  # The command has run, and its status is still the truth.
        say(f"dibs: {error}")
    if ending.result is Result.CANCELLED and hold.stopped_by:
        say(f"dibs: {stop_detail(hold.stopped_by)}")
