"""Publishing, following and building."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, Unpack

from msgspec import Struct

from dibs.client import holding
from dibs.client.api import Api, delete, fetch, items, path_to
from dibs.client.calls.following import poll
from dibs.client.calls.takeovers import await_beginning, should_take_over
from dibs.client.errors import Refused, Unreachable
from dibs.client.holding import Claimant, H
from dibs.client.polling import Poller
from dibs.client.steps import Call, Length, Stream, Timer
from dibs.model.codec import decode, narrowed
from dibs.model.fields import Page
from dibs.model.problems import Code
from dibs.model.publishes import AppView, Builder, Deployment, HeldDeployment, NewFreeze


class Options(TypedDict, total=False):
    timeout: Length | None
    requested_by: str | None
    reason: str | None


class Work(Options, total=False):
    """What to publish."""

    slug: str | None
    revision: str | None
    source: Mapping[str, Any] | None
    sequence: int | None
    force: bool
    queue: str | None


class Publish(Struct):
    """Pass it to `outcome` to learn whether the work shipped."""

    deployment: Deployment
    joined: bool
    """The work was already being published, and `deployment` is that other caller's."""
    stale: bool = False
    """That build began before this request, so changes since then are not in it."""


@dataclass
class Build(Generic[H]):
    deployment: Deployment
    hold: H | None
    """The claim, if this caller is the one to build. Otherwise, pass this to `outcome`."""
    stale: bool = False
    unrecorded: dict[str, object] | None = None
    """The finish, if Dibs could not be told of it."""


Listener = Callable[[Deployment], None] | None


def publish(
    api: Api, app: str, *, idempotency_key: str | None = None, **work: Unpack[Work]
) -> Call[Publish]:
    """Have the orchestrator build `app`, unless it is already building this work."""
    return _publish(api, app, (), dict(work), Deployment, idempotency_key)


def redeploy(api: Api, app: str, deployment_id: str, **options: Unpack[Options]) -> Call[Publish]:
    """Roll back: have the orchestrator build an earlier deployment's revision and source."""
    return _publish(api, app, (deployment_id, "redeploy"), dict(options), Deployment)


def build(
    api: Claimant[H],
    app: str,
    *,
    on_queued: Listener = None,
    on_joined: Listener = None,
    **work: Unpack[Work],
) -> Call[tuple[Build[H], H | None]]:
    """Claim `app` in order to build it here, waiting for the slot if other work holds it.

    If another caller waits with the same work, this waits too, to take over should that one go.

    with client.build("shop", revision=commit) as build:
        if build.hold:
            deploy(fence=build.deployment.fence)
    """
    return _build(api, app, (), dict(work), on_queued, on_joined)


def rebuild(
    api: Claimant[H],
    app: str,
    deployment_id: str,
    *,
    on_queued: Listener = None,
    on_joined: Listener = None,
    **options: Unpack[Options],
) -> Call[tuple[Build[H], H | None]]:
    """Roll back here: as `build`, with an earlier deployment's revision and source."""
    return _build(api, app, (deployment_id, "redeploy"), dict(options), on_queued, on_joined)


def deployment(
    api: Api, app: str, deployment_id: str, *, since: int = 0, wait: float = 0
) -> Call[Deployment]:
    query = {"since": since or None, "wait": wait or None}
    return fetch(api, Deployment, "GET", _path(app, deployment_id), query=query, slow=bool(wait))


def deployments(api: Api, app: str) -> Stream[Deployment]:
    return items(api, Page[Deployment], _path(app))


def app(api: Api, app: str) -> Call[AppView]:
    return fetch(api, AppView, "GET", path_to("apps", app))


def apps(api: Api) -> Stream[AppView]:
    return items(api, Page[AppView], path_to("apps"))


def cancel(
    api: Api, app: str, deployment_id: str, *, reason: str | None = None
) -> Call[Deployment]:
    return fetch(
        api, Deployment, "POST", _path(app, deployment_id, "cancel"), query={"reason": reason}
    )


