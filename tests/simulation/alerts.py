"""Servers that raise and resolve alerts, and the channels that hear of them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

from tests.simulation.machine import LATE_LIFE, TASK_LIFE, require

CHANNELS = ("ops", "chat")
KEYS = ("disk", "disk", "load")
WINDOW = timedelta(minutes=10)
# Two calls that are closer than this may be put in either order, since clocks differ.
_BLUR = timedelta(seconds=4)


@dataclass(eq=False)
class Call:
    severity: str | None
    began: object
    task: object
    answered: object = None
    outcome: str | None = None
    reason: str | None = None

    @property
    def title(self):
        return str(id(self))

    @property
    def over_by(self):
        return self.answered or self.began + TASK_LIFE

    def is_before(self, other):
        # A call that met a fault may leave a write that lands later.
        lag = LATE_LIFE if self.task.faults and self.outcome is None else timedelta(0)
        return self.over_by + lag + _BLUR < other.began


class Alerters:
    weights = {"fire": 7, "resolve": 3}

    def __init__(self, machine):
        self.machine, self.calls, self.heard = machine, defaultdict(list), defaultdict(list)

    def fire(self, replica, dice):
        key, severity = dice.choice(KEYS), dice.choice(["P0", "P1", "P2", "P2", "P2"])
        call = self._call(replica, key, severity)
        if call.outcome == "suppressed":
            require(severity != "P0", "a P0 is never suppressed")
            require(self._is_covered(key, call), "only a repeat is suppressed", key)

    def resolve(self, replica, dice):
        self._call(replica, dice.choice(KEYS), None)

    def receive(self, sent):
        self.heard[sent.host, sent.data["key"]].append(sent)

    def conclude(self, is_healthy):
        for key, calls in self.calls.items():
            accepted = [each for each in calls if each.severity and each.outcome == "accepted"]
            for channel in CHANNELS:
                heard = self.heard[channel, key]
                titles = [each.data["title"] for each in heard if each.type == "alert.firing"]
                require(
                    {each.title for each in accepted} <= set(titles),
                    "no accepted alert is lost",
                    key,
                )
                require(
                    not is_healthy or len(titles) == len(accepted),
                    "a healthy system sends no duplicate",
                    key,
                )
                self._check_last_word(calls, heard)
            for first, second in pairwise(accepted):
                is_repeat = "P0" < second.severity >= first.severity and first.is_before(second)
                is_open = second.over_by + _BLUR < first.began + WINDOW
                ended = any(
                    not c.severity and not c.is_before(first) and not second.is_before(c)
                    for c in calls
                )
                require(
                    not (is_healthy and is_repeat and is_open) or ended,
                    "a repeat is suppressed",
                    key,
                )

    def _check_last_word(self, calls, heard):
        last = calls[-1]
        if last.outcome == "accepted" and heard and all(c.is_before(last) for c in calls[:-1]):
            is_open = heard[-1].type == "alert.firing"
            guarantee = (
                "an old resolve closes no new alert"
                if last.severity
                else "a resolve closes its alert"
            )
            require(is_open == bool(last.severity), guarantee, [each.type for each in heard])

    def _call(self, replica, key, severity):
        machine = self.machine
        self.calls[key].append(call := Call(severity, machine.now, machine.task))
        body = {"title": call.title, "severity": severity, "dedupe_for": WINDOW.seconds}
        answer = machine.request(
            replica,
            "POST",
            "/v1/alerts",
            {"key": key, **(body if severity else {"status": "resolved"})},
        )
        call.answered, call.outcome, call.reason = (
            machine.now,
            answer.json.get("outcome"),
            answer.json.get("reason"),
        )
        return call

    def _is_covered(self, key, repeat):
        # In an outage a replica goes by its own memory, and cannot know of another's resolve.
        resolves = (
            [] if repeat.task.faults else [c for c in self.calls[key] if c.reason == "resolved"]
        )
        return any(
            first.severity
            and first.outcome != "suppressed"
            and first.severity <= repeat.severity
            and repeat.began < first.over_by + WINDOW + _BLUR
            and not any(first.is_before(each) and each.is_before(repeat) for each in resolves)
            for first in self.calls[key]
        )
