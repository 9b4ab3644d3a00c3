"""The use cases: everything that a caller or a holder can do to an app's build slot."""

from dataclasses import dataclass
from datetime import datetime

from msgspec import structs

from dibs.claims.claim import renew
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.ids import new_id
from dibs.model.publishes import Deployment, PublishRequest, Status
from dibs.publishes import slugs, store
from dibs.publishes.rules import App, Verdict
from dibs.publishes.store import AppRow
from dibs.services import Services
from dibs.telemetry import record


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    deployment: Deployment | None = None
    """The caller's own deployment, or the one that it should follow."""
    sequence: int | None = None
    """For an outdated request, the mark that it fell below."""


def publish(
    services: Services,
    app: str,
    request: PublishRequest,
    idempotency_key: str | None = None,
    *,
    exact: bool = False,
) -> Decision:
    now = services.clock.now()
    wanted = Deployment(
        id=new_id(now, idempotency_key),
        app=app,
        slug=request.slug,
        revision=request.revision,
        source=request.source,
        sequence=request.sequence,
        built_by=request.built_by,
        status=Status.QUEUED,
        created_at=now,
    )

    def decide(app: App, row: AppRow, now: datetime) -> Decision:
        verdict = app.judge(wanted, slot_free=row.is_vacant(now), force=request.force, exact=exact)
        if verdict is Verdict.REPEATED:
            return _earlier_decision(services, app, wanted)
        if verdict is Verdict.OUTDATED:
            return Decision(verdict, sequence=app.sequence)
        if verdict is Verdict.JOINED:
            app.note_sequence(wanted)
            return Decision(verdict, app.newest)
        new_slug = wanted.slug if wanted.slug not in app.slugs else None
        if new_slug and not slugs.reserve(services, new_slug, row):
            return Decision(Verdict.SLUG_TAKEN)
        accepted = structs.replace(wanted)  # A copy, since this may have to be decided again.
        (app.start if verdict is Verdict.STARTED else app.enqueue)(accepted, now)
        return Decision(verdict, accepted)

    claim = store.claim(services, wanted, force=request.force)
    if claim.won:
        decision = Decision(Verdict.STARTED, claim.row.load().building)
    else:
        decision = store.change(services, claim.row, decide)
    deployment_id = decision.deployment and decision.deployment.id
    record(f"publish.{decision.verdict}", app=app, deployment_id=deployment_id)
    return decision


def _earlier_decision(services: Services, app: App, wanted: Deployment) -> Decision:
    earlier_id = app.earlier_id(wanted)
    earlier = store.find(services, app, earlier_id) if earlier_id else None
    assert earlier
    if earlier.id != wanted.id:
        return Decision(Verdict.REPEATED, earlier)
    # This request's own write, whose reply was lost: the winner stays the winner.
    return Decision(Verdict.STARTED if earlier.fence else Verdict.QUEUED, earlier)


def heartbeat(
    services: Services, app: str, deployment_id: str, beat: Heartbeat
) -> HeartbeatAnswer | None:
    """None if the deployment does not hold the slot."""
    now = services.clock.now()
    until = now + services.settings.config.claims.dead_after
    answer = renew(services.table, AppRow.named(app), deployment_id, beat, now, until)
    if answer is None:
        record("deployment.claim_lost", app=app, deployment_id=deployment_id)
    return answer


def finish(services: Services, app: str, deployment_id: str, report: Finish) -> Deployment | None:
    """None if the deployment does not hold the slot, and did not end this way either."""

    def decide(app: App, _row: AppRow, now: datetime) -> Deployment | None:
        app.finish(deployment_id, report, now)
        return store.find(services, app, deployment_id)

    deployment = store.change(services, store.read(services, app), decide)
    stands = deployment is not None and deployment.status is Status(report.status)
    outcome = report.status if stands else "claim_lost"
    record(f"deployment.{outcome}", app=app, deployment_id=deployment_id)
    return deployment if stands else None


def cancel(services: Services, app: str, deployment_id: str) -> Deployment | None:
    def decide(app: App, _row: AppRow, now: datetime) -> Deployment | None:
        app.cancel(deployment_id, now)
        return store.find(services, app, deployment_id)

    return store.change(services, store.read(services, app), decide)


def unpublish(services: Services, app: str) -> bool:
    """False if the app was never published."""
    event_id = new_id(services.clock.now())

    def decide(app: App, _row: AppRow, now: datetime) -> bool:
        if app.recent_ids:
            app.unpublish(event_id, now)
        return bool(app.recent_ids)

    return store.change(services, store.read(services, app), decide)


def watch(
    services: Services, app: str, deployment_id: str, since: int, seconds: float
) -> Deployment | None:
    """The deployment, as soon as its version passes `since` or it cannot change any more."""
    deployment = None
    for _ in services.clock.polls(min(seconds, services.longest_wait)):
        deployment = store.find(services, store.read(services, app).load(), deployment_id)
        if deployment is None or deployment.ended or deployment.version > since:
            break
    return deployment
