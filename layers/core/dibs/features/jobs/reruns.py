"""Running one window by hand, and finding out first whether it has succeeded."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from dibs.claims import engine, history
from dibs.claims.history import HistoryRow
from dibs.features.jobs.requests import Starter, WindowRequest
from dibs.features.jobs.rows import JobRow
from dibs.features.jobs.rules import Job
from dibs.features.jobs.wording import when
from dibs.model.codec import Invalid, decode, encode
from dibs.model.ids import id_at, nonce_of
from dibs.model.jobs import HISTORY_KEPT_FOR, Run, RunStatus
from dibs.model.problems import Code, Problem, problem
from dibs.runtime.services import Services
from dibs.store.rows import Row
from dibs.store.table import Table

# Windows rise, so a claim far ahead would keep every window before it from running.
FURTHEST_AHEAD = timedelta(minutes=5)
# Ids are made before their writes land, and on clocks that differ, so their order is this rough.
_ID_DISORDER = timedelta(minutes=2)


class LateRunRow(Row):
    """Points from a window to a run of it that came after those of later windows."""

    kind = "late-run"


def run_by_hand(
    services: Services, row: JobRow, request: WindowRequest, window: datetime, *, again: bool
) -> Run | Problem:
    row = services.table.read(row)
    rule = rerunning(services, row, request, window, again=again)
    return engine.change(services, row, rule, pointing_to_late_runs(services))


def rerunning(
    services: Services, row: JobRow, request: WindowRequest, window: datetime, *, again: bool
) -> engine.Rule[Job, Run | Problem]:
    """The rule for a row that has been read."""
    _check_window(request, window, again=again)
    request.attempt.by_hand = True
    seen = row.load()
    success = _success_of(services.table, row, seen, window)

    def rule(job: Job, now: datetime) -> Run | Problem:
        if earlier := _earlier_run(job, request):
            return earlier
        if job.terms and not job.terms.has_windows_of(request.terms):
            detail = f"{job.name} runs {job.terms.describe()}. Give that schedule with a window."
            return problem(Code.SCHEDULE_MISMATCH, detail)
        if success and not again:
            detail = f"That window of {job.name} has succeeded. To run it anyway, add `--again`."
            return problem(Code.ALREADY_RAN, detail, run_id=success.id)
        if not job.is_vacant(now) or (job.fence, job.running) != (seen.fence, seen.running):
            detail = f"{job.name} is running. Ask for that window again once it has finished."
            return problem(Code.RUN_IN_PROGRESS, detail)
        untouched = decode(encode(request), WindowRequest)
        job.start(untouched, now)
        job.repeat_id = untouched.attempt.id if success else None
        return untouched.attempt

    return rule


def pointing_to_late_runs(services: Services) -> engine.Prepare[Job]:
    def point(row: JobRow, job: Job) -> None:
        run, ttl = job.running, services.clock.now() + HISTORY_KEPT_FOR
        if run and job.latest and run.window_start < job.latest.window_start:
            part = f"{run.window_start.timestamp()} {run.id}"
            services.table.put(LateRunRow.named(row.pk, part, ttl=ttl))

    return point


def _earlier_run(job: Job, request: WindowRequest) -> Run | None:
    """A run that Dibs starts may be over before its request is resent."""
    known = [*job.holders, *(job.ended if request.starter is Starter.TICK else ())]
    return next((run for run in known if nonce_of(run.id) == nonce_of(request.attempt.id)), None)


def _check_window(request: WindowRequest, window: datetime, *, again: bool) -> None:
    terms, now = request.terms, request.at
    if window > max(now, terms.window_at(now)):
        raise Invalid("window", "has not begun yet")
    if window != request.window:
        nearest = (terms.window_before(window), terms.window_after(window))
        starts = " or ".join(map(when, nearest))
        raise Invalid("window", f"must be the start of a window, such as {starts}")
    if window < now - HISTORY_KEPT_FOR + FURTHEST_AHEAD and not again:
        raise Invalid(
            "window",
            f"is older than the {HISTORY_KEPT_FOR} of history, so it may have succeeded. "
            "To run it anyway, add `--again`",
        )


def _success_of(table: Table, row: JobRow, job: Job, window: datetime) -> Run | None:
    pointers = table.parts(LateRunRow, row.pk, Row.sk.startswith(f"{window.timestamp()} "))
    late = (history.find(table, row, job, each.sk.split()[1]) for each in pointers)
    runs = (job.latest, *job.ended, *_in_turn(table, row, window), *late)
    claimed = (run for run in runs if run and run.window_start == window and not run.pinged)
    return next((run for run in claimed if run.status is RunStatus.SUCCEEDED), None)


def _in_turn(table: Table, row: JobRow, window: datetime) -> Iterator[Run]:
    """The history from the window's start until later windows have taken over."""
    since, until = id_at(window - FURTHEST_AHEAD - _ID_DISORDER, ""), None
    for each in table.parts(HistoryRow, row.pk, Row.sk > since, page_size=20):
        if until and each.sk > until:
            return
        yield (run := each.load(Run))
        if until is None and not run.pinged and run.started_at and run.window_start > window:
            until = id_at(run.started_at + _ID_DISORDER, "")
