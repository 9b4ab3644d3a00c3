"""One `dibs run` from start to end: its claims, its retries, standing by and catching up."""

import fcntl
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import structs

from dibs.cli import nesting
from dibs.cli.commands import Exit, say
from dibs.client import Client, DibsError, Hold, Unreachable, host
from dibs.client.calls import runs
from dibs.client.calls.runs import FIRST_PAUSE
from dibs.client.calls.turns import Turn, When, checked, failure_in, may_owe_more
from dibs.client.drivers.blocking import held
from dibs.model.jobs import Run, RunStatus
from dibs.model.problems import Code, Problem


class Outcome(NamedTuple):
    status: int
    run: Run | None = None
    skipped: Problem | None = None


class Tick:
    def __init__(self, client: Client, job: str, when: When, signals: list[int]) -> None:
        """`signals` gains those that come while the command runs."""
        self._client, self._job, self._when, self._signals = client, job, when, signals
        self._request = checked(when)
        # Each answer gives these three, since dibs.toml may declare other terms than the request's.
        self._window = self._window_end = datetime.now(UTC)
        self._retries = 0
        self._tries: dict[datetime, Outcome] = {}
        """This host's last try at each window."""
        self._retry_of: str | None = None
        """The run that has just failed here, if its window has tries left."""
        self._pause = FIRST_PAUSE
        self._is_standby = False
        self._locks = ExitStack()

    def play(self, perform: Callable[[Turn[Hold]], int]) -> Outcome:
        """The first window that was left failing decides the outcome, and else the last one."""
        with self._locks:
            ending = self._take_turns(perform)
        return next((each for each in self._failures() if not self._was_made_good(each)), ending)

    def _failures(self) -> list[Outcome]:
        return [each for each in self._tries.values() if each.status]

    def _take_turns(self, perform: Callable[[Turn[Hold]], int]) -> Outcome:
        # Only the first request may run without a claim: after it, the window is in hand.
        ask, is_first, success = held(runs.run), True, None
        when: When = {**self._when, "wait": False}  # So that a person is told before it waits.
        while True:
            try:
                with ask(self._client, self._job, **when) as turn:
                    self._learn_from(turn)
                    status = perform(turn) if turn.run else 0
            except Unreachable as outage:
                is_done = self._window in self._tries and not self._retry_of
                if is_first:
                    raise
                if not (is_done or when.get("wait")) and self._retries and self._stand_by():
                    continue
                if not (is_done or self._failures()):
                    raise
                say(f"dibs: {outage}")
                return success or Outcome(Exit.UNREACHABLE)
            ask, is_first, when = held(runs.claim), False, self._when
            if turn.run:
                outcome = self._tries[turn.run.window_start] = Outcome(status, turn.run)
                success = success if status else outcome
                if not self._goes_on_after(turn):
                    return outcome
            elif turn.skipped and not self._waits_after(turn.skipped):
                if failure := failure_in(self._job, self._when, turn.skipped):
                    refusal = structs.replace(turn.skipped, detail=failure)
                    return Outcome(Exit.FAILED, skipped=refusal)
                return success or Outcome(0, skipped=turn.skipped)

    def _learn_from(self, turn: Turn[Hold]) -> None:
        if turn.run:
            assert self._request.scheduled_at
            terms = turn.declared or self._request
            self._window = terms.window_at(self._request.scheduled_at)
            self._window_end, self._retries = terms.window_after(self._window), terms.retries
        elif (refusal := turn.skipped) and refusal.window_start and refusal.window_end:
            self._window, self._window_end = refusal.window_start, refusal.window_end
            self._retries = refusal.retries or 0

    def _goes_on_after(self, turn: Turn[Hold]) -> bool:
        assert turn.run
        run = turn.run
        has_tries = run.attempt <= self._retries and not (run.by_hand or run.fail_open)
        self._retry_of = run.id if run.status is RunStatus.FAILED and has_tries else None
        self._pause = FIRST_PAUSE
        is_wanted = self._retry_of or may_owe_more(self._when, turn)
        if is_wanted and self._signals:
            raise KeyboardInterrupt(self._signals[0])
        if self._retry_of and run.retry_at and run.finished_at:
            time.sleep((run.retry_at - run.finished_at).total_seconds())
        return bool(is_wanted)

    def _waits_after(self, refusal: Problem) -> bool:
        if self._when.get("wait") and refusal.code == Code.RUN_IN_PROGRESS:
            if sys.stderr.isatty():
                say(f"dibs: Waiting for the result of {self._job}. Ctrl-C ends that.")
            return True
        if not (self._retries and refusal.retry_at):
            return False
        if self._retry_of and refusal.run_id == self._retry_of:  # Its own retry is not due yet.
            time.sleep(FIRST_PAUSE)
            return True
        return self._stand_by()

    def _stand_by(self) -> bool:
        """Pause before the next request. False if there should be none."""
        self._is_standby = self._is_standby or self._become_standby()
        if not self._is_standby:
            return False
        time.sleep(max(0, min(self._pause, self._seconds_left())))
        self._pause = runs.longer(self._pause)
        return self._seconds_left() > 0

    def _become_standby(self) -> bool:
        nesting.check_job(self._client, self._job)  # Its retries may be dibs.toml's.
        try:
            path = host.folder_of(self._client.url, self._job) / "standby"
            lock = self._locks.enter_context(path.open("ab"))
            # Each window has a byte of its own, so the last one's standby is never in the way.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(self._window.timestamp()))
        except BlockingIOError:
            return False
        except host.NO_FOLDER as error:
            say(f"dibs: This host cannot stand by ({error}). Make ~/.local/state/dibs writable.")
            return False
        if sys.stderr.isatty():
            say(f"dibs: Standing by, in case {self._job} needs another try. Ctrl-C ends that.")
        return True

    def _seconds_left(self) -> float:
        return (self._window_end - datetime.now(UTC)).total_seconds()

    def _was_made_good(self, failure: Outcome) -> bool:
        """Whether another host's retry has succeeded."""
        if failure.run and failure.run.retry_at:
            with suppress(DibsError):
                statuses = {each.start: each.status for each in self._client.job(self._job).windows}
                return statuses.get(failure.run.window_start) is RunStatus.SUCCEEDED
        return False
