"""How a job is kept in the table: one row, whose window only rises."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from pynamodb.attributes import UnicodeAttribute

from dibs.claims.attempts import Attempt
from dibs.claims.claim import Claim
from dibs.claims.history import History
from dibs.claims.rows import Instant
from dibs.claims.table import Written
from dibs.config.publishes import Claims
from dibs.jobs.effects import alerts_between, run_to_start
from dibs.jobs.rules import Bid, Job
from dibs.model.codec import decode, encode
from dibs.model.jobs import Run
from dibs.services import Services

T = TypeVar("T")

HISTORY_KEPT_FOR = timedelta(days=90)


class JobRow(Claim):
    """It has no TTL and outlives a delete, so that no window can run again."""

    kind = "job"
    state = UnicodeAttribute(null=True)
    next_window = Instant(null=True)
    """The one window that `claim` may take without reading."""

    @property
    def listed(self) -> bool:
        return self.load().terms is not None

    def load(self) -> Job:
        """The stored state, brought up to date with the claims and heartbeats written since."""
        job = decode(self.state, Job) if self.state else Job(name=self.name)
        for attempt in reversed(self.attempts or []):
            if job.running is None or job.running.id != attempt.work:
                bid = decode(attempt.work, Bid)
                assert bid.run.started_at
                job.start(bid, bid.run.started_at)
            assert job.running
            attempt.report_into(job.running)
        return job

    def store(self, job: Job, timings: Claims, now: datetime) -> None:
        if (run := job.running) is None:
            self.holder = self.expires_at = self.attempts = first_look = None
        else:
            expires_at, first_look = timings.deadlines(run.heartbeat_at, now)
            if run.id != self.holder:
                self.holder, self.expires_at = run.id, expires_at
            self.attempts = [Attempt.at(run.id, run)]
        self.state = encode(job).decode()
        latest = run or job.latest
        is_ahead = latest and job.next_window and latest.window_start < job.next_window
        self.next_window = job.next_window if is_ahead else None
        self.due_at = min(filter(None, [first_look, self.expires_at, job.missed_at]), default=None)


def claim(services: Services, row: JobRow, bid: Bid, now: datetime) -> Written[JobRow]:
    """Take the window in one write, if it is the first or the very next one."""
    run, table = bid.run, services.table
    expires_at, first_look = services.settings.config.claims.deadlines(run.heartbeat_at, now)
    is_next = JobRow.pk.does_not_exist() | (JobRow.next_window == run.window_start)
    actions = [
        *JobRow.taking(run.id, encode(bid).decode(), expires_at),
        JobRow.next_window.set(bid.next_window),
        table.listing(row),
        *table.falling_due(row, min(first_look, bid.next_window + bid.terms.missed_after)),
    ]
    return table.update(row, actions, JobRow.is_free(now) & is_next, wake=True)


def change(services: Services, row: JobRow, decide: Callable[[Job, JobRow, datetime], T]) -> T:
    """Let `decide` change the job, and store that if nobody wrote in between; else ask again."""

    def step(row: JobRow) -> T:
        now = services.clock.now()
        job, before = row.load(), row.load()
        outcome = decide(job, row, now)
        if job != before:
            has_effects = run_to_start(before, job) or any(alerts_between(before, job, row.kind))
            row.wake = "relay" if has_effects else None
            history(services, row).trim(job.ended, len(before.ended), now + HISTORY_KEPT_FOR)
            row.store(job, services.settings.config.claims, now)
        return outcome

    return services.table.change(row, step)


def history(services: Services, row: JobRow) -> History[Run]:
    return History(services.table, row, Run)
