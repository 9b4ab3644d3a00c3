"""The Publishes section of the API."""

from datetime import datetime
from typing import Any

from msgspec import structs

from dibs.claims import engine, history, listing, replies
from dibs.claims.engine import Rule
from dibs.claims.replies import FOR_HOLDERS, STATUS_OF
from dibs.claims.tokens import with_token
from dibs.features.publishes import actions
from dibs.features.publishes.rows import AppRow
from dibs.features.publishes.rules import App
from dibs.model.claims import Heartbeat, HeartbeatAnswer
from dibs.model.events import Actor
from dibs.model.fields import Page, PageQuery, ReasonQuery
from dibs.model.ids import new_id
from dibs.model.keys import Scope
from dibs.model.limits import Limit
from dibs.model.listing import Listing, ListQuery
from dibs.model.problems import Code, Problem, Rejected, problem
from dibs.model.publishes import (
    AppView,
    Builder,
    BuildFinish,
    Deployment,
    Freeze,
    FreezeRequest,
    HeldDeployment,
    NewFreeze,
    PublishRequest,
    RedeployRequest,
    WatchQuery,
)
from dibs.model.times import TO_THE_SECOND
from dibs.runtime.http.routing import IDEMPOTENT, Reply, Request, Router
from dibs.runtime.keys.names import named, with_actor
from dibs.runtime.services import Services
from dibs.runtime.waiting import SAFETY_POLL, pause_after, poll_after, watch_header

router = Router()

_APP = "/v1/apps/{app}"
_DEPLOYMENT = _APP + "/deployments/{id}"
_WRITERS = [Scope.PUBLISH, Scope.BUILD]
_READERS = [Scope.READ, *_WRITERS]
_PUBLISHING: dict[str, Any] = {
    "answers": dict.fromkeys(STATUS_OF.values(), (Deployment, HeldDeployment)),
    "refusals": [
        Code.PUBLISH_IN_PROGRESS,
        Code.OUTDATED,
        Code.SLUG_TAKEN,
        Code.FROZEN,
        Code.LIMIT_REACHED,
        Code.NO_ORCHESTRATOR,
        Code.NEEDS_COMMAND,
    ],
    "headers": IDEMPOTENT,
}


@router.route(f"POST {_APP}/deployments", _WRITERS, **_PUBLISHING)
def publish(services: Services, request: Request, body: PublishRequest) -> Reply | Problem:
    """Start a build, queue one, or name the running build that already does this work."""
    return _publish(services, request, body)


@router.route(f"POST {_DEPLOYMENT}/redeploy", _WRITERS, **_PUBLISHING)
def redeploy(services: Services, request: Request, body: RedeployRequest) -> Reply | Problem:
    """Roll back: publish this deployment's revision and source again."""
    row = _row(request)
    old = replies.shown(services, row, actions.watch(services, row.name, request.path["id"]))
    if old.built_by is Builder.CALLER and body.built_by is not Builder.CALLER:
        return problem(
            Code.NEEDS_COMMAND,
            "A command built that deployment, and the orchestrator cannot repeat it. Run "
            f'`dibs redeploy {row.name} {old.id} -- COMMAND`, or send `built_by: "caller"`.',
        )
    again = PublishRequest(revision=old.revision, source=old.source, **structs.asdict(body))
    return _publish(services, request, again, rollback_to=old.id)


def _publish(
    services: Services, request: Request, wanted: PublishRequest, rollback_to: str | None = None
) -> Reply | Problem:
    _check_builder(services, request, wanted.built_by)
    row = _row(request)
    answer = actions.publish(
        services,
        row.name,
        wanted,
        request.idempotency_key,
        fingerprint=request.fingerprint(
            structs.replace(wanted, requested_by=None), without=["reason"]
        ),
        by=request.grant,
        rollback_to=rollback_to,
    )
    if isinstance(answer, Problem):
        return answer
    deployment = replies.shown(services, row, answer.attempt)
    headers = {"location": row.path_of(deployment.id)}
    if wanted.built_by is deployment.built_by is Builder.CALLER:
        deployment = with_token(services, row, deployment, HeldDeployment)
        headers |= watch_header(services, row.pk, deployment.id)
    return Reply(STATUS_OF[answer.outcome], deployment, headers)


def _check_builder(services: Services, request: Request, builder: Builder) -> None:
    scope = Scope.BUILD if builder is Builder.CALLER else Scope.PUBLISH
    if not request.grant.has(scope):
        detail = f'`built_by: "{builder}"` needs a key with the scope `{scope}`.'
        raise Rejected(Code.FORBIDDEN, detail)
    if builder is Builder.ORCHESTRATOR and not services.settings.config.orchestrator:
        raise Rejected(
            Code.NO_ORCHESTRATOR,
            "Nothing is set up to build. Add [orchestrator] to dibs.toml and push it, "
            "or build here with `dibs publish APP -- COMMAND`.",
        )


@router.route(f"POST {_DEPLOYMENT}/heartbeat", answers={200: HeartbeatAnswer}, **FOR_HOLDERS)
def heartbeat(services: Services, request: Request, body: Heartbeat) -> Reply | Problem:
    """Keep the claim, report progress, and learn whether to stop."""
    return replies.heartbeat(services, _row(request), request, body)


@router.route(f"POST {_DEPLOYMENT}/finish", answers={200: Deployment}, **FOR_HOLDERS)
def finish(services: Services, request: Request, body: BuildFinish) -> Reply | Problem:
    """End the build and free the slot. Only `succeeded` moves `live`."""
    return replies.finish(services, _row(request), request, body)


