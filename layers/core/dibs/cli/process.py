"""Runs a command for only as long as a claim is held."""

import math
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import NamedTuple

from dibs.cli.commands import Exit, Failure, say
from dibs.cli.guard import TICK, Orders
from dibs.cli.guarding import Guard, guarding
from dibs.cli.output import OutputTail
from dibs.client import Hold
from dibs.client.errors import ClaimLost, DibsError, Unreachable
from dibs.client.steps import Timer
from dibs.model.claims import Result
from dibs.model.durations import Duration
from dibs.model.publishes import Doubt

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# The command is paused when `dibs` has been silent for this many seconds.
_SILENCE = 0.5
# GitHub Actions kills a step 10 s after SIGINT, and the finish must be sent by then.
_GRACE_AFTER_SIGNAL = 5
# A process that outlives SIGKILL by this many seconds is reported.
_SLOW_KILL = 2
_MAY_HAVE_WORKED = "The command exited 0 after being stopped, and may have done its work."


class _Ending(NamedTuple):
    result: Result
    error: str | None
    status: int


_LOST = _Ending(Result.FAILED, "The claim could not be confirmed.", Exit.TRY_AGAIN)
_UNGUARDED = _Ending(Result.FAILED, "The command's guard process was killed.", 128 + signal.SIGKILL)


def check_command(command: Sequence[str] | None) -> None:
    """Before claiming, so that a typing mistake uses up nothing."""
    if not command:
        raise Failure("Put the command to run after `--`.", Exit.USAGE)
    if not shutil.which(command[0], os.F_OK):
        raise Failure(f"`{command[0]}` was not found. Check its path.", Exit.NO_SUCH_COMMAND)
    if not shutil.which(command[0]):
        message = f"`{command[0]}` is not executable. Run `chmod +x` on it."
        raise Failure(message, Exit.CANNOT_START)


def unwind_on_signals() -> None:
    """Treat every ending signal as Ctrl-C, so that what was taken is given back."""

    def unwind(number: int, _frame: object) -> None:
        raise KeyboardInterrupt(number)

    for number in _heeded_signals():
        signal.signal(number, unwind)


def run_holding(
    hold: Hold,
    command: Sequence[str],
    environment: Mapping[str, str],
    *,
    timeout: Duration | None = None,
    keep_stdout_clear: bool = False,
    keep_output: bool = False,
    signals: list[int] | None = None,
    doubt: Doubt | None = None,
) -> int:
    """Run `command`, finish the hold with its result, and return the exit status.

    `doubt` is reported of a build that exits 0 once it is stopped, which is no proof of success.
    `signals` gains those that come meanwhile, even if the command ends by itself.
    """

    def start() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            env={**os.environ, **environment},
            stdout=tail.stdout if tail else sys.stderr if keep_stdout_clear else None,
            stderr=tail.stderr if tail else None,
            start_new_session=True,
        )

    orders = _orders_to_run(hold)
    hold.check()
    tail = OutputTail(keep_stdout_clear=keep_stdout_clear) if keep_output else None
    signals = [] if signals is None else signals
    with _noting_signals(signals), tail or nullcontext(), ExitStack() as stack:
        try:
            guard = stack.enter_context(guarding(start, orders))
        except OSError as error:
            message = (
                f"`{command[0]}` could not be started: {error.strerror}. Check its first line."
            )
            raise Failure(message, Exit.CANNOT_START) from None
        result, error_text, status = _supervise(guard, hold, orders, signals, timeout)
    if guard.exited_0_when_stopped:
        hold.doubt = doubt
        error_text = f"{error_text} {doubt.explanation if doubt else _MAY_HAVE_WORKED}"
    is_news = result is not Result.FAILED or guard.was_killed or guard.exited_0_when_stopped
    if error_text and is_news:
        say(f"dibs: {error_text}")
    if tail and error_text and result is Result.FAILED:
        error_text = tail.added_to(error_text)
    if status == Exit.TRY_AGAIN and hold.lost:
        with suppress(ClaimLost, Unreachable):
            hold.finish(result, error_text)
        raise ClaimLost("The claim was lost, so the command was ended. Run it again.")
    try:
        hold.finish(result, error_text)
    except Unreachable as error:  # The command has run, and its status is still the truth.
        say(f"dibs: {error}")
    return status


