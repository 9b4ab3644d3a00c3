"""Servers and an Alertmanager that raise and resolve alerts, and the people who are on call."""

from datetime import timedelta
from itertools import count

from dibs.model.ids import digest
from tests.simulation import alerts_owed
from tests.simulation.alert_calls import Call, Firing, KeyCalls, Silence
from tests.simulation.alerts_held import Holds
from tests.simulation.channels import KEYS, PROBE, Channels
from tests.simulation.machine import require

# Some alerts and silences outlast the history.
_WINDOWS = (timedelta(minutes=10), timedelta(minutes=10), timedelta(days=1))
_LAPSES = (timedelta(minutes=6), timedelta(hours=25))
_SILENCES = (timedelta(minutes=1), timedelta(minutes=5), timedelta(hours=8))
_LABELS = {"alertname": "probe", "severity": "P1"}
_PROBE_KEY = f"{PROBE}/{digest(*(part for each in _LABELS.items() for part in each))[:16]}"
_TROUBLES = (
    {"fire_source": 3, "resolve_by_hand": 1},
    {"fire_source": 2, "repeat": 4, "recover": 0.8, "resolve_by_hand": 1.5},
    {"acknowledge": 3},
    {"silence": 1.5, "shorten": 0.7, "unsilence": 1},
    {"reconfigure": 2},
    {"rename": 1.5},
    {"upset": 1},
)


