"""The Jobs section of the API."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from msgspec import structs

from dibs.claims import engine, replies
from dibs.claims.replies import FOR_HOLDERS
from dibs.claims.tokens import with_token
from dibs.features.jobs import actions, ticks, views
from dibs.features.jobs.requests import Starter, request_for
from dibs.features.jobs.reruns import run_by_hand
from dibs.features.jobs.rows import JobRow
from dibs.features.jobs.rules import Job
from dibs.features.jobs.scheduler import following
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.events import Actor
from dibs.model.fields import Page, PageQuery, ReasonQuery
from dibs.model.jobs import (
    HeldRun,
    JobView,
    Pause,
    PauseRequest,
    Run,
    RunPreview,
    RunRequest,
    RunStatus,
    StartRequest,
)
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.listing import Listing, ListQuery
from dibs.model.problems import Code, Problem, StoreUnreachable, problem
from dibs.runtime.http.routing import IDEMPOTENT, Reply, Request, Router
from dibs.runtime.services import Services

router = Router()

_JOB = "/v1/jobs/{job}"
_RUN = _JOB + "/runs/{id}"
_READERS = [Scope.READ, Scope.JOB]


@router.route(
    f"POST {_JOB}/runs",
    [Scope.JOB],
    headers=IDEMPOTENT,
    answers={201: HeldRun},
    refusals=[Code.ALREADY_RAN, Code.RUN_IN_PROGRESS, Code.PAUSED, Code.SCHEDULE_MISMATCH],
)
def claim_run(services: Services, request: Request, body: RunRequest) -> Reply | Problem:
    """Claim the window of `scheduled_at` or, with `catch_up`, an older one that is owed."""
    row = _row(request)
    wanted, declared = ticks.read(services, request, body)
    if body.window:
        run = run_by_hand(services, row, wanted, body.window, again=body.again)
        return _held(services, row, run, declared)
    try:
        return _held(services, row, actions.claim(services, row, wanted), declared)
    except StoreUnreachable as error:
        advice = f"{row.name} is not declared `idempotent`, so do not run it."
        return problem(Code.STORE_UNREACHABLE, f"{error}. {advice} {error.advice}")


def _held(
    services: Services, row: JobRow, run: Run | Problem, declared: ticks.Declared
) -> Reply | Problem:
    if isinstance(run, Problem):
        return run
    held = with_token(services, row, run, HeldRun, run.window_start if run.fail_open else None)
    return Reply(201, structs.replace(held, **structs.asdict(declared)))


@router.route(f"POST {_JOB}/dry-run", [Scope.JOB], answers={200: RunPreview})
def preview_run(services: Services, request: Request, body: RunRequest) -> Reply:
    """Say which window a claim would run now, and the next few. Nothing is claimed."""
    return Reply(200, ticks.preview(services, request, body))


@router.route(f"POST {_RUN}/heartbeat", answers={200: HeartbeatAnswer}, **FOR_HOLDERS)
def heartbeat_run(services: Services, request: Request, body: Heartbeat) -> Reply | Problem:
    """Keep the run's claim, and report progress."""
    renew = partial(replies.heartbeat, services, _row(request), request, body)
    if not request.grant.unclaimed_window:
        return renew()
    # A fail-open run has no claim to lose, though its abandoned write may have made one.
    with suppress(StoreUnreachable):
        services.with_table_deadline(renew)
    return Reply(200, HeartbeatAnswer(cancel=request.grant.is_revoked))


@router.route(f"POST {_RUN}/finish", answers={200: Run}, **FOR_HOLDERS)
def finish_run(services: Services, request: Request, body: Finish) -> Reply | Problem:
    """End the run. Unless it has retries left, its window is used up."""
    finish = partial(replies.finish, services, _row(request), request, body)
    if not (window := request.grant.unclaimed_window):
        return finish()
    with suppress(StoreUnreachable):
        services.with_table_deadline(finish)
    job, run_id, status = request.path["job"], request.path["id"], RunStatus(body.status)
    return Reply(200, Run(id=run_id, job=job, window_start=window, status=status, fail_open=True))


