"""A lock's holders and its line. Pure.

A release hands the lock to nobody. It is on offer, and the first in line takes it when it next
reads, so the lock is never given to a waiter that has died. A waiter is passed over only once it
has let the offer lapse and has also missed a read, since its hint may have been lost.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec import structs

from dibs.claims.state import Claim, ClaimRequest
from dibs.model.locks import HoldStatus, LockHold, LockView
from dibs.model.problems import Code, Problem, problem
from dibs.model.times import TO_THE_SECOND

MOST_WAITERS = 200
# Long enough for several tries of a read that is throttled.
_OFFER_LASTS = timedelta(seconds=20)
# Until then a silent waiter keeps its place, so that an outage does not shuffle the line.
_DROPPED_AFTER = timedelta(minutes=5)
# A poll only reads, unless it puts off the waiter's next read by this much.
_NOTED_EVERY = timedelta(seconds=5)
_JUST_AFTER = 0.25
_MOST_NAMED = 3

Pace = Callable[[int, int, float], float]
"""A waiter's pause, from its position, the limit, and the age of the newest hold."""


class HoldRequest(ClaimRequest[LockHold], kw_only=True):
    limit: int = 1
    wait: bool = True


class Lock(Claim[LockHold], kw_only=True):
    limit: int = 1
    offered_at: datetime | None = None
    """Since when a place has been free with someone waiting."""
    read_by: dict[str, datetime] = {}
    """When each waiter was told to read again. One that has just joined reads at once."""
    passed: list[str] = []
    """The waiters that were passed over, and have not been heard from since."""

    def pass_time(self, now: datetime) -> None:
        is_on_offer = self.queue and len(self.holders) < self.limit
        self.offered_at = (self.offered_at or now) if is_on_offer else None

    def next_due(self) -> datetime | None:
        """Callers end lapsed holds themselves. The sweep only clears a lock that all have left."""
        drops = (_heard_at(each) + _DROPPED_AFTER for each in self.queue)
        return max([*self.expiries.values(), *drops], default=None)

    def view(self, now: datetime) -> LockView:
        holders = [each for each in self.holders if not self.has_lapsed(each, now)]
        waiters = [structs.replace(each, position=n) for n, each in enumerate(self._line(now), 1)]
        return LockView(self.name, self.limit, holders, waiters)

    def placed(self, hold: LockHold, now: datetime) -> LockHold:
        """The hold, with its position if it is in line."""
        return next((each for each in self.view(now).waiters if each.id == hold.id), hold)

    def admit(self, request: HoldRequest, now: datetime) -> Problem | None:
        self.expire_lapsed(now)
        users = len(self.holders) + len(self._line(now))
        if users and request.limit != self.limit:
            return problem(
                Code.LIMIT_MISMATCH,
                f"The lock {self.name} is in use with a limit of {self.limit}, and this request "
                f"has {request.limit}. Give every caller the same limit; it can change once "
                "nobody holds or awaits the lock.",
            )
        if users < request.limit:
            self.start(request, now)
        elif not request.wait:
            return problem(Code.LOCK_HELD, f"The lock {self.name} is {self._use()}. Try it later.")
        elif len(self._line(now)) >= MOST_WAITERS:
            detail = f"{MOST_WAITERS} callers await the lock {self.name} already. Try it later."
            return problem(Code.LIMIT_REACHED, detail)
        else:
            if len(self.queue) >= MOST_WAITERS:  # Of those passed over, the most silent makes room.
                passed = (each for each in self.queue if self._is_passed(each, now))
                self.expire(min(passed, key=_heard_at), now)
            self.enqueue(request)
        return None

    def start(self, request: HoldRequest, now: datetime) -> None:
        if request.limit != self.limit:  # Any silent waiters have not agreed to the new one.
            for each in list(self.queue):
                self.expire(each, now)
        self.limit = request.limit
        self.enqueue(request)
        self._take(request.attempt, now)

    def poll(self, hold_id: str, now: datetime, pace: Pace) -> float | None:
        """A waiter takes the lock if its turn has come, or else is told how long it may pause."""
        hold = self.find(hold_id)
        if hold in self.queue and (
            hold.id in self.passed or now - self._read_by(hold) >= _NOTED_EVERY
        ):
            self._hear(hold, now, now)
        self.expire_lapsed(now)
        if hold not in self.queue:
            return None
        line = self._line(now)
        position = line.index(hold) + 1
        if len(self.holders) + position <= self.limit:
            self._take(hold, now)
            return None
        ages = ((now - each.started_at).total_seconds() for each in self.holders if each.started_at)
        pause = pace(position, self.limit, min(ages, default=0))
        if self.offered_at and len(self.holders) + position <= 2 * self.limit:
            lapse = min(self._offer_ends(each, now) for each in line[: position - 1])
            pause = min(pause, (lapse - now).total_seconds() + _JUST_AFTER)
        if (read_by := now + timedelta(seconds=pause)) - self._read_by(hold) >= _NOTED_EVERY:
            self._hear(hold, now, read_by)
        return pause

    def watched_facts(self) -> dict[str, object]:
        """A waiter is told of its offer, and when it is next, since it must notice a lapse."""
        line = [each.id for each in self.queue if each.id not in self.passed]
        served = [*(each.id for each in self.holders), *line]
        turns = {hold_id: n // self.limit for n, hold_id in enumerate(served[: 2 * self.limit])}
        return {
            each.id: (each.ended, each.is_stopping, turns.get(each.id))
            for each in (*self.holders, *self.queue, *self.ended)
        }

    def break_hold(self, hold_id: str, now: datetime, by: str | None = None) -> None:
        if (hold := self.find(hold_id)) and not hold.ended:
            hold.error, hold.stopped_by = f"{by or 'An operator'} broke this hold.", by
            self.end(hold, HoldStatus.BROKEN, now)

    def expire_lapsed(self, now: datetime) -> list[LockHold]:
        gone = [each for each in self.queue if now - _heard_at(each) > _DROPPED_AFTER]
        for each in gone:
            self.expire(each, now)
        return [*gone, *super().expire_lapsed(now)]

    def expire(self, holder: LockHold, now: datetime) -> None:
        holder.error = f"It was last heard from at {_heard_at(holder):{TO_THE_SECOND}}."
        self.end(holder, HoldStatus.DEAD, now)

    def end(self, attempt: LockHold, status: str, now: datetime) -> None:
        super().end(attempt, status, now)
        self._left_line(attempt, now)

    def _take(self, hold: LockHold, now: datetime) -> None:
        ahead = self.queue[: self.queue.index(hold)]
        lapsed = {each.id for each in ahead if self._let_offer_lapse(each, now)}
        self.passed = sorted({*self.passed, *lapsed})
        hold.slot = min(set(range(1, self.limit + 1)) - {each.slot for each in self.holders})
        self.grant(hold, now)
        hold.status, hold.heartbeat_at = HoldStatus.HELD, now
        self._left_line(hold, now)

    def _hear(self, hold: LockHold, now: datetime, read_by: datetime) -> None:
        hold.heartbeat_at, self.read_by[hold.id] = now, read_by
        self.passed = [each for each in self.passed if each != hold.id]

    def _left_line(self, hold: LockHold, now: datetime) -> None:
        self.read_by.pop(hold.id, None)
        self.passed = [each for each in self.passed if each != hold.id]
        self.pass_time(now)

    def _line(self, now: datetime) -> list[LockHold]:
        return [each for each in self.queue if not self._is_passed(each, now)]

    def _is_passed(self, hold: LockHold, now: datetime) -> bool:
        return hold.id in self.passed or self._let_offer_lapse(hold, now)

    def _let_offer_lapse(self, hold: LockHold, now: datetime) -> bool:
        return self._offer_ends(hold, now) < now

    def _offer_ends(self, hold: LockHold, now: datetime) -> datetime:
        return max(self.offered_at or now, self._read_by(hold)) + _OFFER_LASTS

    def _read_by(self, hold: LockHold) -> datetime:
        return self.read_by.get(hold.id) or _heard_at(hold)

    def _use(self) -> str:
        owners = ", ".join(each.owner or each.id for each in self.holders[:_MOST_NAMED])
        if (unnamed := len(self.holders) - _MOST_NAMED) > 0:
            owners += f" and {unnamed} more"
        return f"held by {owners}" if owners else "about to be taken by a waiter"


def _heard_at(hold: LockHold) -> datetime:
    return hold.heartbeat_at or hold.created_at
