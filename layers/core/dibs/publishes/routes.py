"""The Publishes section of the API."""

import heapq
from collections.abc import Iterable
from itertools import groupby

from msgspec import structs

from dibs.http.routing import IDEMPOTENT, Access, Reply, Request, paged, route
from dibs.keys.grants import issue_token
from dibs.model.claims import Finish, Heartbeat, HeartbeatAnswer
from dibs.model.fields import Page, PageQuery
from dibs.model.keys import Scope
from dibs.model.problems import Code, Problem, Rejected, problem
from dibs.model.publishes import (
    AppView,
    Builder,
    Deployment,
    HeldDeployment,
    PublishRequest,
    RedeployRequest,
    WatchQuery,
)
from dibs.publishes import slot, store
from dibs.publishes.rules import Verdict
from dibs.services import Services

_APP = "/v1/apps/{app}"
_DEPLOYMENT = _APP + "/deployments/{id}"
_WRITERS = [Scope.PUBLISH, Scope.BUILD]
_READERS = [Scope.READ, *_WRITERS]
_STATUS_OF = {Verdict.STARTED: 201, Verdict.QUEUED: 202, Verdict.REPEATED: 200}
_PUBLISHING = {
    "answers": dict.fromkeys(_STATUS_OF.values(), (Deployment, HeldDeployment)),
    "refusals": [Code.PUBLISH_IN_PROGRESS, Code.OUTDATED, Code.SLUG_TAKEN, Code.NO_ORCHESTRATOR],
    "headers": IDEMPOTENT,
}


@route(f"POST {_APP}/deployments", _WRITERS, body=PublishRequest, **_PUBLISHING)
def publish(services: Services, request: Request) -> Reply | Problem:
    """Start a build, queue one, or name the running build that already does this work."""
    return _publish(services, request, request.body(PublishRequest))


@route(f"POST {_DEPLOYMENT}/redeploy", _WRITERS, body=RedeployRequest, **_PUBLISHING)
def redeploy(services: Services, request: Request) -> Reply | Problem:
    """Roll back: publish this deployment's revision and source again."""
    built_by = request.body(RedeployRequest).built_by
    old = _found(slot.watch(services, request.path["app"], request.path["id"], 0, 0))
    again = PublishRequest(revision=old.revision, source=old.source, force=True, built_by=built_by)
    return _publish(services, request, again, exact=True)


def _publish(
    services: Services, request: Request, wanted: PublishRequest, *, exact: bool = False
) -> Reply | Problem:
    _check_builder(services, request, wanted.built_by)
    app = request.path["app"]
    decision = slot.publish(services, app, wanted, request.idempotency_key, exact=exact)
    deployment = decision.deployment
    if decision.verdict is Verdict.OUTDATED:
        return problem(
            Code.OUTDATED,
            f"Sequence {decision.sequence} of {app} was already accepted, so {wanted.sequence} "
            "would ship older work. To ship it anyway, publish with `force`.",
        )
    if deployment is None:
        detail = f"Another app has the slug `{wanted.slug}`. Choose another name."
        return problem(Code.SLUG_TAKEN, detail, field="slug")
    if decision.verdict is Verdict.JOINED:
        detail = f"{app} is already being published. Change nothing, and follow that deployment."
        return problem(Code.PUBLISH_IN_PROGRESS, detail, deployment_id=deployment.id)
    path = _DEPLOYMENT.format(app=app, id=deployment.id)
    if wanted.built_by is deployment.built_by is Builder.CALLER:
        deployment = HeldDeployment(
            **structs.asdict(deployment),
            token=issue_token(services.settings.keyring, path, services.clock.now()),
            timing=services.settings.config.claims.timing,
        )
    return Reply(_STATUS_OF[decision.verdict], deployment, {"location": path})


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


_HOLDING = {"refusals": [Code.CLAIM_LOST]}
_CLAIM_LOST = problem(
    Code.CLAIM_LOST,
    "This deployment does not hold the app's slot: it has ended, was replaced, or is still "
    "queued. Do not build or release it; read the deployment to see which.",
)


