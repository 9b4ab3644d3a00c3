"""What deployments, runs and holds of a lock have in common, and what their holders send."""

from datetime import datetime

from msgspec import Struct

from dibs.model.fields import LONGEST_AFTER_SCHEME, Choice, Input, Link, LinkOfAnyLength, clip

LONGEST_PHASE = 200
LONGEST_ERROR = 2_000
KILLED_AFTER_GRACE = (
    "A process of the command was killed when its grace ended, so its cleanup may be unfinished. "
    "Give it longer with --stop-grace."
)


class Heartbeat(Input, kw_only=True):
    phase: str | None = None
    logs_url: LinkOfAnyLength | None = None

    def __post_init__(self) -> None:
        # Long news must not make the heartbeat fail, and part of a link would lead nowhere.
        self.phase = self.phase and clip(self.phase, LONGEST_PHASE)
        if self.logs_url and len(self.logs_url.partition("://")[2]) > LONGEST_AFTER_SCHEME:
            self.logs_url = None


class HeartbeatAnswer(Struct):
    cancel: bool


class Result(Choice):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Finish(Input, kw_only=True):
    status: Result
    error: str | None = None
    url: Link | None = None

    def __post_init__(self) -> None:
        self.error = self.error and clip(self.error, LONGEST_ERROR)


class Timing(Struct):
    """How a holder keeps its claim, in seconds."""

    heartbeat: float
    dead_after: float


class Attempt(Struct, kw_only=True):
    """One holder's try at a claim: a deployment, a run of a job, or a hold of a lock."""

    id: str
    status: str
    fence: int | None = None
    phase: str | None = None
    logs_url: str | None = None
    url: str | None = None
    error: str | None = None
    started_at: datetime | None = None
    heartbeat_at: datetime | None = None
    finished_at: datetime | None = None
    key_id: str | None = None
    actor: str | None = None
    """The name of the key that asked for it."""
    key_makers: tuple[str, ...] = ()
    """If that key is unlisted: what it ends with."""
    cancel_requested: bool = False
    stopped_by: str | None = None
    """The name of whoever cancelled or broke it."""

    @property
    def ended(self) -> bool:
        return self.finished_at is not None

    @property
    def is_stopping(self) -> bool:
        """Its holder was asked to stop, so heartbeats no longer extend its claim."""
        return self.cancel_requested

    @property
    def revocable_by(self) -> tuple[str, ...]:
        """Revoking any of these stops the work. Empty unless a key's owner does the work."""
        return (self.key_id, *self.key_makers) if self.key_id else ()

    @property
    def deadline(self) -> datetime | None:
        """When its holder is asked to stop, however it heartbeats."""
        return None

    def agrees_with(self, report: Finish) -> bool:
        return self.status == report.status

    def hear(self, beat: Heartbeat, at: datetime) -> None:
        # Until the first heartbeat, `phase` is Dibs's note on why the work has not started.
        self.phase = beat.phase or (self.phase if self.heartbeat_at else None)
        self.logs_url = beat.logs_url or self.logs_url
        self.heartbeat_at = max(at, self.heartbeat_at or at)

    def count_change(self, times: int = 1) -> None:
        """For a kind that numbers its changes."""
