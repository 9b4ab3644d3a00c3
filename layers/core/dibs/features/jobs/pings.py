"""What a ping does to a job. It only records: it takes no claim, and uses up no window. Pure."""

from datetime import datetime, timedelta

from msgspec import structs

from dibs.features.jobs.state import JobState
from dibs.features.jobs.wording import when
from dibs.model.jobs import Run, RunStatus, Span

_RESENT_WITHIN = timedelta(minutes=2)  # `curl --max-time 10 --retry 5` gives up after 91 s.


def start(job: JobState, run_id: str, now: datetime, timeout: timedelta | None) -> None:
    assert job.terms
    if (earlier := job.pinged) and not earlier.ended:
        if earlier.window_start == job.terms.window_at(now):
            return  # If each start put off the deadline, a crash loop would never be noticed.
        _give_up(job, earlier, now)
    job.pinged = _take(job, run_id, job.terms.window_at(now), now)
    job.pinged.started_at = now
    job.ping_deadline = now + (timeout or job.terms.missed_after)


def finish(job: JobState, run_id: str, now: datetime, error: str | None) -> None:
    assert job.terms
    if job.find(run_id) or _is_resent(job, now, error):
        return
    run, job.pinged = job.pinged, None
    if run is None:
        run = _take(job, run_id, job.terms.window_at(now), now)
    elif run.ended:  # It was given up for dead. Its history stays, and its late word counts too.
        run = structs.replace(run, id=run_id)
    _end(job, run, RunStatus.SUCCEEDED if error is None else RunStatus.FAILED, error, now)


def watch(job: JobState, now: datetime) -> None:
    if job.pinged and job.ping_deadline and job.ping_deadline <= now:
        _give_up(job, job.pinged, now)


def _is_resent(job: JobState, now: datetime, error: str | None) -> bool:
    """A ping has no id, so the same ending, soon after and with no new start, is the same one."""
    last = next((each for each in job.ended if each.pinged), None)
    if job.pinged or not (job.terms and last and last.finished_at and last.error == error):
        return False
    length = job.terms.window_after(last.window_start) - last.window_start
    # A job that sends no starts may well end one window's run just after the last one's.
    is_same_run = last.started_at is not None or last.window_start == job.terms.window_at(now)
    return is_same_run and now - last.finished_at < min(_RESENT_WITHIN, length / 2)


def _give_up(job: JobState, run: Run, now: datetime) -> None:
    assert run.started_at
    error = f"It pinged its start at {when(run.started_at)}, and has not pinged its end in time."
    _end(job, run, RunStatus.DEAD, error, now)


def _take(job: JobState, run_id: str, window: datetime, now: datetime) -> Run:
    assert job.terms
    job.take(Span(window, job.terms.window_after(window)), now)
    return Run(id=run_id, job=job.name, window_start=window, status=RunStatus.RUNNING, pinged=True)


def _end(job: JobState, run: Run, status: RunStatus, error: str | None, now: datetime) -> None:
    run.status, run.error, run.finished_at, job.ping_deadline = status, error, now, None
    job.ended.insert(0, run)
    job.account_for(run, now)
