"""What a caller can do to an app's build slot."""

from msgspec import structs

from dibs.claims import engine, history
from dibs.claims.engine import Admitted
from dibs.features.publishes import polled, slugs, sources
from dibs.features.publishes.rows import AppRow
from dibs.features.publishes.rules import App, BuildRequest
from dibs.features.publishes.work import Build
from dibs.model.claims import Heartbeat
from dibs.model.ids import new_id
from dibs.model.problems import Code, Problem, problem
from dibs.model.publishes import Deployment, PublishRequest, Status
from dibs.runtime.keys.grants import Grant
from dibs.runtime.services import Services
from dibs.runtime.waiting import looks
from dibs.system.telemetry import record


def publish(
    services: Services,
    app: str,
    wanted: PublishRequest,
    idempotency_key: str | None = None,
    *,
    fingerprint: str = "",
    by: Grant | None = None,
    rollback_to: str | None = None,
) -> Admitted[Build] | Problem:
    polled.keep_claim(services, app)
    now = services.clock.now()
    build = Build(
        id=new_id(now, idempotency_key),
        app=app,
        status=Status.QUEUED,
        rollback_to=rollback_to,
        created_at=now,
        **structs.asdict(wanted),
        **(by.signature if by else {}),
    )

    def prepare(row: AppRow, new: App) -> None:
        slugs.reserve_new(services, row, new)
        sources.move_out(services.table, new)

    request = BuildRequest(attempt=build, at=now, fingerprint=fingerprint)
    try:
        answer = engine.acquire(services, AppRow.named(app), request, prepare)
    except slugs.SlugTaken:
        detail = f"Another app has the slug `{wanted.slug}`. Choose another name."
        answer = problem(Code.SLUG_TAKEN, detail, field="slug")
    if isinstance(answer, Admitted):
        if answer.attempt.awaits_caller:
            answer = structs.replace(answer, attempt=_begun(services, answer.attempt))
        record(f"publish.{answer.outcome}", app=app, deployment_id=answer.attempt.id)
    else:
        outcome = "joined" if answer.code == Code.PUBLISH_IN_PROGRESS else answer.code
        record(f"publish.{outcome}", app=app, deployment_id=answer.deployment_id)
    return answer


def _begun(services: Services, build: Build) -> Build:
    """A resend's answer tells its caller to begin, unless the slot has been taken back."""
    if engine.renew(services, AppRow.named(build.app), build.id, Heartbeat()):
        return build
    return watch(services, build.app, build.id) or build


def watch(
    services: Services, app: str, deployment_id: str, since: int = 0, seconds: float = 0
) -> Build | None:
    """The deployment, as soon as its version passes `since` or it cannot change any more."""
    deployment: Build | None = None
    for _ in looks(services, seconds):
        row = services.table.read(AppRow.named(app))
        deployment = history.find(services.table, row, row.load(), deployment_id)
        if deployment is None or deployment.ended or deployment.version > since:
            break
    return deployment


def with_source(services: Services, deployment: Deployment) -> Deployment:
    """A deployment from a queue message, which leaves out a source that has a row of its own."""
    if deployment.source is None and (build := watch(services, deployment.app, deployment.id)):
        return structs.replace(
            deployment, source=sources.restored(services.table, [build])[0].source
        )
    return deployment
