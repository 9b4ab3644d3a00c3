"""Why a tick is skipped, in words that say what to do next. Pure."""

from datetime import datetime
from typing import Any

from msgspec import structs

from dibs.features.jobs.requests import WindowRequest
from dibs.features.jobs.state import JobState
from dibs.features.jobs.wording import on_host, rerun_command, when
from dibs.model.jobs import Run, RunStatus
from dibs.model.problems import Code, Problem, problem

_ENDINGS = {
    RunStatus.FAILED: "failed",
    RunStatus.DEAD: "went silent",
    RunStatus.CANCELLED: "was stopped",
}


def paused(job: JobState) -> Problem:
    if not job.paused and (first := job.windows.paused_before):
        detail = f"{job.name} was paused when this window began. It runs again from {when(first)}."
    else:
        detail = f"{job.name} is paused. `dibs job resume {job.name}` ends that."
    return problem(Code.PAUSED, detail)


def other_zone(job: JobState, request: WindowRequest, ours: str, theirs: str) -> Problem:
    return problem(
        Code.SCHEDULE_MISMATCH,
        f"{job.name} runs in {ours}, and this host is in {theirs}, so their windows "
        f"would differ. Give every host `--tz {ours}`, or `--tz {theirs}` to move the job. "
        f"It would move with its run for {_first_window_of(job, request)}.",
    )


def running(job: JobState, request: WindowRequest, run: Run, retry_at: datetime | None) -> Problem:
    """With a `retry_at`, the caller may yet get a turn, and should stand by."""
    detail = f"{job.name} is running elsewhere. Skip it."
    return _skip(job, request, Code.RUN_IN_PROGRESS, detail, run_id=run.id, retry_at=retry_at)


def backing_off(job: JobState, request: WindowRequest, run: Run, retry_at: datetime) -> Problem:
    detail = f"{job.name} failed, and may be tried at {when(retry_at)}."
    return _skip(job, request, Code.RUN_IN_PROGRESS, detail, run_id=run.id, retry_at=retry_at)


def already_ran(job: JobState, request: WindowRequest) -> Problem:
    last, window = job.latest or job.running, request.window
    known = (job.latest, *job.ended, *job.setbacks.values())
    run = next((e for e in known if e and e.window_start == window and not e.pinged), None)
    ending = job.latest if run is job.latest and run else job.windows.find(window) or run
    status = ending.status if ending and ending.status is not RunStatus.RUNNING else None
    detail = f"This window of {job.name}, or a later one, has had its run. Skip it."
    if status in _ENDINGS:
        until = " while the job is paused" if job.paused and job.retry else ""
        rerun = rerun_command(job.name, request.terms, job.starter, window)
        detail = (
            f"The run of {job.name} for {when(window)} {_ENDINGS[status]}"
            f"{on_host(run) if run else ''}, and the window will not be tried again{until}. "
            f"Run it again with: {rerun}"
        )
    run_id = last.id if last else None
    return _skip(job, request, Code.ALREADY_RAN, detail, run_id=run_id, window_status=status)


def _skip(
    job: JobState, request: WindowRequest, code: Code, detail: str, **members: Any
) -> Problem:
    window = {"window_start": request.window, "window_end": request.next_window}
    refusal = problem(code, detail, retries=request.terms.retries, **window, **members)
    if not job.terms or job.terms.has_windows_of(request.terms):
        return refusal
    both = (
        f"This tick of {job.name} ({request.terms.describe()}) is skipped because of a run "
        f"on another schedule ({job.terms.describe()}). If both are in use, give one line "
        "both with `--cron` twice, or give each a job name of its own. If this one replaces the "
        f"other, the job moves to it with its run for {_first_window_of(job, request)}."
    )
    has_failed = refusal.window_status in _ENDINGS
    return structs.replace(refusal, detail=f"{both} {detail}" if has_failed else both, warn=True)


def _first_window_of(job: JobState, request: WindowRequest) -> str:
    """Windows only rise, so a new schedule begins after the last window of the old."""
    last, window = job.highest, request.window
    if last and window <= last.window_start:
        window = request.terms.window_after(last.window_start)
    return when(window)