@router.route(f"POST {_DEPLOYMENT}/cancel", _WRITERS, answers={202: Deployment})
def cancel(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """Ask a build to stop. The slot frees when its holder finishes or its time runs out."""
    row, wanted = _row(request), request.path["id"]
    actor = named(services.table, request.actor(query.reason))

    def rule(app: App, now: datetime) -> str | None:
        app.cancel(wanted, now, actor.name)
        return found.label if (found := app.find(wanted)) else None

    app = engine.act(services, row, actor, "deployment.cancel", rule, wanted)
    return Reply(202, replies.shown(services, row, history.find(services.table, row, app, wanted)))


@router.route(f"DELETE {_APP}", [Scope.OPERATE], answers={204: None})
def unpublish(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """Take the app down, cancel its builds and free its slug. Its history stays."""
    take_down_id = new_id(services.clock.now())
    actor = named(services.table, request.actor(query.reason))

    def rule(app: App, now: datetime) -> None:
        app.unpublish(take_down_id, now, actor.name)

    _act(services, request, actor, "app.unpublish", rule)
    return Reply(204)


@router.route(f"PUT {_APP}/freeze", [Scope.OPERATE], answers={200: NewFreeze})
def freeze(services: Services, request: Request, body: FreezeRequest) -> Reply:
    """Refuse publishes, and keep queued work waiting. The running build and rollbacks go on."""
    until = services.clock.now() + body.duration if body.duration else None
    actor = named(services.table, request.actor(body.reason))
    frozen = Freeze(body.reason, until, actor.key_id, actor.name)
    replaced: Freeze | None = None

    def rule(app: App, _now: datetime) -> str | None:
        nonlocal replaced
        if app.freeze != frozen:  # Or this is a resend.
            replaced, app.freeze = app.freeze, frozen
        notes = [
            f"until {until:{TO_THE_SECOND}}" if until else None,
            f"replaced {replaced.describe()}" if replaced else None,
        ]
        return "; ".join(filter(None, notes)) or None

    _act(services, request, actor, "app.freeze", rule)
    replaced = replaced and with_actor(services.table, replaced)
    return Reply(200, NewFreeze(**structs.asdict(frozen), replaced=replaced))


@router.route(f"DELETE {_APP}/freeze", [Scope.OPERATE], answers={204: None})
def unfreeze(services: Services, request: Request, query: ReasonQuery) -> Reply:
    """End a freeze, and start the work that was waiting."""
    _act(services, request, request.actor(query.reason), "app.unfreeze", App.unfreeze)
    return Reply(204)


def _act(
    services: Services, request: Request, actor: Actor, action: str, rule: Rule[App, str | None]
) -> None:
    def if_known(app: App, now: datetime) -> str | None:
        return rule(app, now) if app.fence else None

    if not engine.act(services, _row(request), actor, action, if_known).fence:
        raise replies.unknown(_row(request))


@router.route(f"GET {_DEPLOYMENT}", _READERS, answers={200: Deployment}, admits_holder=True)
def get_deployment(services: Services, request: Request, query: WatchQuery) -> Reply:
    """Read a deployment, or wait until its `version` passes `since`."""
    row = _row(request)
    build = actions.watch(services, row.name, request.path["id"], query.since, query.wait)
    deployment = replies.shown(services, row, build)
    if deployment.ended:
        return Reply(200, deployment)
    # A queued builder must learn of its turn in time to heartbeat, even if its hint is lost.
    timing = services.settings.config.claims.timing
    if query.watching:
        pause = min(SAFETY_POLL, timing.dead_after / 3)
    else:
        pause = min(pause_after(query.waited), timing.heartbeat)
    return Reply(200, deployment, poll_after(pause) | watch_header(services, row.pk, deployment.id))


@router.route(f"GET {_APP}", _READERS, answers={200: AppView})
def get_app(services: Services, request: Request) -> Reply:
    """Read what is live, building and queued."""
    row = services.table.read(_row(request))
    if not row.load().is_listed:
        detail = f"No app named {row.name} is published. Check the name and its letter case."
        raise Rejected(Code.NOT_FOUND, detail)
    return Reply(200, row.view(services.table, services.clock.now()))


@router.route(f"GET {_APP}/queue", _READERS, answers={200: Page[Deployment]})
def list_queue(services: Services, request: Request) -> Reply:
    """List all of an app's queued deployments in one page, the next to start first."""
    row = services.table.read(_row(request))
    if not row.stored:
        raise replies.unknown(row)
    return Reply(200, Page(row.present(services.table, row.load().waiting)))


@router.route(f"GET {_APP}/deployments", _READERS, answers={200: Page[Deployment]})
def list_deployments(services: Services, request: Request, query: PageQuery) -> Reply:
    """List an app's deployments, newest first."""
    return replies.attempts(services, _row(request), query)


@router.route("GET /v1/apps", _READERS, answers={200: Listing[AppView]}, checks_limits=[Limit.APPS])
def list_apps(services: Services, request: Request, query: ListQuery) -> Reply:
    """List the apps that the key covers. One needs attention if it is failing or frozen."""
    table = services.table

    def views_of(names: list[str]) -> dict[str, AppView]:
        rows = table.read_many([*map(AppRow.named, names)])
        return {row.name: row.view(table, services.clock.now()) for row in rows if row.listed}

    return listing.page(table, AppRow, query, views_of, request.grant)


def _row(request: Request) -> AppRow:
    return AppRow.named(request.path["app"])