class Alerters:
    weights = {"fire": 7, "resolve": 3}

    @staticmethod
    def some_troubles(dice):
        """A few kinds at a time, so that each meets the others often."""
        return {
            n: w for each in dice.sample(_TROUBLES, dice.randint(0, 4)) for n, w in each.items()
        }

    def __init__(self, machine):
        self.machine, self.channels = machine, Channels(machine)
        self.calls = {key: KeyCalls() for key in KEYS}
        self._holds = Holds(machine, self.calls, self.channels)
        self._numbers, self._probe_began = count(1), None

    def fire(self, replica, dice, keys=("disk", "disk", "load")):
        key, severity = dice.choice(keys), dice.choice(["P0", "P1", "P2", "P2", "P3"])
        call = self._firing(key, severity, dice)
        body = {"key": key, "title": call.title, "severity": severity}
        body["dedupe_for"] = int(call.window.total_seconds())
        self._post_alert(replica, call, body)
        self._check_answer(key, call)

    def fire_source(self, replica, dice):
        self.fire(replica, dice, ["db"])

    def resolve(self, replica, dice, keys=("disk", "disk", "load")):
        key = dice.choice(keys)
        self.calls[key].resolves.append(call := self._call())
        self._post_alert(replica, call, {"key": _in_full(key), "status": "resolved"})

    def resolve_by_hand(self, replica, dice):
        self.resolve(replica, dice, ["db", PROBE])

    def repeat(self, replica, dice):
        """Alertmanager says that its alert fires, and knows nothing of a resolve by hand."""
        call = self._firing(PROBE, "P1", dice)
        self._probe_began = self._probe_began or self._source_time()
        call.starts_at, call.lapse = self._probe_began, dice.choice(_LAPSES)
        window, lapse = (int(each.total_seconds()) for each in (call.window, call.lapse))
        alert = {"status": "firing", "annotations": {"summary": call.title}}
        self._post_group(replica, call, alert, f"?dedupe_for={window}s&lapse_after={lapse}s")
        if call.outcome == "suppressed":  # The answer to a group gives no reason.
            is_muted = self.calls[PROBE].may_be_muted(call, call.began)
            call.reason = "silenced" if is_muted else "duplicate"
        self._check_answer(PROBE, call)

    def recover(self, replica, dice):
        if self._probe_began:
            self.calls[PROBE].resolves.append(call := self._call())
            call.starts_at, self._probe_began = self._probe_began, None
            alert = {"status": "resolved", "endsAt": self._source_time().isoformat()}
            self._post_group(replica, call, alert)

    def acknowledge(self, replica, dice):
        key = dice.choice(KEYS)
        self.calls[key].acks.append(call := self._call())
        self._request(replica, call, "POST", "/v1/alerts/ack", {"key": _in_full(key)})

    def silence(self, replica, dice):
        self._silence(replica, dice.choice(KEYS), dice.choice(_SILENCES), dice.random() < 0.5)

    def shorten(self, replica, dice):
        """As people do it: they add a short silence, and then end the long one."""
        if in_force := self._silences():
            key, long = dice.choice(in_force)
            self._silence(replica, key, dice.choice(_SILENCES[:2]), long.includes_p0)
            self._end(replica, long)

    def unsilence(self, replica, dice):
        if in_force := self._silences():
            self._end(replica, dice.choice(in_force)[1])

    def reconfigure(self, replica, dice):
        self.channels.reconfigure(dice)

    def rename(self, replica, dice):
        self.channels.rename(dice)

    def upset(self, replica, dice):
        self.channels.upset(dice)

    def receive(self, sent):
        if refusal := self.channels.refusal(sent.host):
            return refusal
        for news in self.channels.read(sent):
            self._holds.check(sent.host, news)
            self.channels.note(sent.host, news)
        return None

    def check_told(self, since):
        """Nothing has been asked or has failed since then, and every worker has been running."""
        for key in KEYS:
            for host in self.channels.working:
                alerts_owed.check_told(
                    self.calls, self.channels, host, key, since, self.machine.now
                )

    def conclude(self, is_healthy):
        # A held alert whose nudge is lost is looked at again within ten minutes.
        self.check_told(self.machine.now - timedelta(minutes=12))
        is_healthy &= not self.channels.were_upset
        for key in KEYS:
            alerts_owed.check_in_the_end(self.calls, self.channels, key, is_healthy)
            alerts_owed.check_row(self.machine, _in_full(key), self.calls, self.channels, key)

    def _check_answer(self, key, call):
        calls = self.calls[key]
        if call.reason == "silenced":
            require(calls.may_be_muted(call, call.began), "only a silence mutes", key)
        elif call.outcome == "suppressed":
            require(call.severity != "P0", "a P0 is never suppressed")
            require(calls.may_cover(call), "only a repeat is suppressed", key)

    def _call(self, kind=Call, **fields):
        return kind(self.machine.now, self.machine.task, **fields)

    def _firing(self, key, severity, dice):
        title, window = str(next(self._numbers)), dice.choice(_WINDOWS)
        call = self._call(Firing, title=title, severity=severity, window=window)
        self.calls[key].firings.append(call)
        return call

    def _source_time(self):
        """Each is later than the last, even if the clock has not moved."""
        return self.machine.now + timedelta(milliseconds=next(self._numbers))

    def _silences(self):
        every = ((key, each) for key in KEYS for each in self.calls[key].silences)
        in_force = (each for each in every if each[1].may_last_until(self.machine.now))
        return [(key, each) for key, each in in_force if each.id and not each.end]

    def _silence(self, replica, key, length, includes_p0):
        call = self._call(Silence, length=length, includes_p0=includes_p0)
        self.calls[key].silences.append(call)
        body = {"prefix": key, "duration": length.seconds, "include_p0": includes_p0}
        call.id = self._request(replica, call, "POST", "/v1/silences", body).json.get("id")

    def _end(self, replica, silence):
        if not silence.end:
            silence.end = self._call()
            self._request(replica, silence.end, "DELETE", f"/v1/silences/{silence.id}")

    def _post_alert(self, replica, call, body):
        answer = self._request(replica, call, "POST", "/v1/alerts", body).json
        call.outcome, call.reason = answer.get("outcome"), answer.get("reason")

    def _post_group(self, replica, call, alert, query=""):
        body = {"alerts": [alert | {"labels": _LABELS, "startsAt": call.starts_at.isoformat()}]}
        answer = self._request(replica, call, "POST", f"/v1/integrations/alertmanager{query}", body)
        call.outcome = "suppressed" if answer.json.get("suppressed") else call.outcome

    def _request(self, replica, call, method, path, body=None):
        answer = self.machine.request(replica, method, path, body)
        call.answered = self.machine.now
        call.outcome = {2: "accepted", 4: "refused"}.get(answer.status // 100)
        return answer


def _in_full(key):
    return _PROBE_KEY if key == PROBE else key