@router.route(
    f"POST {_JOB}/start",
    [Scope.JOB],
    headers=IDEMPOTENT,
    answers={202: Run},
    refusals=[Code.ALREADY_RAN, Code.RUN_IN_PROGRESS, Code.NEEDS_COMMAND],
)
def start_job(services: Services, request: Request, body: StartRequest) -> Reply | Problem:
    """Have Dibs start a job of dibs.toml now, for its current window or a past one."""
    row, now = _row(request), services.clock.now()
    terms = services.settings.config.jobs.get(row.name)
    if row.name.startswith("dibs."):
        detail = (
            "Dibs's own jobs cannot be started by hand. With [sandboxes] in dibs.toml, the "
            "reconciler runs every 5 minutes: `dibs job runs dibs.reconciler` shows its passes."
        )
        return problem(Code.NEEDS_COMMAND, detail)
    if terms and not terms.url:
        detail = (
            f"{row.name} has no `url` in dibs.toml, so Dibs has nothing to start. Run its "
            f"command with `dibs run {row.name} --window TIME -- COMMAND`."
        )
        return problem(Code.NEEDS_COMMAND, detail)
    if terms is None:
        detail = (
            f"{row.name} is not in dibs.toml, so Dibs has nothing to start. Check the name, or "
            f"run its command with `dibs run {row.name} … --window TIME -- COMMAND`."
        )
        return problem(Code.NEEDS_COMMAND, detail)
    window = body.window or terms.window_at(now)
    engine.apply(services, row, following(services, terms))
    wanted = request_for(row.name, terms, window, now, Starter.TICK, request.idempotency_key)
    wanted.attempt = structs.replace(
        wanted.attempt, started_by_dibs=True, **request.grant.signature
    )
    run = run_by_hand(services, row, wanted, window, again=body.again)
    return run if isinstance(run, Problem) else Reply(202, run)


@router.route(f"PUT {_JOB}/pause", [Scope.JOB], answers={200: JobView})
def pause_job(services: Services, request: Request, body: PauseRequest) -> Reply:
    """Skip every window until the job is resumed, with no alert. A run under way carries on."""
    actor = request.actor(body.reason)
    pause = Pause(services.clock.now(), actor.key_id, body.reason, actor.name)
    return _act(services, request, actor, "job.pause", lambda job, _now: job.pause(pause))


@router.route(f"DELETE {_JOB}/pause", [Scope.JOB], answers={200: JobView})
def resume_job(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """Expect runs again. Nothing is owed for the pause."""
    return _act(services, request, request.actor(query.reason), "job.resume", Job.resume)


@router.route(f"DELETE {_JOB}/owed", [Scope.JOB], answers={200: JobView})
def drop_owed(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """Give up on the windows that are owed or have failed, and resolve the job's alerts."""
    return _act(services, request, request.actor(query.reason), "job.drop", Job.drop)


@router.route(f"DELETE {_JOB}", [Scope.JOB], answers={204: None}, refusals=[Code.CONFIGURED])
def delete_job(services: Services, request: Request, query: ReasonQuery) -> Reply | Problem:
    """Stop expecting runs of a job, and resolve its alerts."""
    row = _row(request)
    if row.name in services.settings.config.jobs:
        detail = (
            f"{row.name} is in dibs.toml, so it would come back. Take it out and run "
            f"`dibs config push`, or use `dibs job pause {row.name}`."
        )
        return problem(Code.CONFIGURED, detail)

    def rule(job: Job, now: datetime) -> None:
        if job.terms:
            job.retire(now)

    if not services.table.read(row).stored:
        raise replies.unknown(row)
    engine.act(services, row, request.actor(query.reason), "job.delete", rule)
    return Reply(204)


@router.route("GET /v1/jobs", _READERS, answers={200: Listing[JobView]}, checks_limits=[Limit.JOBS])
def list_jobs(services: Services, request: Request, query: ListQuery) -> Reply:
    """List the jobs, each with its last windows."""
    return views.page(services, JobRow, services.settings.config.jobs, query, request.grant)


@router.route(f"GET {_JOB}", _READERS, answers={200: JobView})
def get_job(services: Services, request: Request) -> Reply:
    """Show a job, with its last windows and what it owes."""
    return views.one(services, _row(request), services.settings.config.jobs)


@router.route(f"GET {_JOB}/runs", _READERS, answers={200: Page[Run]})
def list_runs(services: Services, request: Request, query: PageQuery) -> Reply:
    """List a job's runs, newest first."""
    return views.runs(services, _row(request), services.settings.config.jobs, query)


def _act(
    services: Services, request: Request, actor: Actor, action: str, rule: engine.Rule[Job, None]
) -> Reply:
    row, configured = _row(request), services.settings.config.jobs
    if terms := configured.get(row.name):
        engine.apply(services, row, following(services, terms))
    job = engine.act(services, row, actor, action, rule)
    if view := views.view_of(services, job, configured):
        return Reply(200, view)
    raise replies.unknown(row)


def _row(request: Request) -> JobRow:
    return JobRow.named(request.path["job"])