@route(
    f"POST {_DEPLOYMENT}/heartbeat",
    Access.HOLDER,
    body=Heartbeat,
    answers={200: HeartbeatAnswer},
    **_HOLDING,
)
def heartbeat(services: Services, request: Request) -> Reply | Problem:
    """Keep the claim, report progress, and learn whether to stop."""
    beat = request.body(Heartbeat)
    answer = slot.heartbeat(services, request.path["app"], request.path["id"], beat)
    return Reply(200, answer) if answer else _CLAIM_LOST


@route(
    f"POST {_DEPLOYMENT}/finish", Access.HOLDER, body=Finish, answers={200: Deployment}, **_HOLDING
)
def finish(services: Services, request: Request) -> Reply | Problem:
    """End the build and free the slot. Only `succeeded` moves `live`."""
    report = request.body(Finish)
    deployment = slot.finish(services, request.path["app"], request.path["id"], report)
    return Reply(200, deployment) if deployment else _CLAIM_LOST


@route(f"POST {_DEPLOYMENT}/cancel", _WRITERS, answers={202: Deployment})
def cancel(services: Services, request: Request) -> Reply:
    """Ask a build to stop. The slot frees when its holder finishes or its time runs out."""
    return Reply(202, _found(slot.cancel(services, request.path["app"], request.path["id"])))


@route(f"DELETE {_APP}", [Scope.ADMIN], answers={204: None})
def unpublish(services: Services, request: Request) -> Reply:
    """Take the app down, cancel its builds and free its slug. Its history stays."""
    if not slot.unpublish(services, request.path["app"]):
        raise _no_app(request)
    return Reply(204)


@route(f"GET {_DEPLOYMENT}", _READERS, query=WatchQuery, answers={200: Deployment})
def get_deployment(services: Services, request: Request) -> Reply:
    """Read a deployment, or wait until its `version` passes `since`."""
    query, path = request.query(WatchQuery), request.path
    deployment = slot.watch(services, path["app"], path["id"], query.since, query.wait)
    return Reply(200, _found(deployment))


@route(f"GET {_APP}", _READERS, answers={200: AppView})
def get_app(services: Services, request: Request) -> Reply:
    """Read what is live, building and queued."""
    app = store.read(services, request.path["app"]).load()
    if not app.exists:
        raise _no_app(request)
    return Reply(200, app.view())


@route(f"GET {_APP}/deployments", _READERS, query=PageQuery, answers={200: Page[Deployment]})
def list_deployments(services: Services, request: Request) -> Reply:
    """List an app's deployments, newest first."""
    query = request.query(PageQuery)
    app = store.read(services, request.path["app"]).load()
    if not app.recent_ids:
        raise _no_app(request)
    page = store.history(services, app).page([app.building, app.queued, *app.ended], query)
    return paged(page.items, page.next, lambda deployment: deployment.id)


@route("GET /v1/apps", _READERS, query=PageQuery, answers={200: Page[AppView]}, filters_apps=True)
def list_apps(services: Services, request: Request) -> Reply:
    """List the apps that the key covers, by name."""
    query = request.query(PageQuery)

    def names(pattern: str) -> Iterable[str]:
        if pattern.endswith("*"):
            return services.table.names(store.AppRow, pattern[:-1], query.after, query.limit + 2)
        return [pattern] if pattern > (query.after or "") else []

    covered = heapq.merge(*map(names, request.grant.apps or ["*"]))
    page = services.table.page_of(store.AppRow, (name for name, _ in groupby(covered)), query.limit)
    return paged([row.load().view() for row in page.items], page.next, lambda view: view.app)


def _found(deployment: Deployment | None) -> Deployment:
    if deployment is None:
        raise Rejected(Code.NOT_FOUND, "This app has no deployment with that id. Check both.")
    return deployment


def _no_app(request: Request) -> Rejected:
    detail = f"No app named {request.path['app']} is published. Check the name and its letter case."
    return Rejected(Code.NOT_FOUND, detail)


WRITES = (publish, redeploy, cancel, unpublish)
HOLDS = (heartbeat, finish)
WAITS = (get_deployment,)
READS = (get_app, list_apps, list_deployments)
ROUTES = (*WRITES, *HOLDS, *WAITS, *READS)
