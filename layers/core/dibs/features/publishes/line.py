"""The order in which an app's accepted work ships, and which work replaces which. Pure.

Superseded work stays in the queue until what replaced it has had its build. If that is cancelled
or never begins, the newest work that is still wanted goes back to waiting.
"""

from datetime import datetime
from functools import reduce
from itertools import takewhile

from dibs.claims.state import Claim, ClaimRequest
from dibs.features.publishes.work import Build
from dibs.model.publishes import Queue, Status

MOST_QUEUED = 100
MOST_ROLLBACKS = 10
"""They are counted apart, so that a full queue does not keep one out."""


class Line(Claim[Build], kw_only=True):
    sequence: int | None = None
    """The mark of the work that has ended. Withdrawn work leaves none."""

    def watched_facts(self) -> dict[str, object]:
        facts = super().watched_facts()
        return facts | {each.id: (facts[each.id], each.superseded_by) for each in self.queue}

    @property
    def building(self) -> Build | None:
        return next(iter(self.holders), None)

    @property
    def waiting(self) -> list[Build]:
        return [each for each in self.queue if each.status is Status.QUEUED]

    @property
    def called_off(self) -> list[Build]:
        return [each for each in self.holders if each.is_called_off]

    @property
    def withdrawn_if_silent(self) -> list[Build]:
        return [each for each in self.holders if each.is_called_off or not each.has_begun]

    def mark(self, ignoring: list[Build]) -> int | None:
        pending = (each for each in self._by_acceptance() if each not in ignoring)
        return reduce(lambda mark, each: each.raise_mark(mark), pending, self.sequence)

    def peers_of(self, wanted: Build) -> list[Build]:
        """The end of the queue, within which `wanted` takes its place by sequence."""
        peers = takewhile(lambda each: wanted.is_sorted and each.is_sorted, reversed(self.queue))
        return list(peers)[::-1]

    def to_ship(self, now: datetime) -> list[Build]:
        """The work that is still going to ship, in order."""
        alive = (h for h in self.holders if not (h.is_stopping or self.has_lapsed(h, now)))
        return [*alive, *self.waiting]

    def may_be_shipped_over(self, build: Build) -> bool:
        """Whether superseded work would follow it, if what replaced that were withdrawn."""
        pending = self._by_acceptance()
        return any(each.superseded_by for each in pending[pending.index(build) + 1 :])

    def has_room_for(self, wanted: Build) -> bool:
        if wanted.rollback_to:
            return sum(bool(each.rollback_to) for each in self.queue) < MOST_ROLLBACKS
        staying = (e for e in self.waiting if wanted.queue is Queue.ALL or not e.is_replaceable)
        return sum(not each.rollback_to for each in staying) < MOST_QUEUED

    def join_queue(self, request: ClaimRequest[Build], now: datetime) -> None:
        wanted = request.attempt
        if wanted.rollback_to:
            behind = [each for each in self.queue if not each.rollback_to]
        else:
            behind = [each for each in self.peers_of(wanted) if wanted.is_below(each.sequence)]
        for each in self.queue[MOST_ROLLBACKS:]:
            each.reason = None  # Its event has it, and a full queue of them would not fit the row.
        self.enqueue(request)
        if behind:
            self.queue.insert(self.queue.index(behind[0]), self.queue.pop())
        self._supersede()
        if sum(not each.rollback_to for each in self.queue) > MOST_QUEUED:
            oldest = next(each for each in self.queue if each.superseded_by)
            oldest.error = f"{MOST_QUEUED} newer publishes have replaced it. See what is live."
            self.end(oldest, Status.SUPERSEDED, now)

    def grant(self, queued: Build, now: datetime) -> None:
        super().grant(queued, now)
        self._supersede()

    def end(self, attempt: Build, status: str, now: datetime) -> None:
        # A builder that is told to stop may well report a failure.
        is_cancelled = status == Status.CANCELLED or (
            status == Status.FAILED and attempt.is_called_off
        )
        is_withdrawn = is_cancelled or not (attempt.has_begun or status == Status.SUPERSEDED)
        if attempt is self.building and not is_withdrawn:
            pending = self._by_acceptance()
            for replaced in pending[: pending.index(attempt)]:
                if replaced.is_replaceable:
                    self._end_replaced(replaced, attempt, status, now)
        if not is_withdrawn:
            self.sequence = attempt.raise_mark(self.sequence)
        if status != Status.SUPERSEDED:
            attempt.superseded_by = None
        super().end(attempt, status, now)
        self._supersede()

    def _end_replaced(self, replaced: Build, by: Build, status: str, now: datetime) -> None:
        replaced.superseded_by = by.id
        if by.doubt:
            replaced.error = f"It was replaced by {by.label}, which may or may not have shipped."
        elif status != Status.SUCCEEDED:
            replaced.error = f"It was replaced by {by.label}, which then did not ship ({status})."
        elif replaced.is_shipped_by(by):
            replaced.shipped_by = by.id
        else:
            replaced.error = f"It did not ship: {by.label} shipped in its place."
        self.sequence = replaced.raise_mark(self.sequence)
        super().end(replaced, Status.SUPERSEDED, now)

    def _supersede(self) -> None:
        """Point each replaceable deployment at the next that replaces it, or else let it wait."""
        successor = None
        for each in reversed(self._by_acceptance()):
            if each.started_at is None and each.is_replaceable and each.superseded_by != successor:
                each.superseded_by = successor
                each.status = Status.SUPERSEDED if successor else Status.QUEUED
                each.count_change()
            # Work that an `all` build has passed must not come back and ship over it.
            if each.queue is Queue.LATEST or each is self.building:
                successor = each.id

    def _by_acceptance(self) -> list[Build]:
        """All that has not ended, oldest first."""
        pending = {each.id: each for each in (*self.holders, *self.queue)}
        return [pending[each] for each in reversed(self.recent) if each in pending]
