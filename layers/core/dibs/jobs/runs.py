"""The use cases: claim a window, keep it, and end it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from msgspec import structs

from dibs.claims.claim import renew
from dibs.jobs import store
from dibs.jobs.rules import Bid, Job, Starter, Verdict
from dibs.jobs.store import JobRow
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.ids import new_id
from dibs.model.jobs import Run, RunStatus, Terms
from dibs.model.problems import StoreUnreachable
from dibs.services import Services
from dibs.telemetry import record


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    run: Run
    """The caller's own run, or the one that stood in its way."""

    @property
    def won(self) -> bool:
        return self.verdict in (Verdict.STARTED, Verdict.FAIL_OPEN)


def bid_for(
    job: str,
    terms: Terms,
    scheduled_at: datetime,
    now: datetime,
    starter: Starter = Starter.CALLER,
    idempotency_key: str | None = None,
) -> Bid:
    window = terms.window_at(scheduled_at)
    run = Run(
        id=new_id(now, idempotency_key),
        job=job,
        window_start=window,
        status=RunStatus.RUNNING,
        started_at=now,
        heartbeat_at=None if starter is Starter.TICK else now,
    )
    return Bid(run, terms.terms, starter, terms.window_after(window))


def claim(services: Services, row: JobRow, bid: Bid) -> Decision:
    """If the table fails, an idempotent job runs anyway, since twice is better than never."""
    if bid.terms.idempotent and bid.starter is not Starter.TICK:
        try:
            decision = services.promptly(lambda: _claim(services, row, bid))
        except StoreUnreachable:
            decision = Decision(Verdict.FAIL_OPEN, structs.replace(bid.run, fail_open=True))
    else:
        decision = _claim(services, row, bid)
    record(f"run.{decision.verdict}", job=row.name, run_id=decision.run.id)
    return decision


def _claim(services: Services, row: JobRow, bid: Bid) -> Decision:
    def decide(job: Job, row: JobRow, now: datetime) -> Decision:
        if job.running and job.is_held_for(bid):
            return Decision(Verdict.STARTED, job.running)
        if ended := job.find(bid.run.id):  # Its own write, resent so late that the run is over.
            return Decision(Verdict.ALREADY_RAN, ended)
        verdict = job.judge(bid, slot_free=row.is_vacant(now))
        if verdict is Verdict.STARTED:
            # A copy, since this may have to be decided again.
            job.start(structs.replace(bid, run=structs.replace(bid.run)), now)
        run = job.running or job.latest
        assert run
        return Decision(verdict, run)

    written = store.claim(services, row, bid, services.clock.now())
    return store.change(services, written.row, decide)


def heartbeat(
    services: Services, row: JobRow, run_id: str, beat: Heartbeat
) -> HeartbeatAnswer | None:
    """None if the run does not hold the job."""
    now = services.clock.now()
    until = now + services.settings.config.claims.dead_after
    return renew(services.table, row, run_id, beat, now, until)


def finish(
    services: Services,
    row: JobRow,
    run_id: str,
    report: Finish,
    note: Callable[[Run], None] | None = None,
) -> Run | None:
    """None if the run does not hold the job, and did not end this way either."""

    def decide(job: Job, row: JobRow, now: datetime) -> Run | None:
        if note and job.running and job.running.id == run_id:
            note(job.running)
        job.finish(run_id, report, now)
        return job.find(run_id) or store.history(services, row).find(run_id)

    run = store.change(services, services.table.read(row), decide)
    stands = run is not None and run.status is RunStatus(report.status)
    record(f"run.{report.status if stands else 'claim_lost'}", job=row.name, run_id=run_id)
    return run if stands else None


def delete(services: Services, row: JobRow) -> bool:
    """False if there never was such a job."""
    row = services.table.read(row)
    if row.stored:
        store.change(services, row, lambda job, _row, now: job.retire(now))
    return row.stored
