"""Runs requests and workers as tasks that can be paused, failed or killed at every outside call."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from greenlet import getcurrent, greenlet

from dibs import wiring
from dibs.model.effects import Lane
from dibs.model.problems import StoreUnreachable
from dibs.runtime.outbox.relay import relay
from dibs.runtime.sweep import SweepIncomplete, sweep
from dibs.system.clock import Clock
from tests.simulation.requests import Caller, Request, Writer
from tests.support.memory import MemoryTable
from tests.support.roles import DENIED
from tests.support.sockets import SOCKET_URL
from tests.support.world import WRITES, Crash, World

FAULTS = ("crash", "throttle", "lose reply", "resend", "late write", "late copy")
SKEWS = (-1, 0, 1)
_BY_ANYONE = ("publishes", "locks", "jobs", "billing")  # The other uses keep to the first key.
_MOST_AT_ONCE = {Lane.ALERTS: 5}  # The template's MaximumConcurrency.
# A function that is still running after this has timed out. A late write lands within a minute.
TASK_LIFE, LATE_LIFE = timedelta(seconds=8), timedelta(minutes=1)


class Violation(AssertionError):
    pass


def require(condition, guarantee, *evidence):
    if not condition:
        raise Violation(guarantee, *evidence)


class SkewedClock(Clock):
    def __init__(self, machine, seconds):
        self._machine, self._offset = machine, timedelta(seconds=seconds)

    def now(self):
        return self._machine.now + self._offset

    def sleep(self, seconds):
        self._machine.clock.sleep(seconds)

    def concurrently(self, work, items):
        return list(map(work, items))

    def within(self, seconds, work):
        """Work that was paused past its deadline still lands, but its caller is told it did not."""
        began = self._machine.now
        result = work()
        if self._machine.now - began >= timedelta(seconds=seconds):
            self._machine.task.faults.append("deadline")
            raise TimeoutError
        return result


@dataclass(eq=False)
class Task:
    name: str
    began: object
    thread: greenlet = None
    lane: Lane | None = None
    caller: Caller | None = None
    request: Request | None = None
    faults: list = field(default_factory=list)


class Outbox:
    def __init__(self, machine):
        self._machine, self.postpone = machine, machine.queues.postpone

    def send(self, effect):
        self._machine.outside(lambda: self._machine.queues.send(effect), is_write=True)


class Machine(World):
    def __init__(self, config):
        super().__init__(MemoryTable(), SOCKET_URL)
        self.config = config
        self.configure(**config)
        self.tasks, self.late, self.monitors, self.violations = [], [], [], []
        self.replicas = [self.replica(SkewedClock(self, each), Outbox(self)) for each in SKEWS]
        self.relayed, self.stale_index, self.task = 0, None, None
        self.root = self.at_work = Caller("admin", self.admin)
        self.listeners, self.writer, self.revoked_work = [], None, set()
        self._own_task = Task("the checks", self.now, caller=self.root)
        self.tap.around = self._around_table

    @property
    def now(self):
        return self.clock.time

    def spawn(self, name, work, lane=None):
        caller = self.at_work if name.startswith(_BY_ANYONE) else self.root
        task = Task(name, self.now, greenlet(work), lane, caller)
        self.tasks.append(task)
        self.step(task)

    def step(self, task, fault=None):
        """Let a task make its next outside call, and run it up to the one after."""
        self.task = task
        try:
            task.thread.switch(*([fault] if task.thread else []))
        except (Crash, StoreUnreachable, SweepIncomplete):
            require(task.faults, "nothing fails without a fault", task.name)
        self.task = None
        require(not DENIED, "each function keeps within its role", *DENIED)
        if task.thread.dead:
            self.tasks.remove(task)
        if self.violations:
            raise self.violations[0]

    def finish(self, task):
        while task in self.tasks:
            self.step(task)

    def outside(self, perform, is_write):
        task = self.task
        if task is None:
            return perform()
        fault = getcurrent().parent.switch()
        self.clock.sleep(0.001)
        if fault is None:
            return perform()
        task.faults.append(fault)
        if fault == "crash":
            raise Crash
        if fault == "late copy":  # The resend is answered, and the first try is yet to land.
            self.late += [(self.now, perform)] * is_write
            return perform()
        if fault == "late write" and is_write:
            self.late.append((self.now, perform))
        elif fault != "throttle":
            perform()
        if fault == "resend":
            return self.outside(perform, is_write)
        raise StoreUnreachable("The store did not answer")

    def _around_table(self, operation, subject, perform):
        store, task = self.tap.store, self.task or self._own_task
        writer = Writer(task.request, task.request.at if task.request else task.began)

        def watched():
            if operation == "query" and subject and self.stale_index is not None:
                store.items, fresh = self.stale_index, store.items
                found = perform()
                store.items = fresh
                return found
            if operation not in WRITES:
                return list(perform()) if operation == "get_many" else perform()
            old = store.get(subject)
            won, new = perform()
            self.writer = writer
            for monitor in self.monitors if won and new else ():
                self.watch(monitor, old, new)
            return won, new

        return self.outside(watched, operation in WRITES)

    def watch(self, check, *arguments):
        """Checks run inside the service, which would turn their failure into a 500."""
        try:
            return check(*arguments)
        except Violation as violation:
            self.violations.append(violation)
            return None

    def request(self, replica, method, path, body=None, *, key=None, **options):
        task, on = self.task or self._own_task, self.replicas[replica]
        task.request = sent = Request(task.caller, key, method, path, body or {}, self.now)
        answer = self.call(method, path, body, key=key or task.caller.key, on=on, **options)
        task.request = None
        require(answer.status != 500, "no request fails", method, path)
        for listener in self.listeners:
            listener(sent, answer)
        return answer

    def pass_time(self, seconds, fault=None, life=timedelta(seconds=1)):
        later = self.now + timedelta(seconds=seconds)
        for task in [each for each in self.tasks if later - each.began > life]:
            self.step(task, fault)
            self.finish(task)
        while self.late and later - self.late[0][0] > LATE_LIFE:
            self.land(0)
        self.clock.time = max(later, self.now)

    def land(self, index):
        self.late.pop(index)[1]()
        if self.violations:
            raise self.violations[0]

    def start_relay(self, replica):
        """One shard: its records are relayed in order, from a checkpoint."""

        def work():
            while self.relayed < len(self.tap.stream):
                position = self.relayed
                record = self.tap.stream[position]
                self.invoke("Relay", relay, wiring.features(), *record, on=self.replicas[replica])
                self.relayed += self.relayed == position

        if not any(each.name == "relay" for each in self.tasks):
            self.spawn("relay", work)

    def receivable(self):
        busy = Counter(task.lane for task in self.tasks)
        full = {lane for lane, most in _MOST_AT_ONCE.items() if busy[lane] >= most}
        return [each for each in self.queues.receivable() if each.effect.lane not in full]

    def start_delivery(self, replica, message, *, keep=False):
        work = partial(self.deliver, message, self.replicas[replica], keep=keep)
        self.spawn(f"deliver {message.effect.id}", work, message.effect.lane)

    def start_sweep(self, replica, seconds_late=0):
        scheduled_at = self.now - timedelta(seconds=seconds_late)
        work = partial(self.invoke, "Sweep", sweep, wiring.features(), scheduled_at)
        self.spawn("sweep", partial(work, on=self.replicas[replica]))

    def settle(self):
        """Run every task and worker, with no fault, until nothing is left to do at this instant."""
        for _ in range(5000):
            if self.tasks:
                self.finish(self.tasks[0])
            elif self.relayed < len(self.tap.stream):
                self.start_relay(1)
            elif ready := self.queues.receivable():
                self.start_delivery(1, ready[0])
            else:
                return
        raise Violation("the outbox comes to rest")

    def row(self, kind, name):
        item = self.tap.store.get(kind.named(name).key)
        return kind.from_raw_data(item) if item else kind.named(name)
