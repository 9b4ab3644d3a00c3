"""Decides when a command must end, how long it has for that, and what its ending means."""

import math
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from dibs.cli import nesting
from dibs.cli.commands import Exit, say
from dibs.cli.guard import TICK, Action, Orders
from dibs.cli.guarding import Guard
from dibs.client import Hold
from dibs.client.errors import DibsError
from dibs.client.steps import Timer
from dibs.model.claims import KILLED_AFTER_GRACE, Result
from dibs.model.durations import Duration

# The command is paused when `dibs` has been silent for this many seconds.
_SILENCE = 0.5
# GitHub Actions kills a step 10 s after SIGINT, and the finish must be sent by then.
_GRACE_AFTER_SIGNAL = 5
# A signal that is sent to one process after another may end the command before it reaches `dibs`.
_SIGNAL_LAG = 0.1
# A process that outlives SIGKILL by this many seconds is reported.
_SLOW_KILL = 2

_KILLED = 128 + signal.SIGKILL
_KILLED_EARLY = "The claim ran out, so the command was killed before its --stop-grace ended."
_KILLED_IN_CLEANUP = (
    "The command was killed during its cleanup, as when the grace of an outer `dibs` ends. "
    "Give the outermost a longer --stop-grace."
)
_KILLED_AT_ONCE = (
    "The command was killed with no time to clean up, as when an outer `dibs` is killed."
)


class Ending(NamedTuple):
    result: Result
    error: str | None
    status: int

    def adding(self, note: str) -> "Ending":
        return self._replace(error=f"{self.error} {note}")


_LOST = Ending(Result.FAILED, "The claim could not be confirmed.", Exit.TRY_AGAIN)
_UNGUARDED = Ending(Result.FAILED, "The command's guard process was killed.", _KILLED)


@dataclass
class Supervisor:
    hold: Hold
    signals: list[int]
    timeout: Duration | None
    stop_grace: float | None
    """In seconds, if the user chose one."""

    @property
    def longest_grace(self) -> float:
        return self.hold.margin / 2 if self.stop_grace is None else self.stop_grace

    def orders_to_run(self) -> Orders:
        now = time.monotonic()
        # Half of the margin is kept, so that everything is gone before anyone can take over.
        return Orders(now + _SILENCE, now + self.hold.expires_in - self.hold.margin / 2, Action.RUN)

    def supervise(self, guard: Guard, orders: Orders) -> Ending:
        """Returns once nothing that has to end is running. `orders` are the guard's first."""
        hold, timer = self.hold, Timer(self.timeout)
        while guard.is_running:
            was_paused = time.monotonic() >= orders.pause_at
            if was_paused and hold.is_claimed and not hold.lost:
                with suppress(DibsError):  # The work may have been cancelled, or its lock broken.
                    hold.progress()
            guard.listen(0)
            # Made before the checks, so that they have expired if `dibs` is stopped in between.
            orders = self.orders_to_run()
            if guard.is_running and (ending := self._reason_to_end(timer)):
                # A paused command that has lost its claim must not wake, even to clean up.
                return self._end(guard, ending, at_once=was_paused and hold.lost)
            if guard.is_running:
                guard.send(orders)
                guard.listen(TICK)
        return self._judge(guard)

    def _judge(self, guard: Guard) -> Ending:
        """For a command that `dibs` did not end."""
        time.sleep(0 if self.signals else _SIGNAL_LAG)
        guard.listen(0)
        if stop := self._stop_by_signal():
            return self._end(guard, stop, at_once=guard.is_done)
        if guard.is_done:
            return _UNGUARDED if guard.was_killed else _LOST
        if guard.status:
            error = f"The command exited with status {guard.status}."
            failure = Ending(Result.FAILED, error, guard.status)
            return self._end(guard, failure, Action.END_ALL_BUT_DAEMONS)
        guard.send(Orders(math.inf, math.inf, Action.LEAVE))
        return Ending(Result.SUCCEEDED, None, 0)

    def _stop_by_signal(self) -> Ending | None:
        if not self.signals:
            return None
        first = signal.Signals(self.signals[0])
        return Ending(Result.CANCELLED, f"Stopped by {first.name}.", 128 + first)

    def _reason_to_end(self, timer: Timer) -> Ending | None:
        if stop := self._stop_by_signal():
            return stop
        if self.hold.lost:
            return _LOST
        if self.hold.cancelled:  # By a person, a timeout or a revocation. The finish says which.
            error = "Dibs asked for the command to stop."
            return Ending(Result.CANCELLED, error, 128 + signal.SIGTERM)
        if not timer.left:
            say(f"dibs: The command ran for longer than {self.timeout}, and is being ended.")
            error = f"The command timed out after {self.timeout}."
            return Ending(Result.FAILED, error, Exit.TIMED_OUT)
        return None

    def _end(
        self,
        guard: Guard,
        ending: Ending,
        action: Action = Action.END_ALL,
        *,
        at_once: bool = False,
    ) -> Ending:
        """SIGTERM, and SIGKILL after the grace. The claim is kept until nothing is left.

        Returns `ending`, with what cut the command's cleanup short, if anything did.
        """
        began = last_alive = time.monotonic()
        promised = began + (0 if at_once else self.longest_grace)
        grace_ends, kill_at, has_warned = promised, promised, False
        while not guard.is_done:
            now = time.monotonic()
            if self.signals and self.stop_grace is None:
                promised = min(promised, now + _GRACE_AFTER_SIGNAL)
            grace_ends = min(grace_ends, promised)
            if self.hold.lost:  # Another holder may be at work already.
                grace_ends = min(grace_ends, now + self.hold.margin / 2)
            # The claim's end moves on with each heartbeat, unless the work was cancelled.
            kill_at = min(grace_ends, self.orders_to_run().kill_at)
            guard.send(Orders(math.inf, kill_at, action))
            guard.listen(TICK)
            last_alive = now if guard.is_running else last_alive
            if not (guard.is_done or has_warned) and now > grace_ends + _SLOW_KILL:
                say("dibs: A process of the command has not ended. The claim is kept until it has.")
                has_warned = True
        if guard.has_killed:
            is_early = at_once or kill_at < promised
            return ending.adding(_KILLED_EARLY if is_early else KILLED_AFTER_GRACE)
        if guard.status == _KILLED and self.signals and nesting.outer_pids():
            # An outer guard sends this `dibs` SIGTERM as it kills the command, which gets none.
            if last_alive - began < _SIGNAL_LAG:
                return ending._replace(error=_KILLED_AT_ONCE)
            return ending.adding(_KILLED_IN_CLEANUP)
        return ending
