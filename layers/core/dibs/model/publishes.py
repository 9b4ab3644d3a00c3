"""Publish requests, deployments and apps."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from dibs.model.claims import Attempt, Finish, Timing
from dibs.model.codec import Invalid, encode
from dibs.model.durations import Duration
from dibs.model.fields import Choice, Input, Waited, WaitSeconds, Watching, Why, clip, line, shaped
from dibs.model.times import TO_THE_SECOND

LARGEST_SOURCE = 4_096
DEEPEST_SOURCE = 16

Slug = Annotated[
    str,
    shaped(
        r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?",
        "a DNS label: 1 to 63 letters, digits or inner hyphens",
    ),
]


class Builder(Choice):
    ORCHESTRATOR = "orchestrator"
    CALLER = "caller"


class Status(Choice):
    QUEUED = "queued"
    BUILDING = "building"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"
    ABANDONED = "abandoned"


class Queue(Choice):
    LATEST = "latest"
    """Newer work supersedes it while it waits."""
    ALL = "all"
    """It waits its turn, and ships."""


class Doubt(Choice):
    """Why a deployment may have shipped, although it did not succeed."""

    EXITED_0_WHEN_STOPPED = "exited_0_when_stopped"
    WENT_SILENT = "went_silent"

    @property
    def explanation(self) -> str:
        if self is Doubt.WENT_SILENT:
            return "It is unknown whether it shipped. Check its logs, then publish again."
        return (
            "The command exited 0 after being stopped, and may have shipped. "
            "Publishing again settles it."
        )


class BuildFinish(Finish, kw_only=True):
    doubt: Doubt | None = None


class RedeployRequest(Input, kw_only=True):
    built_by: Builder = Builder.ORCHESTRATOR
    timeout: Duration | None = None
    requested_by: Annotated[str, line(100)] | None = None
    reason: Why | None = None
    """Why it rolls back or is forced, for the event log."""


class PublishRequest(RedeployRequest, kw_only=True):
    slug: Slug | None = None
    revision: Annotated[str, line(256)] | None = None
    source: dict[str, Any] | None = None
    # The largest whole number that a browser can hold exactly.
    sequence: Annotated[int, Meta(ge=0, le=2**53 - 1)] | None = None
    force: bool = False
    queue: Queue = Queue.LATEST

    def __post_init__(self) -> None:
        self.slug = self.slug and self.slug.lower()
        if self.source and (
            _deeper_than(DEEPEST_SOURCE, self.source) or len(encode(self.source)) > LARGEST_SOURCE
        ):
            raise Invalid(
                "source",
                f"must be at most {LARGEST_SOURCE:,} bytes and {DEEPEST_SOURCE} levels of JSON; "
                "send a link to anything larger",
            )


def _deeper_than(levels: int, value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(levels - 1, child) for child in children)


class Deployment(Attempt, kw_only=True):
    app: str
    slug: str | None = None
    revision: str | None = None
    source: dict[str, Any] | None = None
    sequence: int | None = None
    built_by: Builder
    status: Status
    version: int = 0
    doubt: Doubt | None = None
    ended_by_timeout: bool = False
    superseded_by: str | None = None
    """Until `finished_at` is set too, it is queued again if that deployment is withdrawn."""
    shipped_by: str | None = None
    """If it was superseded: the deployment that shipped the same work, or a higher `sequence`."""
    queue: Queue = Queue.LATEST
    timeout: Duration | None = None
    rollback_to: str | None = None
    """For a rollback: the deployment that it repeats."""
    requested_by: str | None = None
    reason: str | None = None
    created_at: datetime

    @property
    def label(self) -> str:
        """How a sentence names it."""
        name = f"revision {clip(self.revision, 60)}" if self.revision else f"deployment {self.id}"
        return f"the rollback to {name}" if self.rollback_to and self.revision else name

    @property
    def revocable_by(self) -> tuple[str, ...]:
        return super().revocable_by if self.built_by is Builder.CALLER else ()

    @property
    def was_deserted(self) -> bool:
        """It never began, because the caller that was to build it left or died."""
        is_unbuilt = self.built_by is Builder.CALLER and self.heartbeat_at is None
        was_stopped = self.cancel_requested or self.status is Status.SUPERSEDED
        return self.ended and is_unbuilt and not was_stopped

    def count_change(self, times: int = 1) -> None:
        self.version += times


class HeldDeployment(Deployment, kw_only=True):
    """A deployment that the caller builds, with what it needs to keep the claim."""

    token: str
    timing: Timing


class FreezeRequest(Input, kw_only=True):
    reason: Annotated[str, line(500)]
    duration: Duration | None = None


class Freeze(Struct):
    reason: str
    until: datetime | None
    key_id: str | None
    actor: str | None = None

    def describe(self) -> str:
        end = f"was to last until {self.until:{TO_THE_SECOND}}" if self.until else "had no end"
        return f"the freeze by {self.actor or self.key_id}, which {end}"


class NewFreeze(Freeze):
    replaced: Freeze | None = None
    """An app has one freeze at a time. This is the one that it had before."""


class AppView(Struct):
    app: str
    slug: str | None
    live: Deployment | None
    building: Deployment | None
    queued: Deployment | None
    """The next to start."""
    last: Deployment | None
    """The deployment that ended last, however it ended."""
    queue_length: int = 0
    freeze: Freeze | None = None
    fence: int = 0
    """Of the last build to start. Each has the next number."""


class WatchQuery(Input, kw_only=True):
    since: Annotated[int, Meta(ge=0)] = 0
    wait: WaitSeconds = 0
    waited: Waited = 0
    watching: Watching = False
