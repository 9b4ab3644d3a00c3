"""The Jobs section of the API."""

from contextlib import suppress
from datetime import timedelta

from msgspec import structs

from dibs.http.routing import IDEMPOTENT, Access, Reply, Request, paged, route
from dibs.jobs import runs, store
from dibs.jobs.rules import Verdict
from dibs.jobs.store import JobRow
from dibs.keys.grants import issue_token
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.codec import Invalid
from dibs.model.fields import Page, PageQuery
from dibs.model.jobs import HeldRun, JobView, Run, RunRequest, RunStatus
from dibs.model.keys import Scope
from dibs.model.problems import Code, Problem, Rejected, StoreUnreachable, problem
from dibs.services import Services

_JOB = "/v1/jobs/{job}"
_RUN = _JOB + "/runs/{id}"
_READERS = [Scope.READ, Scope.JOB]
# Windows only rise, so a claim far ahead would keep every window before it from running.
_FURTHEST_AHEAD = timedelta(minutes=5)
_FURTHEST_BEHIND = timedelta(days=3650)
_CLAIM_LOST = problem(
    Code.CLAIM_LOST, "This run has ended, or was silent too long and was replaced. Stop its work."
)


@route(
    f"POST {_JOB}/runs",
    [Scope.JOB],
    body=RunRequest,
    headers=IDEMPOTENT,
    answers={201: HeldRun},
    refusals=[Code.ALREADY_RAN, Code.RUN_IN_PROGRESS],
)
def claim_run(services: Services, request: Request) -> Reply | Problem:
    """Claim the window in which `scheduled_at` falls."""
    wanted, job, now = request.body(RunRequest), request.path["job"], services.clock.now()
    scheduled_at = wanted.scheduled_at or now
    if job.startswith("dibs."):
        raise Invalid("job", "must not start with `dibs.`, which Dibs's own jobs use")
    if not now - _FURTHEST_BEHIND <= scheduled_at <= now + _FURTHEST_AHEAD:
        cause = "must be in the last ten years, and at most 5m ahead; check this host's clock"
        raise Invalid("scheduled_at", cause)
    bid = runs.bid_for(job, wanted, scheduled_at, now, idempotency_key=request.idempotency_key)
    try:
        decision = runs.claim(services, JobRow.named(job), bid)
    except StoreUnreachable as error:
        detail = f"{error}, and {job} is not declared `idempotent`, so do not run it. Try again."
        return problem(Code.STORE_UNREACHABLE, detail)
    run = decision.run
    if decision.verdict is Verdict.ALREADY_RAN:
        detail = f"This window of {job}, or a later one, has had its run. Skip it."
        return problem(Code.ALREADY_RAN, detail, run_id=run.id)
    if decision.verdict is Verdict.RUN_IN_PROGRESS:
        return problem(Code.RUN_IN_PROGRESS, f"{job} is running elsewhere. Skip it.", run_id=run.id)
    path, unclaimed = _RUN.format(job=job, id=run.id), run.window_start if run.fail_open else None
    token = issue_token(services.settings.keyring, path, now, unclaimed)
    timing = services.settings.config.claims.timing
    return Reply(201, HeldRun(**structs.asdict(run), token=token, timing=timing))


@route(
    f"POST {_RUN}/heartbeat",
    Access.HOLDER,
    body=Heartbeat,
    answers={200: HeartbeatAnswer},
    refusals=[Code.CLAIM_LOST],
)
def heartbeat_run(services: Services, request: Request) -> Reply | Problem:
    """Keep the run's claim, and report progress."""
    arguments = JobRow.named(request.path["job"]), request.path["id"], request.body(Heartbeat)
    if request.grant.unclaimed_window:
        # A fail-open run has no claim to lose, though its abandoned write may have made one.
        with suppress(StoreUnreachable):
            services.promptly(lambda: runs.heartbeat(services, *arguments))
        return Reply(200, HeartbeatAnswer(cancel=False))
    answer = runs.heartbeat(services, *arguments)
    return Reply(200, answer) if answer else _CLAIM_LOST


@route(
    f"POST {_RUN}/finish",
    Access.HOLDER,
    body=Finish,
    answers={200: Run},
    refusals=[Code.CLAIM_LOST],
)
def finish_run(services: Services, request: Request) -> Reply | Problem:
    """End the run. Unless it has retries left, its window is used up."""
    job, run_id, report = request.path["job"], request.path["id"], request.body(Finish)
    if window := request.grant.unclaimed_window:
        with suppress(StoreUnreachable):
            services.promptly(lambda: runs.finish(services, JobRow.named(job), run_id, report))
        status = RunStatus(report.status)
        return Reply(
            200, Run(id=run_id, job=job, window_start=window, status=status, fail_open=True)
        )
    run = runs.finish(services, JobRow.named(job), run_id, report)
    return Reply(200, run) if run else _CLAIM_LOST


@route(f"DELETE {_JOB}", [Scope.JOB], answers={204: None})
def delete_job(services: Services, request: Request) -> Reply:
    """Stop expecting runs of a job, and resolve its alerts."""
    if not runs.delete(services, JobRow.named(request.path["job"])):
        raise _unknown("job")
    return Reply(204)


@route("GET /v1/jobs", _READERS, query=PageQuery, answers={200: Page[JobView]})
def list_jobs(services: Services, request: Request) -> Reply:
    """List the jobs, each with its last windows."""
    return page_of_jobs(services, JobRow, request)


@route(f"GET {_JOB}/runs", _READERS, query=PageQuery, answers={200: Page[Run]})
def list_runs(services: Services, request: Request) -> Reply:
    """List a job's runs, newest first."""
    return page_of_runs(services, JobRow.named(request.path["job"]), request)


def page_of_jobs(services: Services, kind: type[JobRow], request: Request) -> Reply:
    page = services.table.page(kind, request.query(PageQuery))
    return paged([row.load().view() for row in page.items], page.next, lambda view: view.job)


def page_of_runs(services: Services, row: JobRow, request: Request) -> Reply:
    query, row = request.query(PageQuery), services.table.read(row)
    if not row.stored:
        raise _unknown(row.kind)
    job = row.load()
    page = store.history(services, row).page([job.running, *job.ended], query)
    return paged(page.items, page.next, lambda run: run.id)


def _unknown(noun: str) -> Rejected:
    return Rejected(Code.NOT_FOUND, f"No {noun} has that name. Check it, and its letter case.")


WRITES = (claim_run, delete_job)
HOLDS = (heartbeat_run, finish_run)
READS = (list_jobs, list_runs)
ROUTES = (*WRITES, *HOLDS, *READS)
