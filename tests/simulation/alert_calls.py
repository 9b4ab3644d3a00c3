"""What callers asked about an alert's key and were answered, and what follows from that alone.

Calls overlap, fail and meet clocks that differ. So each question has two forms: whether something
may be so, and whether it surely is.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tests.simulation.machine import LATE_LIFE, TASK_LIFE, Task

# Two calls that are closer than this may be put in either order, since clocks differ.
BLUR = timedelta(seconds=4)


@dataclass(eq=False)
class Call:
    began: datetime
    task: Task
    answered: datetime | None = None
    outcome: str | None = None
    reason: str | None = None
    starts_at: datetime | None = None
    """Only Alertmanager's have it."""

    @property
    def over_by(self):
        return self.answered or self.began + TASK_LIFE

    @property
    def landed_by(self):
        # A call that met a fault may leave a write that lands later.
        lag = LATE_LIFE if self.task.faults and self.outcome is None else timedelta(0)
        return self.over_by + lag + BLUR

    @property
    def is_sure(self):
        """One that met a fault may still be in a queue."""
        return self.outcome == "accepted" and not self.task.faults

    def is_before(self, other):
        return self.landed_by < other.began


@dataclass(eq=False, kw_only=True)
class Firing(Call):
    title: str
    severity: str
    window: timedelta
    lapse: timedelta | None = None

    @property
    def lasts(self):
        return self.lapse or self.window

    @property
    def is_repeat(self):
        # After a fault, a repeat's write may land behind a resolve, and is then sent.
        return self.reason == "duplicate" and not self.task.faults


@dataclass(eq=False, kw_only=True)
class Silence(Call):
    length: timedelta
    includes_p0: bool
    id: str | None = None
    end: Call | None = None

    def covers(self, firing):
        return self.includes_p0 or firing.severity != "P0"

    def may_last_until(self, at):
        has_ended = self.end and self.end.outcome == "accepted" and self.end.landed_by < at
        return at < self.over_by + self.length + BLUR and not has_ended

    def surely_spans(self, start, end):
        is_set = self.outcome == "accepted" and self.landed_by < start
        is_ended = self.end and self.end.began <= end
        return is_set and end + BLUR < self.began + self.length and not is_ended


class KeyCalls:
    def __init__(self):
        self.firings, self.resolves, self.acks, self.silences = [], [], [], []

    def titled(self, title):
        return next(each for each in self.firings if each.title == title)

    def since(self, firing):
        """It, and those that may have taken its place. Alertmanager's repeats move the lapse."""
        later = (each for each in self.firings if not each.is_before(firing))
        return [each for each in later if each.lapse or not each.is_repeat]

    def is_resolved_between(self, firing, at):
        between = (r for r in self.resolves if firing.is_before(r) and r.landed_by < at)
        return any(each.is_sure and not self._may_be_late(each) for each in between)

    def _may_be_late(self, resolve):
        """Alertmanager's resolve closes no newer occurrence."""
        newer = (f for f in self.firings if resolve.starts_at and resolve.starts_at < f.starts_at)
        return any(not resolve.is_before(each) for each in newer)

    def may_fire(self, at, but=None):
        """The calls by which it may fire at that time or later, leaving out one and its sequel."""
        return [
            each
            for each in self.firings
            if each is not but and not (but and but.is_before(each))
            if (each.lapse or not each.is_repeat) and at < each.landed_by + each.lasts
            if not self.is_resolved_between(each, at)
        ]

    def surely_fires(self, firing, until):
        """Whether it has fired without a break since that call."""
        if firing.outcome == "accepted" and not firing.task.faults:
            is_new = True
        else:
            is_new = firing.outcome and firing.reason != "duplicate" and not self.may_cover(firing)
        is_unresolved = all(each.is_before(firing) for each in self.resolves)
        lasts = all(until + BLUR < each.began + each.lasts for each in self.since(firing))
        return bool(is_new) and is_unresolved and lasts

    def may_cover(self, repeat):
        """Whether an earlier call may have made this one a repeat."""
        if repeat.severity == "P0":
            return False
        # A replica of Alertmanager that lags reopens nothing which another has ended.
        ends = (each.starts_at for each in self.resolves if each.starts_at and repeat.starts_at)
        if any(repeat.starts_at <= each for each in ends):
            return True
        # In an outage a replica goes by its own memory, and cannot know of another's resolve.
        is_outage = bool(repeat.task.faults)
        return (is_outage or bool(self.may_fire(repeat.began, but=repeat))) and any(
            first is not repeat
            and not first.is_repeat
            and first.severity <= repeat.severity
            and repeat.began < first.over_by + first.window + BLUR
            and (is_outage or not self.is_resolved_between(first, repeat.began))
            for first in self.firings
        )

    def may_be_muted(self, firing, since):
        return any(each.covers(firing) and each.may_last_until(since) for each in self.silences)

    def may_be_acknowledged(self, firing):
        """An acknowledgement ends with the occurrence, a rise in severity or a new P0."""
        is_fresh = firing.reason == "escalated" or not self.may_fire(firing.began, but=firing)
        return firing.severity != "P0" and any(
            not (ack.is_before(firing) and is_fresh)
            for ack in self.acks
            if ack.outcome != "refused" or ack.task.faults
        )

    def sure_ack(self, at):
        """One that is in force by then, since no call can have ended it."""
        calls = [*self.resolves, *(each for each in self.firings if not each.is_repeat)]
        in_force = (a for a in self.acks if a.is_sure and all(c.is_before(a) for c in calls))
        is_outage = any(each.task.faults for each in calls)  # Such a call may be recorded later.
        return None if is_outage else next((a for a in in_force if a.landed_by < at), None)
