"""What every claim's state has, and the rules that all of them share. Pure.

granted    heartbeat    heartbeat                           lapsed
   │───────────│────────────│─────── dead_after ───────────────│──────────▶
"""

from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from dibs.model.claims import Attempt, Finish, Heartbeat, Result
from dibs.model.ids import nonce_of
from dibs.model.problems import Problem

A = TypeVar("A", bound=Attempt)

# The stream starts work within a second, so a start that is still waiting after this was lost.
_RESEND_AFTER = timedelta(seconds=30)


def tag_of(attempt_id: str) -> str:
    """The end of its nonce: enough to tell that a request may have come before."""
    return attempt_id[-6:]


class ClaimRequest(Struct, Generic[A], kw_only=True, omit_defaults=True):
    """A feature adds whatever else its rules need to judge the attempt."""

    attempt: A
    at: datetime
    fingerprint: str = ""
    """Of a request that has an Idempotency-Key: what a resend must match."""


class Claim(Struct, Generic[A], kw_only=True, omit_defaults=True):
    """A feature subclasses this, and writes `admit`, `start` and `expire`."""

    remembered: ClassVar[int] = 17
    """How many requests are recognised if they are resent: any one, and the 16 after it."""

    name: str
    fence: int = 0
    holders: list[A] = []
    expiries: dict[str, datetime] = {}
    """When each holder's claim lapses. The engine sets the first."""
    queue: list[A] = []
    """Those that wait, first in line first."""
    ended: list[A] = []
    """The last to end, newest first. Older ones are in the history."""
    recent: dict[str, str] = {}
    """The ids of the attempts above, the last to be asked for first, with fingerprints."""
    tags: list[str] = []
    """Of the last requests, newest first, whether their attempts are here or in the history."""

    def admit(self, request: Any, now: datetime) -> Problem | None:
        """Start the request's attempt or queue it, or else say why not."""
        raise NotImplementedError

    def start(self, request: Any, now: datetime) -> None:
        """Grant the claim to a request that `admit` or the fast path has let in."""
        raise NotImplementedError

    def expire(self, holder: A, now: datetime) -> None:
        """End a holder whose claim has lapsed."""
        raise NotImplementedError

    def pass_time(self, now: datetime) -> None:
        """Apply whatever else the clock decides. The engine calls this before any rule."""

    @property
    def is_listed(self) -> bool:
        return bool(self.holders or self.queue)

    @property
    def needs_attention(self) -> bool:
        """Whether a list in the order of attention puts it first."""
        return False

    def next_due(self) -> datetime | None:
        resends = (h.started_at + _RESEND_AFTER for h in self.unconfirmed if h.started_at)
        deadlines = (h.deadline for h in self.holders if h.deadline and not h.is_stopping)
        return min([*self.expiries.values(), *resends, *deadlines], default=None)

    @property
    def unconfirmed(self) -> list[A]:
        """The holders to which Dibs has yet to hand their work."""
        return [each for each in self.holders if each.heartbeat_at is None]

    def watched_facts(self) -> dict[str, object]:
        """For each attempt, what its waiters act on or show. If that changes, they get a hint."""
        return {
            each.id: (each.status, each.ended, each.phase, each.logs_url, each.is_stopping)
            for each in (*self.holders, *self.queue, *self.ended)
        }

    def find(self, attempt_id: str) -> A | None:
        known = (*self.holders, *self.queue, *self.ended)
        return next((each for each in known if each.id == attempt_id), None)

    def holder(self, attempt_id: str) -> A | None:
        return next((each for each in self.holders if each.id == attempt_id), None)

    def unconfirmed_holder(self, attempt_id: str) -> A | None:
        return next((each for each in self.unconfirmed if each.id == attempt_id), None)

    def earlier_id(self, wanted: A) -> str | None:
        """The id that this same request, or one with its Idempotency-Key, was given."""
        return next((each for each in self.recent if nonce_of(each) == nonce_of(wanted.id)), None)

    def ended_since(self, old: "Claim[A]") -> list[A]:
        """Oldest first."""
        known = {each.id for each in old.ended}
        return [each for each in reversed(self.ended) if each.id not in known]

    def has_lapsed(self, holder: A, now: datetime) -> bool:
        return self.expiries[holder.id] < now

    def is_vacant(self, now: datetime) -> bool:
        return all(self.has_lapsed(each, now) for each in self.holders)

    def enqueue(self, request: ClaimRequest[A]) -> None:
        self.queue.append(request.attempt)
        request.attempt.count_change()
        self.recent = {request.attempt.id: request.fingerprint} | self.recent
        self.tags = [tag_of(request.attempt.id), *self.tags][: self.remembered]

    def grant(self, queued: A, now: datetime) -> None:
        self.queue.remove(queued)
        self.holders.append(queued)
        self.fence += 1
        queued.fence, queued.started_at = self.fence, now
        queued.count_change()

    def renew(self, holder: A, beat: Heartbeat, now: datetime, until: datetime) -> None:
        """A heartbeat that was overtaken on the way brings its news, and shortens nothing."""
        is_first = holder.heartbeat_at is None
        self.expiries[holder.id] = until if is_first else max(until, self.expiries[holder.id])
        holder.hear(beat, now)
        holder.count_change()

    def note_trouble(self, attempt_id: str, cause: str) -> None:
        """Show why the work has not been handed over yet."""
        holder = self.unconfirmed_holder(attempt_id)
        if holder and holder.phase != cause:
            holder.phase = cause
            holder.count_change()

    def finish(self, attempt_id: str, report: Finish, now: datetime) -> None:
        """A holder may report any result. One that is still queued can only withdraw."""
        attempt, succeeded = self.find(attempt_id), report.status is Result.SUCCEEDED
        if attempt is None or attempt.ended or (succeeded and attempt in self.queue):
            return
        if attempt in self.holders:
            attempt.hear(Heartbeat(), now)
        attempt.url, attempt.error = report.url, None if succeeded else report.error
        self.end(attempt, report.status, now)

    def stop_revoked(self, attempt: A, now: datetime) -> None:
        """Its key was revoked. Work that has begun keeps its claim until it has stopped."""
        if attempt in self.holders and self.has_begun(attempt):
            attempt.cancel_requested, attempt.stopped_by = True, "the revocation of its key"
            attempt.count_change()
        else:
            attempt.error = "Its key was revoked, so it never began."
            self.end(attempt, Result.CANCELLED, now)

    def has_begun(self, holder: A) -> bool:
        return True

    def expire_lapsed(self, now: datetime) -> list[A]:
        lapsed = [each for each in self.holders if self.has_lapsed(each, now)]
        for each in lapsed:
            self.expire(each, now)
        return lapsed

    def end(self, attempt: A, status: str, now: datetime) -> None:
        """Every ending comes through here, so a feature extends this to react to them."""
        (self.holders if attempt in self.holders else self.queue).remove(attempt)
        self.expiries.pop(attempt.id, None)
        attempt.status, attempt.finished_at = type(attempt.status)(status), now
        attempt.key_makers = ()  # Nothing is left to revoke, and heartbeats pay for the row's size.
        attempt.count_change()
        self.ended.insert(0, attempt)
