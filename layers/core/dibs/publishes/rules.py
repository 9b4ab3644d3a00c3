"""An app's build slot, as a state machine. Pure: it is told the time, and touches no store."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, json

from dibs.model.claims import Finish
from dibs.model.ids import nonce_of
from dibs.model.publishes import AppView, Builder, Deployment, Status
from dibs.model.times import TO_THE_SECOND

REMEMBERED = 16
"""How many deployments back a resent request or an Idempotency-Key is recognised."""


class Verdict(StrEnum):
    STARTED = "started"
    QUEUED = "queued"
    JOINED = "joined"
    REPEATED = "repeated"
    OUTDATED = "outdated"
    SLUG_TAKEN = "slug_taken"


class Unpublished(Struct):
    id: str
    slug: str | None
    at: datetime


class App(Struct, kw_only=True, omit_defaults=True):
    name: str
    slug: str | None = None
    live: Deployment | None = None
    building: Deployment | None = None
    queued: Deployment | None = None
    ended: list[Deployment] = []
    """The last to end, newest first. Older ones are in the history."""
    recent_ids: list[str] = []
    fence: int = 0
    sequence: int | None = None
    failing: bool = False
    unpublished: Unpublished | None = None
    """Set from an unpublish until the next build starts."""

    def view(self) -> AppView:
        last = self.ended[0] if self.ended else None
        return AppView(self.name, self.slug, self.live, self.building, self.queued, last)

    @property
    def exists(self) -> bool:
        return bool(self.building or (self.ended and not self.unpublished))

    @property
    def newest(self) -> Deployment | None:
        """The newest accepted work that is still going to ship."""
        return next((d for d in (self.queued, self.building) if d and not d.cancel_requested), None)

    @property
    def slugs(self) -> set[str]:
        """A rename holds the old slug and the new one until it ends."""
        building = None if self.unpublished else self.building
        held = (self.slug, building and building.slug, self.queued and self.queued.slug)
        return {slug for slug in held if isinstance(slug, str)}

    def find(self, deployment_id: str) -> Deployment | None:
        known = (self.building, self.queued, *self.ended, self.live)
        return next((each for each in known if each and each.id == deployment_id), None)

    def earlier_id(self, wanted: Deployment) -> str | None:
        """The id that this same request, or one with its Idempotency-Key, was given."""
        nonce = nonce_of(wanted.id)
        return next((each for each in self.recent_ids if nonce_of(each) == nonce), None)

    def judge(self, wanted: Deployment, *, slot_free: bool, force: bool, exact: bool) -> Verdict:
        """With `exact`, a revision or source that is left out means "none", not "whichever"."""
        if self.earlier_id(wanted):
            return Verdict.REPEATED
        if not force and wanted.sequence is not None and wanted.sequence < (self.sequence or 0):
            return Verdict.OUTDATED
        if slot_free:
            return Verdict.STARTED
        if self.newest and _same_work(wanted, self.newest, exact):
            return Verdict.JOINED
        return Verdict.QUEUED

    def note_sequence(self, wanted: Deployment) -> None:
        if wanted.sequence is not None:
            self.sequence = wanted.sequence

    def enqueue(self, wanted: Deployment, now: datetime) -> None:
        wanted.slug = wanted.slug or (self.newest.slug if self.newest else self.slug)
        if self.queued:
            self.queued.superseded_by = wanted.id
            self._end(self.queued, Status.SUPERSEDED, now)
        self.note_sequence(wanted)
        self.recent_ids = [wanted.id, *self.recent_ids[: REMEMBERED - 1]]
        self.queued = wanted
        wanted.version += 1

    def start(self, wanted: Deployment, now: datetime) -> None:
        """Take a slot that is free, or whose holder has been silent too long."""
        self.enqueue(wanted, now)
        if self.building:
            self.expire(now)
        else:
            self._promote(now)

    def expire(self, now: datetime) -> None:
        """End the build whose time has run out."""
        silent = self.building
        assert silent
        if silent.cancel_requested:
            self._vacate(Status.CANCELLED, now)
        elif silent.heartbeat_at is None:
            self.fail_to_start(silent.phase or "It was never sent the build", now)
        else:
            silent.error = (
                f"The builder was last heard from at {silent.heartbeat_at:{TO_THE_SECOND}}. "
                "Check its logs, then publish again."
            )
            self._vacate(Status.ABANDONED, now)

    def fail_to_start(self, cause: str, now: datetime) -> None:
        assert self.building
        self.building.phase = None
        self.building.error = (
            f"The build did not start. {cause}. "
            "Check the orchestrator and its entry in dibs.toml, then publish again."
        )
        self._vacate(Status.FAILED, now)

    def finish(self, deployment_id: str, report: Finish, now: datetime) -> None:
        """The holder may report any result; a queued deployment can only withdraw."""
        status = Status(report.status)
        deployment = self.find(deployment_id)
        if deployment is None or deployment.ended:
            return
        if deployment is self.queued and status is Status.SUCCEEDED:
            return
        deployment.url = report.url
        deployment.error = None if status is Status.SUCCEEDED else report.error
        if deployment is self.queued:
            self._end(deployment, status, now)
        else:
            deployment.phase = deployment.phase if deployment.heartbeat_at else None
            deployment.heartbeat_at = now
            self._vacate(status, now)

    def cancel(self, deployment_id: str, now: datetime) -> None:
        if self.queued and self.queued.id == deployment_id:
            self._end(self.queued, Status.CANCELLED, now)
        elif (running := self.building) and running.id == deployment_id:
            running.version += not running.cancel_requested
            running.cancel_requested = True

    def unpublish(self, event_id: str, now: datetime) -> None:
        for deployment in (self.queued, self.building):
            if deployment:
                self.cancel(deployment.id, now)
        self.unpublished = self.unpublished or Unpublished(event_id, self.slug, now)
        self.live = self.slug = None
        self.failing = False

    def _promote(self, now: datetime) -> None:
        self.building, self.queued = self.queued, None
        if started := self.building:
            self.fence += 1
            self.unpublished = None
            if self.live is None:
                self.slug = started.slug
            started.status, started.fence, started.started_at = Status.BUILDING, self.fence, now
            started.heartbeat_at = now if started.built_by is Builder.CALLER else None
            started.version += 1

    def _vacate(self, status: Status, now: datetime) -> None:
        """End the running build, and give its slot to the queued one."""
        finished = self.building
        assert finished
        self._end(finished, status, now)
        if self.unpublished:
            if status is Status.SUCCEEDED:
                # It shipped after the unpublish, so the orchestrator must be told again.
                self.unpublished = Unpublished(finished.id, finished.slug, now)
        elif status is Status.SUCCEEDED:
            self.live, self.slug, self.failing = finished, finished.slug, False
        elif status is not Status.CANCELLED:
            self.failing = True
        self._promote(now)

    def _end(self, deployment: Deployment, status: Status, now: datetime) -> None:
        deployment.status, deployment.finished_at = status, now
        deployment.version += 1
        self.ended = [deployment, *self.ended]
        if deployment is self.queued:
            self.queued = None


def _same_work(wanted: Deployment, accepted: Deployment, exact: bool) -> bool:
    def same(asked: object, given: object) -> bool:
        # As JSON, where `true` and `1` differ.
        left_out = asked is None and not exact
        return left_out or json.encode(asked, order="sorted") == json.encode(given, order="sorted")

    return (
        wanted.slug in (None, accepted.slug)
        and same(wanted.revision, accepted.revision)
        and same(wanted.source, accepted.source)
    )
