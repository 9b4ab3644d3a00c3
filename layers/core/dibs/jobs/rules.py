"""A job's windows and runs, as a state machine. Pure."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from dibs.model.claims import Finish
from dibs.model.ids import id_at, nonce_of
from dibs.model.jobs import JobView, Run, RunStatus, Terms, Window
from dibs.model.times import TO_THE_SECOND

SHOWN_WINDOWS = 30


class Verdict(StrEnum):
    STARTED = "started"
    FAIL_OPEN = "fail_open"
    ALREADY_RAN = "already_ran"
    RUN_IN_PROGRESS = "run_in_progress"


class Starter(StrEnum):
    CALLER = "caller"
    TICK = "tick"
    """Dibs starts the run from dibs.toml."""
    RECONCILER = "reconciler"
    """Its windows are shorter than its period, so those with no run are not missed."""


class Bid(Struct):
    """A wish to run one window."""

    run: Run
    terms: Terms
    starter: Starter
    next_window: datetime


class _Mark(Window, array_like=True):
    pass


class Job(Struct, kw_only=True, omit_defaults=True):
    name: str
    terms: Terms | None = None
    """None before the first run, and once the job is deleted."""
    starter: Starter = Starter.CALLER
    running: Run | None = None
    ended: list[Run] = []
    latest: Run | None = None
    """The ended run of the highest window yet. Windows only rise."""
    next_window: datetime | None = None
    """The first window that has neither run nor been missed."""
    windows: list[_Mark] = []
    fence: int = 0
    alerting: list[RunStatus] = []
    calm_since: datetime | None = None

    def view(self) -> JobView:
        assert self.terms and self.next_window
        windows = [
            Window(each.start, each.status, each.seconds, each.reason) for each in self.windows
        ]
        last = self.ended[0] if self.ended else None
        return JobView(self.name, self.terms, self.running, last, self.next_window, windows)

    @property
    def missed_at(self) -> datetime | None:
        if self.terms and self.next_window and self.starter is not Starter.RECONCILER:
            return self.next_window + self.terms.missed_after
        return None

    def find(self, run_id: str) -> Run | None:
        return next((r for r in (self.running, *self.ended) if r and r.id == run_id), None)

    def judge(self, bid: Bid, *, slot_free: bool) -> Verdict:
        last, window = self.running or self.latest, bid.run.window_start
        if last is None:
            return Verdict.STARTED
        if window < last.window_start:
            return Verdict.ALREADY_RAN
        if not slot_free:
            return Verdict.RUN_IN_PROGRESS
        may_retry = last.status is not RunStatus.SUCCEEDED and last.attempt <= bid.terms.retries
        if window > last.window_start or may_retry:
            return Verdict.STARTED
        return Verdict.ALREADY_RAN

    def is_held_for(self, bid: Bid) -> bool:
        """Whether the running run is this same request's, or that of its Idempotency-Key."""
        run = self.running
        same_window = run is not None and run.window_start == bid.run.window_start
        return same_window and run is not None and nonce_of(run.id) == nonce_of(bid.run.id)

    def start(self, bid: Bid, now: datetime) -> None:
        run = bid.run
        if self.running:
            self.expire(now)
        if self.terms == bid.terms:  # A new schedule owes nothing for the old one's windows.
            self._miss_windows_before(run.window_start, now)
        if self.latest and self.latest.window_start == run.window_start:
            run.attempt = self.latest.attempt + 1
        keeps_place = self.terms == bid.terms and self.next_window
        self.next_window = max(bid.next_window, keeps_place or bid.next_window)
        self.fence += 1
        run.fence = self.fence
        self.running, self.terms, self.starter = run, bid.terms, bid.starter
        self._mark(_Mark(run.window_start, RunStatus.RUNNING))

    def finish(self, run_id: str, report: Finish, now: datetime) -> None:
        if (run := self.running) and run.id == run_id:
            status = RunStatus(report.status)
            run.url, run.error = report.url, None if status is RunStatus.SUCCEEDED else report.error
            self._end(status, now)

    def expire(self, now: datetime) -> None:
        run = self.running
        assert run
        if run.heartbeat_at is None:
            run.error = f"The run did not start. {run.phase or 'It was never sent'}."
            self._end(RunStatus.FAILED, now)
        else:
            run.error = f"It was last heard from at {run.heartbeat_at:{TO_THE_SECOND}}."
            self._end(RunStatus.DEAD, now)

    def notice_missed(self, now: datetime) -> None:
        if self.terms and self.missed_at and self.missed_at <= now:
            self._miss_windows_before(self.terms.window_after(now - self.terms.missed_after), now)

    def retire(self, now: datetime) -> None:
        """Stop expecting runs. The highest window stays, so that none can run a second time."""
        self.terms = self.next_window = None
        self.windows = []
        self._calm(now)

    def _miss_windows_before(self, end: datetime, now: datetime) -> None:
        first = self.next_window
        if not (self.terms and self.missed_at and first and first < end):
            return
        if self.missed_at <= now:
            self._alert(RunStatus.MISSED)
        window = first
        for _ in range(SHOWN_WINDOWS):
            if window < end:
                self._mark(_Mark(window, RunStatus.MISSED))
                window = self.terms.window_after(window)
        missed = Run(
            id=id_at(first, self.name),
            job=self.name,
            window_start=first,
            status=RunStatus.MISSED,
            error=f"No run came for the windows from {first:{TO_THE_SECOND}} "
            f"up to {end:{TO_THE_SECOND}}.",
            finished_at=now,
        )
        self.ended, self.next_window = [missed, *self.ended], end

    def _end(self, status: RunStatus, now: datetime) -> None:
        run = self.running
        assert run and run.started_at
        run.status, run.finished_at = status, now
        self.running, self.latest, self.ended = None, run, [run, *self.ended]
        if run.seconds is None and run.reason is None:
            run.seconds = (now - run.started_at).total_seconds()
        self._mark(_Mark(run.window_start, status, run.seconds, run.reason))
        if status is RunStatus.SUCCEEDED:
            self._calm(now)
        elif self.terms:
            self._alert(alert_kind(status))

    def _mark(self, new: _Mark) -> None:
        marks = [*(mark for mark in self.windows if mark.start != new.start), new]
        self.windows = sorted(marks, key=lambda mark: mark.start)[-SHOWN_WINDOWS:]

    def _alert(self, kind: RunStatus) -> None:
        self.alerting = sorted({*self.alerting, kind})

    def _calm(self, now: datetime) -> None:
        if self.alerting:
            self.alerting, self.calm_since = [], now


def alert_kind(status: RunStatus) -> RunStatus:
    """A cancelled run did not do its work either."""
    return RunStatus.FAILED if status is RunStatus.CANCELLED else status
