"""Which request may run which window, and what an operator can do to a job. Pure."""

from datetime import datetime

from msgspec import structs

from dibs.features.jobs import refusals
from dibs.features.jobs.requests import Starter, WindowRequest
from dibs.features.jobs.state import JobState
from dibs.features.jobs.windows import Windows
from dibs.model.ids import nonce_of
from dibs.model.jobs import Pause, Run, RunStatus, Span, Terms
from dibs.model.problems import Problem
from dibs.model.schedules import EARLY, Schedule, is_same_zone


class Job(JobState, kw_only=True):
    def earlier_id(self, wanted: Run) -> str | None:
        """Once a run has ended, its Idempotency-Key may ask for a retry or another window."""
        run = self.running
        return run.id if run and nonce_of(run.id) == nonce_of(wanted.id) else None

    def admit(self, request: WindowRequest, now: datetime) -> Problem | None:
        if self.find(request.attempt.id):  # Its own write, resent so late that its run is over.
            return refusals.already_ran(self, request)
        ours, theirs = self.terms and self.terms.tz, request.terms.tz
        if request.has_hosts_zone and ours and theirs and not is_same_zone(ours, theirs):
            return refusals.other_zone(self, request, ours, theirs)
        self.expire_lapsed(now)
        if self.paused:
            return self._refusal_in_pause(request)
        self._adopt_zone(request)
        owed = self._owed_before(request, now)
        if not owed and self._is_used_up(request):
            return self._running_now(request) or refusals.already_ran(self, request)
        if not owed and self._began_in_pause(request.window):
            return refusals.paused(self)
        if refusal := self._busy(request, owed or request.window, now):
            return refusal
        request.move_to(owed or request.window)
        self.start(request, now)
        return None

    def start(self, request: WindowRequest, now: datetime) -> None:
        run, window, terms = request.attempt, request.window, request.terms
        if self.running:
            self.expire(self.running, now)
        retried = self._failure_of(window)
        tried = [each for each in (retried, self.latest) if each and each.window_start == window]
        run.attempt = tried[0].attempt + 1 if tried else 1
        covered = request.next_window
        if self.terms and not terms.catch_up:  # A stray daily tick must not erase a day's debts.
            covered = min(covered, self.terms.window_after(window))
        if not run.by_hand:
            if self._goes_on_with(terms):
                self.miss_windows_before(window, now)  # By the terms that they were missed under.
            self.adopt(terms, request.starter, window)
        elif self.terms is None:
            self.adopt(terms, request.starter, terms.window_after(now))
        if not (retried or run.by_hand):
            self.stop_awaiting_retry(now)
        if retried or not run.by_hand:
            self.retry = None
        self.take(Span(window, covered), now)
        self.expect_from(request.next_window)
        self.enqueue(request)
        self.grant(run, now)

    def adopt(self, terms: Terms, starter: Starter, first: datetime) -> None:
        """Expect runs on these terms. A new schedule begins at `first`, or after the last run."""
        if not self._goes_on_with(terms):
            last = self.highest
            has_run = last and first <= last.window_start
            self.windows.next = terms.window_after(last.window_start) if last and has_run else first
        self.windows.kept_for = terms.catch_up or self.windows.kept_for
        self.terms, self.starter = terms, starter

    def oldest_to_run(self, terms: Terms, now: datetime) -> datetime | None:
        """With `catch_up`: the first window that has had no run, missed yet or not."""
        if not terms.catch_up:
            return None
        oldest = now - terms.catch_up
        if owed := next(self.windows.owed_starts(terms, oldest), None):
            return owed
        if self.windows.next and self.catches_up_on(terms):
            return terms.window_from(max(oldest, self.windows.next))
        return None

    def pause(self, pause: Pause) -> None:
        if self.terms and not self.paused:
            self.watch(pause.since)
            self.miss_windows_before(self.terms.window_at(pause.since), pause.since)
            self.paused = pause

    def resume(self, now: datetime) -> None:
        if self.terms and self.paused:
            self.expect_from(self.terms.window_after(now))
            if self.paused.since <= self.terms.window_at(now):
                self.windows.paused_before = self.terms.window_after(now)
        self.paused = None

    def drop(self, now: datetime) -> None:
        """Give up on the windows that are owed or have failed."""
        self.watch(now)
        self.review(now)
        self.windows.drop()
        self.setbacks = {}

    def retire(self, now: datetime) -> None:
        """Stop expecting runs. The highest window stays, so that none can run a second time."""
        self.review(now)
        self.terms = self.paused = self.retry = self.pinged = self.ping_deadline = None
        self.windows, self.setbacks = Windows(), {}

    def _goes_on_with(self, schedule: Schedule) -> bool:
        """Whether it has the job's next window too, however it is spelled."""
        ours, window = self.terms, self.windows.next
        if not (ours and window):
            return False
        return ours.has_windows_of(schedule) or (
            schedule.window_from(window) == window
            and schedule.window_after(window) == ours.window_after(window)
        )

    def catches_up_on(self, schedule: Schedule) -> bool:
        return bool(self.terms and self.terms.catch_up) and self._goes_on_with(schedule)

    def _running_now(self, request: WindowRequest) -> Problem | None:
        run = self.running
        is_ours = run is not None and run.window_start == request.window
        return refusals.running(self, request, run, None) if run and is_ours else None

    def _refusal_in_pause(self, request: WindowRequest) -> Problem:
        """Whoever waits for this window's result must not take the pause for a success."""
        last = self.latest
        is_ours = last is not None and last.window_start == request.window
        if last and is_ours and last.status is not RunStatus.SUCCEEDED and not self.running:
            return refusals.already_ran(self, request)
        return self._running_now(request) or refusals.paused(self)

    def _began_in_pause(self, window: datetime) -> bool:
        has_run = self.highest and self.highest.window_start == window  # By hand, say.
        first = self.windows.paused_before
        return first is not None and window < first and not has_run

    def _failure_of(self, window: datetime) -> Run | None:
        return self.retry.after if self.retry and self.retry.after.window_start == window else None

    def _adopt_zone(self, request: WindowRequest) -> None:
        """A host that names no zone may have run this very tick, as an earlier window of UTC."""
        terms, last, window = self.terms, self.highest, request.window
        if not (request.has_hosts_zone and terms and _lacks_zone_of(terms, request.terms)):
            return
        if not (last and last.started_at and not last.by_hand):
            return
        if last.window_start <= window <= last.started_at + EARLY:
            self.windows.rename(last.window_start, window)
            copies = [self.running, self.latest, self._failure_of(last.window_start), *self.ended]
            for run in filter(None, [*copies, *self.setbacks.values()]):
                if run.id == last.id:
                    run.window_start = window
            self.adopt(structs.replace(terms, tz=request.terms.tz), self.starter, window)

    def _owed_before(self, request: WindowRequest, now: datetime) -> datetime | None:
        """The window that `catch_up` runs first, if the request's own must wait for one."""
        terms, following = request.terms, self.windows.next
        if terms.catch_up and self.retry and self.catches_up_on(terms):
            failed = self.retry.after.window_start
            if failed >= now - terms.catch_up:
                return failed
        oldest = self.oldest_to_run(terms, now)
        is_missed = oldest and following and oldest < following
        return oldest if oldest and (is_missed or oldest < request.window) else None

    def _is_used_up(self, request: WindowRequest) -> bool:
        last = self.highest
        if last is None or last.window_start < request.window:
            return False
        has_no_try = last.ended and last.attempt > request.terms.retries
        return (
            request.window < last.window_start or last.status is RunStatus.SUCCEEDED or has_no_try
        )

    def _busy(self, request: WindowRequest, window: datetime, now: datetime) -> Problem | None:
        if run := self.running:
            has_try = run.window_start != window or run.attempt <= request.terms.retries
            retry_at = now if has_try and now < request.next_window else None
            return refusals.running(self, request, run, retry_at)
        run = self._failure_of(window)
        if request.backs_off and run and run.retry_at and now < run.retry_at:
            return refusals.backing_off(self, request, run, run.retry_at)
        return None


def _lacks_zone_of(bare: Schedule, zoned: Schedule) -> bool:
    is_same_line = bare.cron is not None and bare.cron == zoned.cron
    return is_same_line and bare.tz is None and not bare.has_windows_of(zoned)
