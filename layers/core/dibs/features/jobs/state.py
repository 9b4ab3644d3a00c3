"""A job, and what runs and the passing of time do to it. Pure."""

from datetime import datetime, timedelta
from typing import ClassVar

from msgspec import field

from dibs.claims.state import Claim
from dibs.features.jobs.requests import Starter
from dibs.features.jobs.retries import Retry, backoff
from dibs.features.jobs.windows import SHOWN_WINDOWS, StoredWindow, Windows
from dibs.features.jobs.wording import OVERRUN, why_missed, why_silent
from dibs.model.ids import id_at
from dibs.model.jobs import Pause, Run, RunStatus, Span, Terms

_RESTATED_EVERY = timedelta(minutes=15)


class JobState(Claim[Run], kw_only=True):
    remembered: ClassVar[int] = 0  # The window tells a resent request from a new one.
    times_runs: ClassVar[bool] = True

    terms: Terms | None = None
    """None before the first run, and once the job is deleted."""
    starter: Starter = Starter.CALLER
    paused: Pause | None = None
    windows: Windows = field(default_factory=Windows)
    retry: Retry | None = None
    latest: Run | None = None
    """The ended run of the highest window yet, pings aside."""
    repeat_id: str | None = None
    """The last run of a window that had already succeeded."""
    setbacks: dict[RunStatus, Run] = {}
    """The last run to fail, to die and to be missed, each until a success makes up for it."""
    reviewed_at: datetime | None = None
    """When its conditions were last worked out. Each time, those that hold are stated again."""
    pinged: Run | None = None
    """A run that a ping has started, until another ping ends it."""
    ping_deadline: datetime | None = None
    ping_generation: int = 0
    """How often its ping URL has been replaced."""

    @property
    def is_listed(self) -> bool:
        return self.terms is not None

    @property
    def is_troubled(self) -> bool:
        return bool(self.setbacks or self.windows.failed_until)

    @property
    def needs_attention(self) -> bool:
        return self.is_troubled or bool(self.paused)

    @property
    def running(self) -> Run | None:
        return next(iter(self.holders), None)

    @property
    def highest(self) -> Run | None:
        """The run of the highest window, ended or not."""
        return max(filter(None, [self.running, self.latest]), key=_rank, default=None)

    @property
    def missed_at(self) -> datetime | None:
        is_expected = self.starter is not Starter.RECONCILER and not self.paused
        if self.terms and self.windows.next and is_expected:
            return self.windows.next + self.terms.missed_after
        return None

    @property
    def review_at(self) -> datetime | None:
        is_idle = not (self.running or self.paused)
        if self.reviewed_at and self.is_troubled and is_idle:
            return self.reviewed_at + _RESTATED_EVERY
        return None

    def is_overdue(self, now: datetime) -> bool:
        return self.missed_at is not None and self.missed_at <= now

    def next_due(self) -> datetime | None:
        times = [super().next_due(), self.missed_at, self.review_at]
        times += [self.retry.late_at if self.retry else None, self.ping_deadline]
        if self.paused and self.starter.is_configured:
            times.append(self.windows.next)  # To see whether it was taken out of dibs.toml.
        return min(filter(None, times), default=None)

    def watch(self, now: datetime) -> None:
        """Notice whatever should have happened by now, and has not."""
        if not self.terms:
            return
        if self.paused:
            self.expect_from(self.terms.window_after(now))
        elif self.is_overdue(now):
            self.miss_windows_before(self.terms.window_after(now - self.terms.missed_after), now)
        if self.retry and self.retry.late_at and self.retry.late_at <= now:
            self.stop_awaiting_retry(now)
        if self.review_at and self.review_at <= now:
            self.review(now)

    def review(self, now: datetime) -> None:
        if self.terms and self.is_troubled:
            self.windows.forget_old(self.terms, now)
            self.reviewed_at = now

    def expect_from(self, window: datetime) -> None:
        self.windows.next = max(window, self.windows.next or window)

    def take(self, window: Span, now: datetime) -> None:
        """A run of this window starts."""
        self.miss_windows_before(window.start, now)
        self.expect_from(window.end)
        self.windows.take(window)
        self.windows.note(StoredWindow(window.start, RunStatus.RUNNING))

    def miss_windows_before(self, end: datetime, now: datetime) -> None:
        terms, first = self.terms, self.windows.next
        if not (terms and self.missed_at and first and first < end):
            return
        last = window = terms.window_before(end)
        for _ in range(SHOWN_WINDOWS):
            if window >= first:
                self.windows.note(StoredWindow(window, RunStatus.MISSED))
                window = terms.window_before(window)
        overrun = next(filter(lambda run: _was_going(run, last), self._last_runs), None)
        missed = Run(
            id=id_at(first, self.name),
            job=self.name,
            window_start=first,
            status=RunStatus.MISSED,
            error=why_missed(Span(first, end), overrun),
            reason=OVERRUN if overrun else None,
            finished_at=now,
        )
        if terms.catch_up:
            self.windows.owe(Span(first, end))
        if terms.catch_up or self.is_overdue(now):
            self.setbacks[RunStatus.MISSED] = missed
            self.review(now)
        self.ended, self.windows.next = [missed, *self.ended], end

    def expire(self, holder: Run, now: datetime) -> None:
        holder.error = why_silent(holder, self.starter)
        self.end(holder, RunStatus.DEAD if holder.heartbeat_at else RunStatus.FAILED, now)

    def end(self, attempt: Run, status: str, now: datetime) -> None:
        super().end(attempt, status, now)
        run, terms = attempt, self.terms
        if self.latest is None or _rank(self.latest) <= _rank(run):
            self.latest = run
        has_tries = terms and run.attempt <= terms.retries and not run.by_hand
        if terms and has_tries and run.status is not RunStatus.SUCCEEDED:
            run.retry_at, self.retry = now + backoff(run, terms), Retry(run)
        self.account_for(run, now)

    def account_for(self, ended: Run, now: datetime) -> None:
        if self.times_runs and ended.started_at:
            ended.seconds = (now - ended.started_at).total_seconds()
        self.windows.note(
            StoredWindow(ended.window_start, ended.status, ended.seconds, ended.reason)
        )
        if ended.status is RunStatus.SUCCEEDED:
            self._make_good(ended.window_start, now)
        elif not ended.retry_at:
            self._set_back(ended, now)

    def stop_awaiting_retry(self, now: datetime) -> None:
        if self.retry and not self.retry.is_late:
            self.retry.is_late = True
            self._set_back(self.retry.after, now)

    @property
    def _last_runs(self) -> list[Run]:
        return [each for each in (self.running, self.latest) if each]

    def _set_back(self, run: Run, now: datetime) -> None:
        if not self.terms:
            return
        is_left_undone = self.terms.catch_up and run.id != self.repeat_id
        if is_left_undone:
            self.windows.fail(Span(run.window_start, self.terms.window_after(run.window_start)))
        is_dead = run.status is RunStatus.DEAD and not is_left_undone
        self.setbacks[RunStatus.DEAD if is_dead else RunStatus.FAILED] = run
        self.review(now)

    def _make_good(self, window: datetime, now: datetime) -> None:
        if not (self.terms and self.is_troubled):
            return
        self.review(now)
        self.windows.succeed(Span(window, self.terms.window_after(window)))
        for kind, run in list(self.setbacks.items()):
            is_missed = kind is RunStatus.MISSED
            if self._is_caught_up(window, now) if is_missed else run.window_start <= window:
                del self.setbacks[kind]

    def _is_caught_up(self, window: datetime, now: datetime) -> bool:
        """Whether the success of `window` makes up for what was missed."""
        later = [each.status for each in self.windows.recent if each.start > window]
        will_owe = self.terms and self.terms.catch_up and self.is_overdue(now)
        return not (self.windows.owed or will_owe) and later[-1:] != [RunStatus.MISSED]


def _rank(run: Run) -> tuple[datetime, bool]:
    """A window's success stands, whatever becomes of a rerun."""
    return run.window_start, run.status is RunStatus.SUCCEEDED


def _was_going(run: Run, moment: datetime) -> bool:
    has_begun = run.started_at is not None and run.started_at < moment
    return has_begun and (run.finished_at is None or moment < run.finished_at)