def _supervise(
    guard: Guard, hold: Hold, orders: Orders, signals: list[int], timeout: Duration | None
) -> _Ending:
    timer, ending = Timer(timeout), None
    while not (guard.is_done or ending or guard.status is not None):
        was_paused = time.monotonic() >= orders.pause_at
        if was_paused and hold.is_claimed and not hold.lost:
            with suppress(DibsError):  # The work may have been cancelled, or its lock broken.
                hold.progress()
        # Made before the checks, so that they have expired if `dibs` is stopped in between.
        renewed = _orders_to_run(hold)
        if ending := _reason_to_end(hold, signals, timer, timeout):
            # A paused command that has lost its claim must not wake, even to clean up.
            _end(guard, hold, signals, grace=0 if was_paused and hold.lost else hold.margin / 2)
        else:
            guard.send(orders := renewed)
            guard.listen(TICK)
    if guard.status == 0:
        return _Ending(Result.SUCCEEDED, None, 0)
    if guard.status is not None:
        _end(guard, hold, signals, grace=hold.margin / 2)
        error = f"The command exited with status {guard.status}."
        return _Ending(Result.FAILED, error, guard.status)
    return ending or (_UNGUARDED if guard.was_killed else _LOST)


def _reason_to_end(
    hold: Hold, signals: list[int], timer: Timer, timeout: Duration | None
) -> _Ending | None:
    if signals:
        name = signal.Signals(signals[0]).name
        return _Ending(Result.CANCELLED, f"Stopped by {name}.", 128 + signals[0])
    if hold.lost:
        return _LOST
    if hold.cancelled:  # By a person, or by a timeout. Only the answer to the finish says which.
        return _Ending(
            Result.CANCELLED, "Dibs asked for the command to stop.", 128 + signal.SIGTERM
        )
    if not timer.left:
        say(f"dibs: The command ran for longer than {timeout}, and is being ended.")
        return _Ending(Result.FAILED, f"The command timed out after {timeout}.", Exit.TIMED_OUT)
    return None


def _orders_to_run(hold: Hold) -> Orders:
    now = time.monotonic()
    # Half of the margin is kept, so that everything is gone before anyone can take over.
    return Orders(now + _SILENCE, now + hold.expires_in - hold.margin / 2, terminate=False)


def _end(guard: Guard, hold: Hold, signals: list[int], grace: float) -> None:
    """SIGTERM, and SIGKILL after `grace`. The claim is kept until nothing is left."""
    kill_at, waited, has_warned = time.monotonic() + grace, Timer(), False
    while not guard.is_done:
        kill_at = min(kill_at, _orders_to_run(hold).kill_at)
        if signals:
            kill_at = min(kill_at, time.monotonic() + _GRACE_AFTER_SIGNAL)
        guard.send(Orders(math.inf, kill_at, terminate=True))
        guard.listen(TICK)
        if not (guard.is_done or has_warned) and waited.elapsed > grace + _SLOW_KILL:
            say("dibs: A process of the command cannot be killed. End it, to free the claim.")
            has_warned = True


@contextmanager
def _noting_signals(received: list[int]) -> Iterator[None]:
    previous = {n: signal.signal(n, lambda n, _: received.append(n)) for n in _heeded_signals()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _heeded_signals() -> list[signal.Signals]:
    """Under nohup, a hang-up stays ignored."""
    ignores_hangup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [number for number in _SIGNALS if not (number == signal.SIGHUP and ignores_hangup)]
