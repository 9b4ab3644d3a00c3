"""What follows from a change to an app. Pure."""

from collections.abc import Iterator
from datetime import datetime

from dibs.claims import format2
from dibs.features.publishes.rules import App
from dibs.model.codec import narrowed
from dibs.model.effects import Effect, OwnAlert
from dibs.model.publishes import Builder, Deployment, Status


class ToOrchestrator(Effect, kw_only=True):
    app: str

    @property
    def group(self) -> str:
        return f"orchestrator {self.app}"


class StartBuild(ToOrchestrator, kw_only=True, tag="StartBuild"):
    deployment_id: str

    def describe(self) -> str:
        return f"start a build of {self.app}"


class StopBuild(ToOrchestrator, kw_only=True, tag="StopBuild"):
    deployment: Deployment
    format: int = 2

    @classmethod
    def upgrade(cls, message: format2.Json) -> format2.Json:
        return format2.upgrade_message(message)

    def describe(self) -> str:
        return f"stop a build of {self.app}"


class TakeDown(ToOrchestrator, kw_only=True, tag="TakeDown"):
    slug: str | None
    at: datetime
    is_retry: bool = False

    @property
    def group(self) -> str:
        """A first try keeps its place among the app's starts. Retries must not hold those up."""
        return f"take-down {self.app}" if self.is_retry else super().group

    def describe(self) -> str:
        return f"tell the orchestrator that {self.app} was unpublished"


def start_of(deployment: Deployment) -> StartBuild:
    return StartBuild(id=f"start-{deployment.id}", app=deployment.app, deployment_id=deployment.id)


def effects_between(old: App, new: App) -> Iterator[Effect]:
    """In order: the last build is stopped before the next is started."""
    was = old.building
    now = new.find(was.id) if was else None
    if was and now and was.built_by is Builder.ORCHESTRATOR and _must_stop(was, now):
        yield StopBuild(id=f"stop-{was.id}", app=new.name, deployment=narrowed(now, Deployment))

    if (gone := new.unpublished) and gone != old.unpublished:
        yield TakeDown(id=f"unpublished-{gone.id}", app=new.name, slug=gone.slug, at=gone.at)

    started = new.building
    if started and started is not now and started.built_by is Builder.ORCHESTRATOR:
        yield start_of(started)

    alert_key = f"dibs/deployment/{new.name}"
    # Not only `was`: a build can get the slot and end in one write, as a freeze runs out.
    builds = [e for e in new.ended_since(old) if e.fence and e.status is not Status.CANCELLED]
    last = builds[-1] if builds else None
    if last and last.finished_at and new.failing and last.status in _ENDINGS:
        yield OwnAlert(
            id=f"failed-{last.id}",
            key=alert_key,
            at=last.finished_at,
            title=f"A deployment of {new.name} {_ENDINGS[last.status]}",
            body="\n".join(filter(None, [last.error, last.logs_url, f"Deployment {last.id}"])),
        )
    elif old.failing and not new.failing:
        at = gone.at if gone else last and last.finished_at
        assert isinstance(at, datetime)
        yield OwnAlert(id=f"recovered-{new.name}-{at.timestamp()}", key=alert_key, at=at)

    if new.blocking_since != old.blocking_since:
        yield _blocking_alert(old, new)


def _blocking_alert(old: App, new: App) -> OwnAlert:
    key = f"dibs/deployment/{new.name}/blocking"
    if new.building and new.blocking_since:
        return OwnAlert(
            id=f"blocking-{new.building.id}",
            key=key,
            at=new.blocking_since,
            title=f"A build of {new.name} has kept other work waiting for an hour",
            body=f"It still heartbeats. To end it: dibs cancel {new.name} {new.building.id}",
        )
    ended = new.find(old.holders[0].id)
    assert ended and ended.finished_at
    return OwnAlert(id=f"unblocked-{ended.id}", key=key, at=ended.finished_at)


_ENDINGS = {Status.FAILED: "failed", Status.ABANDONED: "was abandoned"}


def _must_stop(was: Deployment, now: Deployment) -> bool:
    # A start whose reply was lost may be running, although Dibs never heard from it.
    never_confirmed = now.status is Status.FAILED and now.heartbeat_at is None
    newly_cancelled = now.cancel_requested and not was.cancel_requested
    return newly_cancelled or never_confirmed or now.status is Status.ABANDONED