def unpublish(api: Api, app: str, *, reason: str | None = None) -> Call[None]:
    return delete(api, path_to("apps", app), query={"reason": reason})


def freeze(api: Api, app: str, reason: str, duration: Length | None = None) -> Call[NewFreeze]:
    body = {"reason": reason, "duration": duration}
    return fetch(api, NewFreeze, "PUT", path_to("apps", app, "freeze"), body)


def unfreeze(api: Api, app: str, *, reason: str | None = None) -> Call[None]:
    return delete(api, path_to("apps", app, "freeze"), query={"reason": reason})


def _publish(
    api: Api,
    app: str,
    below: tuple[str, ...],
    body: Mapping[str, object],
    kind: type[Deployment],
    idempotency_key: str | None = None,
) -> Call[Publish]:
    try:
        path = _path(app, *below)
        mine = yield from fetch(api, kind, "POST", path, body, idempotency_key=idempotency_key)
    except Unreachable as outage:
        if kind is not HeldDeployment:
            raise
        advice = f"If the request got through, it holds {app} until `dead_after` passes"
        raise outage.with_advice(
            f"Nothing was built here. {advice}; publish again after that."
        ) from outage
    except Refused as refusal:
        if refusal.code != Code.PUBLISH_IN_PROGRESS or not refusal.problem.deployment_id:
            raise
        poller = Poller(api, Timer(), has_answered=True)
        theirs = yield from poll(poller, app, refusal.problem.deployment_id)
        return Publish(theirs, joined=True, stale=refusal.problem.stale)
    return Publish(mine, joined=False)


def _build(
    api: Claimant[H],
    app: str,
    below: tuple[str, ...],
    body: Mapping[str, object],
    on_queued: Listener,
    on_joined: Listener,
) -> Call[tuple[Build[H], H | None]]:
    body = {**body, "built_by": Builder.CALLER}
    while True:
        asked = Timer()
        mine = (yield from _publish(api, app, below, body, HeldDeployment)).deployment
        if isinstance(mine, HeldDeployment):
            break
        if on_joined:
            on_joined(mine)
        theirs = yield from await_beginning(api, mine)
        if not (yield from should_take_over(api, theirs)):
            return Build(theirs, None), None
    hold = api.hold_type(api, _path(app, mine.id), mine.token, mine.timing, asked)
    # Without the token, which has no place in what a caller prints.
    current = narrowed(mine, Deployment)
    if current.started_at is None:
        waiting = _await_slot(api, current, mine.token, hold, on_queued)
        current = yield from holding.await_turn(hold, waiting)
    if current.ended:
        return Build(current, None), None

    allowed = Timer(current.timeout)

    def watch(poller: Poller) -> Call[None]:
        try:
            holding.hear_of(hold, (yield from poll(poller, app, mine.id, mine.token)))
        except Refused:  # Its key was revoked, and a heartbeat hears what follows from that.
            yield from holding.confirm(hold)
            raise
        if not allowed.left:  # A poll changes nothing, so it takes a heartbeat to time out.
            yield from holding.confirm(hold)
        else:
            poller.ask_within(allowed.left)

    won = Build(current, hold)
    hold.fence, hold.watch = current.fence, watch
    hold.on_finished = lambda answer: setattr(won, "deployment", decode(answer, Deployment))
    hold.on_unreported = lambda result, error: setattr(
        won, "unrecorded", {"status": result, "error": error, "url": hold.url}
    )
    return won, hold


def _await_slot(
    api: Api, queued: Deployment, token: str, hold: holding.BaseHold, on_queued: Listener
) -> Call[Deployment]:
    """Superseded work waits too, since it gets its place back if its successor is withdrawn."""
    poller, told = Poller(api, Timer(), has_answered=True), None
    while not (queued.started_at or queued.ended):
        if on_queued and queued.status is not told:
            on_queued(queued)
        told, queued = queued.status, (yield from poll(poller, queued.app, queued.id, token))
    if not queued.ended:
        yield from holding.confirm(hold)
    return queued


def _path(app: str, *below: str) -> str:
    return path_to("apps", app, "deployments", *below)
