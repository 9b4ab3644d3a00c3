"""Jobs and their runs."""

from datetime import datetime, timedelta
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from dibs.model.alerts import Severity
from dibs.model.claims import Attempt, Timing
from dibs.model.codec import Invalid, narrowed
from dibs.model.durations import Duration
from dibs.model.fields import Choice, Input, line
from dibs.model.problems import Problem
from dibs.model.schedules import Schedule, Zone

HISTORY_KEPT_FOR = Duration(days=90)

Time = Annotated[datetime, Meta(tz=True)]


class Terms(Schedule, kw_only=True):
    """How a job is to be run."""

    idempotent: bool = False
    retries: Annotated[int, Meta(ge=0, le=100)] = 0
    grace: Duration | None = None
    catch_up: Duration | None = None
    """Windows that were missed within this time are owed, and run oldest first."""
    severity: Severity = Severity.P2
    """Of its alerts."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.catch_up and self.catch_up > HISTORY_KEPT_FOR:
            raise Invalid("catch_up", f"must be at most {HISTORY_KEPT_FOR}, as the history is")

    @property
    def missed_after(self) -> timedelta:
        return self.grace or self.usual_grace

    @property
    def terms(self) -> "Terms":
        """Without whatever a subclass adds."""
        return narrowed(self, Terms)


class RunRequest(Terms, kw_only=True):
    """A job that dibs.toml declares needs no terms here, and runs by the declared ones."""

    may_be_absent: ClassVar[bool] = True

    scheduled_at: Time | None = None
    host_tz: Zone | None = None
    """The zone of `cron` if there is no `tz`. It is refused if the job has another."""
    back_off: bool = False
    """Refuse a retry until its `retry_at`."""
    window: Time | None = None
    """The start of one past window to run, whatever has run since."""
    again: bool = False
    """Run `window` even if it has succeeded."""
    host: Annotated[str, line(255)] | None = None
    """Where it runs, for people to read."""

    def __post_init__(self) -> None:
        super().__post_init__()  # First, since `cron` may name a zone or be an `@every`.
        if not self.cron or self.tz:
            self.host_tz = None
        elif self.host_tz:
            self.tz = self.host_tz
            super().__post_init__()
        if self.again and not self.window:
            raise Invalid("again", "needs `window`, which names the window to run again")


class StartRequest(Input, kw_only=True):
    window: Time | None = None
    """By default, the current one."""
    again: bool = False


class PauseRequest(Input, kw_only=True):
    reason: Annotated[str, line(200)] | None = None


class Pause(Struct, omit_defaults=True):
    since: datetime
    key_id: str | None
    reason: str | None = None
    actor: str | None = None


class Span(Struct):
    """The windows that start from `start`, up to but not at `end`."""

    start: datetime
    end: datetime


class RunStatus(Choice):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    DEAD = "dead"
    MISSED = "missed"


class Run(Attempt, kw_only=True):
    job: str
    window_start: datetime
    status: RunStatus
    attempt: int = 1
    fail_open: bool = False
    by_hand: bool = False
    """It was asked for by its `window`, and is not retried."""
    retry_at: datetime | None = None
    """For one that failed with tries left: when the next may start."""
    seconds: float | None = None
    """How long it took; for a check, how long its mail took."""
    reason: str | None = None
    """Why a check missed, or a URL failed: `no_mail`, say, or "its URL at a.test answered 404"."""
    host: str | None = None
    started_by_dibs: bool = False
    """It was asked for with a key, and Dibs called the job's URL."""
    pinged: bool = False
    """It was reported to the job's ping URL, and so held no claim."""

    @property
    def revocable_by(self) -> tuple[str, ...]:
        return () if self.started_by_dibs else super().revocable_by


class HeldRun(Run, kw_only=True):
    token: str
    timing: Timing
    terms: Terms | None = None
    """Those that dibs.toml declares, by which it runs whatever the request said."""
    timeout: Duration | None = None
    """The one that dibs.toml declares. The holder keeps to it."""
    warning: str | None = None
    """How the request disagreed with dibs.toml. Show it to a person."""


class RunPreview(Struct, omit_defaults=True):
    """What a claim would do now."""

    terms: Terms
    next_windows: list[datetime]
    """The next few, owed ones first."""
    window: datetime | None = None
    """The one that would run."""
    skipped: Problem | None = None
    """Otherwise, why none would."""
    warning: str | None = None


class Window(Struct):
    start: datetime
    status: RunStatus
    seconds: float | None = None
    reason: str | None = None


class JobView(Struct):
    job: str
    terms: Terms
    running: Run | None
    last: Run | None
    next_window: datetime
    windows: list[Window]
    """The last few, oldest first."""
    is_configured: bool = False
    """It is in dibs.toml, and Dibs starts it."""
    is_overdue: bool = False
    paused: Pause | None = None
    owed: list[Span] = []
    """What `catch_up` has yet to run, oldest first."""
    current_window: datetime | None = None
    last_ran_at: datetime | None = None
    """When a run last started. `last` may be a miss, which had none."""
    failed: list[Span] = []
    """With `catch_up`: the windows that have failed for good, and have yet to be rerun."""
    is_declared: bool = False
    """It is in dibs.toml with no `url`, so something else runs it."""
    timeout: Duration | None = None
