"""A lock's holders and its line. Pure.

A release hands the lock to nobody. The next waiter takes it when it next polls, so the lock is
never given to a waiter that has died.
"""

from datetime import datetime, timedelta

from msgspec import structs

from dibs.claims.state import Claim, ClaimRequest
from dibs.model.locks import HoldStatus, LockHold, LockView
from dibs.model.problems import Code, Problem, problem
from dibs.model.times import TO_THE_SECOND

MOST_WAITERS = 200
SLOWEST_POLL = 6
# With a poll's delay and the clocks' skew, a waiter that died holds up the line for under 30 s.
_PASSED_OVER_AFTER = timedelta(seconds=20)
# Until then a silent waiter keeps its place, so that an outage does not shuffle the line.
_DROPPED_AFTER = timedelta(minutes=5)
# Polls that come sooner than this only read.
_NOTED_EVERY = timedelta(seconds=5)
_MOST_NAMED = 3


class HoldRequest(ClaimRequest[LockHold], kw_only=True):
    limit: int = 1
    wait: bool = True


class Lock(Claim[LockHold], kw_only=True):
    limit: int = 1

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
            if len(self.queue) >= MOST_WAITERS:  # The one that has been silent longest makes room.
                self.expire(min(self.queue, key=_heard_at), now)
            self.enqueue(request)
        return None

    def start(self, request: HoldRequest, now: datetime) -> None:
        if request.limit != self.limit:  # Any silent waiters have not agreed to the new one.
            for each in list(self.queue):
                self.expire(each, now)
        self.limit = request.limit
        self.enqueue(request)
        self._take(request.attempt, now)

    def poll(self, hold_id: str, now: datetime) -> None:
        """A waiter is still there, and takes the lock if its turn has come."""
        hold = self.find(hold_id)
        if hold in self.queue and now - _heard_at(hold) >= _NOTED_EVERY:
            hold.heartbeat_at = now
        self.expire_lapsed(now)
        if hold in self.queue and len(self.holders) + self._line(now).index(hold) < self.limit:
            self._take(hold, now)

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

    def _take(self, hold: LockHold, now: datetime) -> None:
        hold.slot = min(set(range(1, self.limit + 1)) - {each.slot for each in self.holders})
        self.grant(hold, now)
        hold.status, hold.heartbeat_at = HoldStatus.HELD, now

    def _line(self, now: datetime) -> list[LockHold]:
        return [each for each in self.queue if now - _heard_at(each) <= _PASSED_OVER_AFTER]

    def _use(self) -> str:
        owners = ", ".join(each.owner or each.id for each in self.holders[:_MOST_NAMED])
        if (unnamed := len(self.holders) - _MOST_NAMED) > 0:
            owners += f" and {unnamed} more"
        return f"held by {owners}" if owners else "about to be taken by a waiter"


def _heard_at(hold: LockHold) -> datetime:
    return hold.heartbeat_at or hold.created_at
