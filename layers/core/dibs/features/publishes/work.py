"""A deployment as it is stored, and when two of them are the same work. Pure."""

from datetime import datetime, timedelta

from msgspec import json, structs

from dibs.model.claims import KILLED_AFTER_GRACE, LONGEST_ERROR, Finish, Heartbeat, Result
from dibs.model.fields import clip
from dibs.model.ids import digest
from dibs.model.publishes import Deployment, Doubt, Queue, Status

# Presses of Publish that come this close together are one press.
_SAME_MOMENT = timedelta(seconds=2)


class Build(Deployment, kw_only=True, omit_defaults=True):
    """A deployment, with what only the rules need."""

    force: bool = False
    timed_out: bool = False
    """It was told to stop at its deadline, and may yet succeed."""
    awaits_caller: bool = False
    """It got the slot after a wait, and its caller has yet to send the heartbeat that begins it."""
    stored_source: str | None = None
    """The digest of a source that is kept on a row of its own, in place of `source`."""

    @property
    def source_digest(self) -> str | None:
        # As JSON, where `true` and `1` differ.
        text = json.encode(self.source, order="sorted").decode()
        return self.stored_source or (None if self.source is None else digest(text))

    @property
    def deadline(self) -> datetime | None:
        return self.started_at + self.timeout if self.started_at and self.timeout else None

    @property
    def has_begun(self) -> bool:
        return self.heartbeat_at is not None and not self.awaits_caller

    @property
    def is_replaceable(self) -> bool:
        return self.queue is Queue.LATEST and not self.rollback_to

    @property
    def is_called_off(self) -> bool:
        """Someone cancelled its build, which may yet succeed."""
        return self.cancel_requested and not self.timed_out

    @property
    def is_sorted(self) -> bool:
        """It takes its place in the queue by its sequence. Forced work starts a new count."""
        return self.queue is Queue.ALL and self.sequence is not None and not self.force

    def as_heard(self) -> "Build":
        """To show. The `heartbeat_at` of an awaited caller is only the time of its turn."""
        return self if self.has_begun else structs.replace(self, heartbeat_at=None)

    def hear(self, beat: Heartbeat, at: datetime) -> None:
        super().hear(beat, at)
        self.awaits_caller = False

    def explain_ending(self) -> None:
        """Have `error` tell people what `ended_by_timeout` and `doubt` tell programs."""
        said, doubt = self.error or "", self.doubt.explanation if self.doubt else ""
        if self.ended_by_timeout:
            # A builder's warnings are still passed on, as words alone.
            known = (KILLED_AFTER_GRACE, *(each.explanation for each in Doubt))
            warnings = (each for each in known if each in said)
            said = " ".join([f"The build timed out after {self.timeout}.", *warnings])
        if doubt:
            said = clip(said.removesuffix(doubt).strip(), LONGEST_ERROR - len(doubt) - 1)
            said = f"{said} {doubt}".strip()
        self.error = clip(said, LONGEST_ERROR) or self.error

    def agrees_with(self, report: Finish) -> bool:
        stopped_as_told = self.timed_out and report.status is Result.CANCELLED
        return super().agrees_with(report) or (stopped_as_told and self.status is Status.FAILED)

    def asks_for(self, other: "Build") -> bool:
        """Whether `other` does the work that this asks for. What it leaves out may be anything."""
        if self.rollback_to:
            return self.rollback_to == other.rollback_to
        if self.source_digest not in (None, other.source_digest):
            return False
        if self.revision is not None:
            return self.revision == other.revision
        is_newer = self.sequence is not None and (
            other.sequence is None or self.sequence > other.sequence
        )
        return not (is_newer or other.rollback_to)

    def is_too_late_for(self, other: "Build") -> bool:
        """With no revision, the work is the files as they are now, which an older build lacks."""
        is_unnamed = self.revision is None and not self.rollback_to
        began = other.started_at
        return is_unnamed and began is not None and self.created_at - began >= _SAME_MOMENT

    def is_shipped_by(self, other: "Build") -> bool:
        """Whether the success of `other`, which has superseded this, counts as this one's."""
        is_same = self.revision is not None and self.asks_for(other) and self.slug == other.slug
        return is_same or self.is_below(other.sequence)

    def is_below(self, mark: int | None) -> bool:
        return self.sequence is not None and mark is not None and self.sequence < mark

    def raise_mark(self, mark: int | None) -> int | None:
        """The sequence below which work is outdated, once this is accepted."""
        if self.sequence is None:
            return mark
        return self.sequence if self.force else max(self.sequence, mark or 0)
