"""Followers of deployments and tests that await mail, on sockets that cannot be relied on."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tests.simulation.machine import require

_SHOWN = ("status", "finished_at", "phase", "cancel_requested", "superseded_by", "text")
_FATES = ("lost", "doubled", "late")
_LONGEST_PAUSE = 60


@dataclass(eq=False)
class Waiter:
    path: str
    due: datetime
    socket: object = None
    shown: list = None
    sent_before: int | None = None
    """How many hints its socket had been sent when its last read began."""
    is_busy: bool = False
    is_done: bool = False

    @property
    def is_watching(self):
        return bool(self.socket and self.socket.is_open)


def _path_of(lease):
    return f"/v1/leases/{lease['id']}/message"


class Waiters:
    weights = {"follow": 4, "wake": 8, "progress": 3, "drop": 0.7, "upset": 1.5, "land": 1}

    def __init__(self, machine, publishers, testers):
        self.machine, self.publishers, self.testers = machine, publishers, testers
        self.waiters, self.fates, self.late, self.unhinted = [], [], [], []
        self._arrive, machine.sockets.carry = machine.sockets.carry, self._carry

    def follow(self, replica, dice):
        paths = [each.path for each in self.publishers.asked[-3:]]
        paths += [_path_of(each) for each in self.testers.leases[-2:]]
        if paths:
            self.waiters.append(waiter := Waiter(dice.choice(paths), self.machine.now))
            self._take_turn(replica, waiter)

    def wake(self, replica, dice):
        """Any waiter may read at any time, as a doubled or late hint makes it."""
        if idle := [each for each in self.waiters if not (each.is_busy or each.is_done)]:
            self._take_turn(replica, dice.choice(idle))

    def progress(self, replica, dice):
        """What waiters wait for: mail to a lease that is watched, or a builder's news."""
        watched = {each.path for each in self.waiters if each.is_watching}
        if leases := [each for each in self.testers.leases if _path_of(each) in watched]:
            self.testers.mail(replica, leases[-1])
        elif holder := self.publishers.holders.pick(dice.choice([0, 0, 1, 2])):
            news = {"phase": dice.choice(["one", "one", "two"])}
            self.machine.request(
                replica, "POST", f"{holder.path}/heartbeat", news, key=holder.token
            )

    def drop(self, _replica, dice):
        if watching := [each for each in self.waiters if each.is_watching]:
            dice.choice(watching).socket.close()

    def upset(self, _replica, dice):
        self.fates += dice.choices(_FATES, k=3)

    def land(self, _replica, dice):
        if self.late:
            self._arrive(self.late.pop(dice.randrange(len(self.late))))

    def conclude(self, is_healthy):
        """All work has ended. A waiter that only keeps to its rule must find that out."""
        require(not (is_healthy and self.unhinted), "each change is hinted", self.unhinted)
        for waiter in sorted(self.waiters, key=lambda each: each.due):
            if not waiter.is_done:
                self.machine.clock.time = max(self.machine.now, waiter.due)
                self._take_turn(1, waiter)
            require(waiter.is_done, "no waiter hangs", waiter.path)

    def _carry(self, socket):
        fate = self.fates.pop() if self.fates else None
        self.late += [socket] * (fate == "late")
        for _ in range({None: 1, "doubled": 2}.get(fate, 0)):
            self.machine.outside(lambda: self._arrive(socket), is_write=True)

    def _take_turn(self, replica, waiter):
        waiter.is_busy = True
        try:
            if (url := self._read(replica, waiter)) and not waiter.is_watching:
                waiter.sent_before = None
                waiter.socket = self.machine.sockets.open(url, self.machine.replicas[replica])
                self._read(replica, waiter)
        finally:
            waiter.is_busy = False

    def _read(self, replica, waiter):
        """Returns the URL of a socket, if there is more to wait for."""
        machine, began = self.machine, self.machine.now
        sent = waiter.socket.sent if waiter.is_watching else None
        query = f"?waited=1&watching={str(waiter.is_watching).lower()}"
        answer = machine.request(replica, "GET", waiter.path + query)
        if answer.status != 200 and answer.json.get("code") != "no_matching_message":
            return None
        shown = [answer.json.get(name) for name in _SHOWN]
        # A task that is still running may have its hint yet to send.
        is_settled = waiter.is_watching and machine.tasks in ([], [machine.task])
        if is_settled and shown != waiter.shown and waiter.socket.sent == waiter.sent_before:
            self.unhinted.append((waiter.path, waiter.shown, shown))
        waiter.shown, waiter.sent_before = shown, sent
        if "dibs-poll-after" not in answer.headers:
            is_over = answer.json.get("finished_at") or "/leases/" in waiter.path
            require(is_over, "a waiter is told when to read again", waiter.path)
            waiter.is_done = True
            if waiter.socket:
                waiter.socket.close()
            return None
        pause = float(answer.headers["dibs-poll-after"])
        require(pause <= _LONGEST_PAUSE, "a lost hint costs a minute at most", waiter.path)
        waiter.due = began + timedelta(seconds=pause)
        return answer.headers["dibs-watch"]
