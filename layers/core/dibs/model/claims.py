"""What a holder sends and hears while it holds a claim, whether on a build slot or on a job."""

from msgspec import Struct

from dibs.model.fields import Choice, Input, Link, clip

LONGEST_PHASE = 200
LONGEST_ERROR = 2_000


class Heartbeat(Input, kw_only=True):
    phase: str | None = None
    logs_url: Link | None = None

    def __post_init__(self) -> None:
        # Clipped, because a wordy progress note must not cost its holder the claim.
        self.phase = self.phase and clip(self.phase, LONGEST_PHASE)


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
