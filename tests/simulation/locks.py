"""Callers that take, await, keep and release locks, and an admin who breaks them."""

from collections import defaultdict
from datetime import timedelta

from dibs.features.locks.rows import LockRow
from tests.simulation.holders import Holders
from tests.simulation.machine import require

# Most callers agree on a lock's limit.
REQUESTS = (*[("mutex", 1)] * 5, *[("pool", 2)] * 5, ("pool", 1), ("pool", 3))
# A waiter is alive if it reads within this long of when it was told to.
_LATE_BY = timedelta(seconds=10)


class Lockers:
    weights = {"take": 6, "poll": 8, "heartbeat": 3, "finish": 5, "unlock": 0.5}

    def __init__(self, machine):
        self.machine, self.holders = machine, Holders(machine)
        self.callers, self.read_by, self.speaks_for = {}, {}, {}
        self.arrivals, self.top_fence, self.endings = defaultdict(list), defaultdict(int), {}
        machine.monitors.append(self._on_write)

    def take(self, replica, dice):
        (name, limit), began = dice.choice(REQUESTS), self.machine.now
        path, body = f"/v1/locks/{name}/holds", {"limit": limit, "wait": dice.random() < 0.9}
        answer = self.machine.request(replica, "POST", path, body)
        if answer.status >= 300:
            return
        confirmed_at = began if answer["status"] == "held" else None
        self.holders.add(name, f"{path}/{answer['id']}", answer["token"], confirmed_at, limit)
        self.callers[answer["id"]] = self.holders.all[-1]
        if answer["status"] == "waiting":
            self.read_by[answer["id"]] = began

    def poll(self, replica, dice):
        if not self.read_by:
            return
        hold_id, began = dice.choice(list(self.read_by)), self.machine.now
        caller = self.callers[hold_id]
        # Its socket comes and goes, and no hint reaches it.
        path = f"{caller.path}/poll?watching={dice.choice(['true', 'false'])}"
        answer = self.machine.request(replica, "POST", path, key=caller.token)
        require(answer.status != 404, "an id once given is never 404", hold_id)
        if answer.status != 200 or hold_id not in self.read_by:
            return
        if answer["status"] == "waiting":
            pause = float(answer.headers["dibs-poll-after"])
            require(pause <= 60, "a waiter reads at least once a minute", hold_id, pause)
            self.read_by[hold_id] = max(began + timedelta(seconds=pause), self.read_by[hold_id])
            return
        del self.read_by[hold_id]
        if answer["status"] == "held":
            self.holders.heartbeat(replica, caller)

    def heartbeat(self, replica, dice):
        if hold_id := self._pick(dice):
            had_ended, self.speaks_for[self.machine.task] = hold_id in self.endings, hold_id
            answer = self.holders.heartbeat(replica, self.callers[hold_id])
            require(not had_ended or answer.status != 200, "a replaced holder is told", hold_id)

    def finish(self, replica, dice):
        if hold_id := self._pick(dice):
            self.speaks_for[self.machine.task] = hold_id
            is_waiting = self.read_by.pop(hold_id, None)
            status = "cancelled" if is_waiting else dice.choice(["succeeded", "failed"])
            self.holders.finish(replica, self.callers[hold_id], status)

    def unlock(self, replica, dice):
        if hold_id := self._pick(dice):
            # As the manual asks, the admin stops the caller first.
            self.callers[hold_id].reported = True
            self.read_by.pop(hold_id, None)
            self.machine.request(replica, "DELETE", self.callers[hold_id].path)

    def conclude(self, _is_healthy):
        require(not self.machine.request(1, "GET", "/v1/locks")["items"], "every hold ends")

    def _pick(self, dice):
        """Mostly one that works, and sometimes one that waits or is long gone."""
        working = [i for i, each in self.callers.items() if each.sure_until and not each.reported]
        among = working if working and dice.random() < 0.7 else list(self.callers)
        return dice.choice(among) if among else None

    def _on_write(self, old, new):
        if not new["pk"]["S"].startswith("lock#"):
            return
        row = LockRow.from_raw_data(new)
        lock, before = row.load(), (LockRow.from_raw_data(old) if old else row.blank()).load()
        # Whoever changes a lock also stops the work of revoked keys.
        going_on = [each for each in (*before.holders, *before.queue) if not each.is_stopping]
        has_revoked = any(each.id in self.machine.revoked_work for each in going_on)
        if (speaker := self.speaks_for.get(self.machine.task)) in self.endings and not has_revoked:
            require(lock == before, "a replaced holder changes nothing", speaker)
        arrivals = self.arrivals[lock.name]
        arrivals += [each.id for each in (*lock.holders, *lock.queue) if each.id not in arrivals]
        for each in (*lock.holders, *lock.queue, *lock.ended):
            if each.ended and each.id not in self.endings:
                self._check_parting(each.id)
            if each.ended or each.id in self.endings:
                first = self.endings.setdefault(each.id, each.status)
                require(first == each.status, "an ending is final", each.id)
        for each in lock.holders:
            if not before.holder(each.id):
                self._check_grant(lock, each)

    def _check_grant(self, lock, hold):
        require(hold.fence > self.top_fence[lock.name], "fences only rise", hold.fence)
        self.top_fence[lock.name] = hold.fence
        arrivals = self.arrivals[lock.name]
        earlier = arrivals[: arrivals.index(hold.id)]
        passed = [each for each in earlier if self._keeps_polling(each) and not lock.holder(each)]
        # Under a limit above 1, a later caller may go first if it leaves each of them a place.
        has_room = len(lock.holders) + len(passed) <= lock.limit
        require(has_room or not passed, "no waiter is starved", hold.id, passed)

    def _check_parting(self, hold_id):
        require(not self._keeps_polling(hold_id), "a waiter that polls keeps its place", hold_id)
        is_working = hold_id in self.callers and self.callers[hold_id].is_working(self.machine.now)
        require(not is_working, "a holder that heartbeats keeps its claim", hold_id)

    def _keeps_polling(self, hold_id):
        read_by = None if hold_id in self.machine.revoked_work else self.read_by.get(hold_id)
        return read_by is not None and self.machine.now - read_by <= _LATE_BY
