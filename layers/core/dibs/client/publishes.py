"""Publishing, following and building."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypedDict, Unpack

from msgspec import Struct

from dibs.client.errors import DibsError, Refused
from dibs.client.hold import Hold
from dibs.client.transport import LONG_POLL, Length, Transport, fresh_key, path_to, until
from dibs.model.claims import Result
from dibs.model.codec import decode, narrowed
from dibs.model.fields import Page
from dibs.model.problems import Code
from dibs.model.publishes import AppView, Builder, Deployment, HeldDeployment, Status


class Work(TypedDict, total=False):
    """What to publish."""

    slug: str | None
    revision: str | None
    source: Mapping[str, Any] | None
    sequence: int | None
    force: bool


class Publish(Struct):
    deployment: Deployment
    joined: bool
    """The work was already being published, and `deployment` is that other caller's."""


class Build(Struct):
    deployment: Deployment
    hold: Hold | None
    """The claim, if this caller is the one to build. Otherwise, follow `deployment`."""


class Publishes(Transport):
    def publish(
        self, app: str, *, idempotency_key: str | None = None, **work: Unpack[Work]
    ) -> Publish:
        """Have the orchestrator build `app`, unless it is already building this work."""
        return self._publish(app, (), dict(work), idempotency_key, Deployment)

    def redeploy(self, app: str, deployment_id: str) -> Publish:
        """Roll back to an earlier deployment's revision and source."""
        return self._publish(app, (deployment_id, "redeploy"), {}, None, Deployment)

    @contextmanager
    def build(
        self,
        app: str,
        *,
        on_queued: Callable[[Deployment], None] | None = None,
        **work: Unpack[Work],
    ) -> Iterator[Build]:
        """Claim `app` in order to build it here, waiting for the slot if other work holds it.

        with client.build("shop", revision=commit) as build:
            if build.hold:
                deploy(fence=build.deployment.fence)
        """
        asked_at = time.monotonic()
        body = {**work, "built_by": Builder.CALLER}
        mine = self._publish(app, (), body, None, HeldDeployment).deployment
        if not isinstance(mine, HeldDeployment):
            yield Build(mine, None)
            return
        hold = Hold(self, _path(app, mine.id), mine.token, mine.timing, asked_at)
        # Without the token, which has no place in what a caller prints.
        current = narrowed(mine, Deployment)
        if current.status is Status.QUEUED:
            current = self._wait_for_turn(current, hold, on_queued)
        if current.status is not Status.BUILDING:
            yield Build(current, None)
            return
        build = Build(current, hold)
        with hold:
            yield build
        if hold.answer:
            build.deployment = decode(hold.answer, Deployment)

    def follow(
        self, app: str, deployment_id: str, *, timeout: Length | None = None
    ) -> Iterator[Deployment]:
        """Yield each change until the work ends, moving on to whatever supersedes it."""
        left, seen = until(timeout), 0
        while True:
            wait = min(left(), LONG_POLL)
            deployment = self.deployment(app, deployment_id, since=seen, wait=wait)
            if deployment.version > seen:
                yield deployment
            if deployment.superseded_by:
                deployment_id, seen = deployment.superseded_by, 0
            elif deployment.ended or not left():
                return
            else:
                seen = deployment.version

    def wait(self, app: str, deployment_id: str, *, timeout: Length | None = None) -> Deployment:
        """The deployment as it ended or, if `timeout` came first, as it stands."""
        *_, last = self.follow(app, deployment_id, timeout=timeout)
        return last

    def deployment(
        self, app: str, deployment_id: str, *, since: int = 0, wait: float = 0
    ) -> Deployment:
        return self._get(_path(app, deployment_id), Deployment, since=since, wait=wait or None)

    def deployments(self, app: str) -> Iterator[Deployment]:
        return self._list(_path(app), Page[Deployment])

    def app(self, app: str) -> AppView:
        return self._get(path_to("apps", app), AppView)

    def apps(self) -> Iterator[AppView]:
        return self._list(path_to("apps"), Page[AppView])

    def cancel(self, app: str, deployment_id: str) -> Deployment:
        return decode(self.request("POST", _path(app, deployment_id, "cancel"))[1], Deployment)

    def unpublish(self, app: str) -> None:
        self.request("DELETE", path_to("apps", app))

    def _publish(
        self,
        app: str,
        below: tuple[str, ...],
        body: Mapping[str, object],
        idempotency_key: str | None,
        kind: type[Deployment],
    ) -> Publish:
        key = idempotency_key or fresh_key()
        try:
            _, answer = self.request("POST", _path(app, *below), body, idempotency_key=key)
        except Refused as refusal:
            if refusal.code != Code.PUBLISH_IN_PROGRESS or not refusal.problem.deployment_id:
                raise
            return Publish(self.deployment(app, refusal.problem.deployment_id), joined=True)
        return Publish(decode(answer, kind), joined=False)

    def _wait_for_turn(
        self, queued: Deployment, hold: Hold, on_queued: Callable[[Deployment], None] | None
    ) -> Deployment:
        try:
            if on_queued:
                on_queued(queued)
            while queued.status is Status.QUEUED:
                queued = self.deployment(
                    queued.app, queued.id, since=queued.version, wait=LONG_POLL
                )
            if queued.status is Status.BUILDING:
                hold.confirm()
        except BaseException:
            with suppress(DibsError):  # Or the slot would be given to a caller that has left.
                hold.finish(Result.CANCELLED, "The caller left the queue.")
            raise
        return queued


def _path(app: str, *below: str) -> str:
    return path_to("apps", app, "deployments", *below)
