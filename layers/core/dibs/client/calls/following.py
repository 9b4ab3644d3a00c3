"""Following a deployment, and saying whether the caller's own work is what shipped."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from dibs.client.api import Api, path_to
from dibs.client.holding import stop_detail
from dibs.client.polling import Poller
from dibs.client.steps import Call, Emit, Length, Stream, Timer
from dibs.model.publishes import Deployment, Status


class Requested(Protocol):
    """What `publish`, `redeploy`, `build` and `rebuild` give."""

    deployment: Deployment
    stale: bool


class Outcome(Struct):
    shipped: bool
    """The caller's own work shipped, or work with a higher `sequence` did."""
    deployment: Deployment
    detail: str | None = None
    """If it has ended and is not known to have shipped: what happened."""


class _Follower(Struct):
    poller: Poller
    app: str
    deployment_id: str
    last: Deployment | None = None

    def next_change(self) -> Call[Deployment | None]:
        last = self.last
        while last is None or last.shipped_by or self.poller.may_ask_again:
            wanted = (last.shipped_by or last.id) if last else self.deployment_id
            self.last = yield from poll(self.poller, self.app, wanted)
            if last is None or (self.last.id, self.last.version) != (last.id, last.version):
                return self.last
        return None

    def last_change(self, on_change: Callable[[Deployment], None] | None) -> Call[Deployment]:
        while change := (yield from self.next_change()):
            if on_change:
                on_change(change)
        assert self.last
        return self.last


def follow(
    api: Api, app: str, deployment_id: str, *, timeout: Length | None = None
) -> Stream[Deployment]:
    """Yield each change until the work ends, and then any other that shipped it."""
    follower = _Follower(Poller(api, Timer(timeout)), app, deployment_id)
    while change := (yield from follower.next_change()):
        yield Emit(change)


def wait(
    api: Api,
    app: str,
    deployment_id: str,
    *,
    timeout: Length | None = None,
    on_change: Callable[[Deployment], None] | None = None,
) -> Call[Deployment]:
    """The last that `follow` would yield: as it ended or, after `timeout`, as it stands."""
    return _Follower(Poller(api, Timer(timeout)), app, deployment_id).last_change(on_change)


def outcome(
    api: Api,
    requested: Requested,
    *,
    timeout: Length | None = None,
    on_change: Callable[[Deployment], None] | None = None,
) -> Call[Outcome]:
    """Wait for a publish to end, and say whether the work that it asked for is what shipped."""
    last = requested.deployment
    if not last.ended or last.shipped_by:
        poller = Poller(api, Timer(timeout), has_answered=True)
        last = yield from _Follower(poller, last.app, last.id).last_change(on_change)
    if last.status is not Status.SUCCEEDED:
        said = " ".join(filter(None, [stop_detail(last.stopped_by), last.error]))
        return Outcome(False, last, said or f"It was {last.status}." if last.ended else None)
    if requested.stale:
        return Outcome(False, last, stale_detail(last))
    return Outcome(True, last)


def stale_detail(shipped: Deployment) -> str:
    return f"Changes since that build began are not in it: {shipped.label} shipped. Publish again."


def poll(
    poller: Poller, app: str, deployment_id: str, token: str | None = None
) -> Call[Deployment]:
    path = path_to("apps", app, "deployments", deployment_id)
    return poller.ask(Deployment, "GET", path, token=token)
