"""Channels that are added, narrowed, renamed and removed, and that limit their rate or fail."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from dibs.system.web import Answer
from tests.simulation.machine import TASK_LIFE, require
from tests.support.pager import channel

STEADY = ("ops", "chat", "pager")
"""Always there under some name, and taking every key: a webhook, a Slack and a PagerDuty."""
HOSTS = (*STEADY, "boss", "team", "gone")
AFTER = timedelta(minutes=5)
"""How long `boss` waits."""
PROBE = "alertmanager/probe"
"""Stands for the key of Alertmanager's alert, which ends in a digest of its labels."""
KEYS = ("disk", "load", "db", PROBE)
SOURCES = {"disk": [], "load": ["db"], "db": ["load"], PROBE: ["db"]}
"""For each key, those that inhibit it."""
_ALL = [f"{key}*" for key in KEYS]
# Each function has its own copy of the settings, which may be 45 s old.
_SETTINGS_LAG = timedelta(seconds=45) + TASK_LIFE
_LINE = (
    r"^\[(\w+)\] (Flapping: |Still firing: |\w+ has it: )?(\w+)(?: \(|\n(?:It .*\n)?key: )([\w/]+)"
)


def alerting_config():
    slack = {"type": "slack", "url": "https://chat.test/hook", "match": _ALL}
    pager = slack | {"type": "pagerduty", "url": "https://pager.test/", "routing_key": "k" * 32}
    pager["min_severity"] = "P3"
    boss = channel("boss", match=_ALL, after=AFTER.seconds, remind_every="10m")
    rules = {
        f"rule-{number}": {"source": {"match": sources}, "target": {"match": f"{target}*"}}
        for number, (target, sources) in enumerate(SOURCES.items())
        if sources
    }
    channels = {"ops": channel("ops", match=_ALL), "chat": slack, "pager": pager, "boss": boss}
    return {"channels": channels, "inhibit": rules}


class News(NamedTuple):
    key: str
    title: str
    kind: str
    """One of firing, flapping, reminder, acknowledged and resolved."""
    at: datetime | None = None
    """When the alert was raised. People are not told this."""
    heard_at: datetime | None = None
    task: object = None

    @property
    def is_firing(self):
        return self.kind in ("firing", "flapping", "reminder")


def _news_in(sent, incidents):
    """As its reader takes it: a digest from the top, and a pager by the `incidents` left open."""
    if incident := sent.json.get("dedup_key"):
        key, payload = incident.partition("#")[0], sent.json.get("payload")
        if sent.json["event_action"] == "acknowledge":
            return [News(key, "", "acknowledged")]
        if not payload:
            incidents.pop(incident, None)
            is_open = any(each.key == key for each in incidents.values())
            return [] if is_open else [News(key, "", "resolved")]
        summary, at = payload["summary"], datetime.fromisoformat(payload["timestamp"])
        kind = "flapping" if "Flapping" in summary else "firing"
        incidents[incident] = News(key, summary.split()[-1], kind, at)
        return [incidents[incident]]
    if "data" in sent.json:
        data, at = sent.data, datetime.fromisoformat(sent.json["timestamp"])
        kind = next((each for each in ("flapping", "reminder") if data.get(each)), None)
        return [News(data["key"], data["title"], kind or sent.type.removeprefix("alert."), at)]
    found = re.findall(_LINE, sent.json["text"], re.MULTILINE)
    assert found, sent.json["text"]
    kinds = {"": "firing", "Flapping: ": "flapping", "Still firing: ": "reminder"}
    return [
        News(key, title, tag if tag.islower() else kinds[note]) for tag, note, title, key in found
    ]


class Channels:
    """Each is known by its host, which a rename keeps."""

    def __init__(self, machine):
        self._machine, self._channels = machine, alerting_config()["channels"]
        self._names, self._refusals, self._incidents = {}, {}, {}
        self._removed_at, self.were_upset = {}, False
        self.there_since = dict.fromkeys(self._channels, machine.now - _SETTINGS_LAG)
        self.takes_since = {(h, key): at for h, at in self.there_since.items() for key in KEYS}
        self.renamed_at = {}
        self.heard, self.acks = defaultdict(list), defaultdict(list)

    @property
    def working(self):
        return [host for host in self._channels if host != "gone"]

    def name_of(self, host):
        return self._names.get(host, host)

    def is_open(self, host, key):
        return any(each.is_firing for each in self.heard[host, key][-1:])

    def reconfigure(self, dice):
        host, known_by = dice.choice(["team", "team", "gone"]), self._machine.now + _SETTINGS_LAG
        keys, every = dice.choice([KEYS, ["disk"], ["load", "db"]]), dice.choice([None, "5m"])
        if host in self._channels and (host == "gone" or dice.random() < 0.3):
            del self._channels[host], self.there_since[host]
            self._removed_at[host], keys = known_by, []
        else:
            match = [f"{key}*" for key in keys]
            self._channels[host] = channel(host, match=match, remind_every=every)
            self.there_since.setdefault(host, known_by)
            self._removed_at.pop(host, None)
        for key in KEYS:
            since = self.takes_since.pop((host, key), known_by)
            self.takes_since |= {(host, key): since} if key in keys else {}
        self._push()

    def rename(self, dice):
        host = dice.choice(self.working)
        self._names[host] = dice.choice([host, f"{host}-2", f"{host}-3"])
        self.renamed_at[host] = self._machine.now
        self._push()

    def upset(self, dice):
        answer = dice.choice([Answer(429, {"retry-after": "20"}, b""), 404, 503])
        until = self._machine.now + timedelta(seconds=dice.choice([5, 60, 320]))
        self._refusals[dice.choice(self.working)], self.were_upset = (answer, until), True

    def refusal(self, host):
        now = self._machine.now
        require(now <= self._removed_at.get(host, now), "a removed channel hears no more", host)
        answer, until = self._refusals.get(host, (None, now))
        return 410 if host == "gone" else answer if now < until else None

    def read(self, sent):
        machine = self._machine
        for news in _news_in(sent, self._incidents):
            key = PROBE if news.key.startswith(PROBE) else news.key
            yield news._replace(key=key, heard_at=machine.now, task=machine.task)

    def note(self, host, news):
        (self.acks if news.kind == "acknowledged" else self.heard)[host, news.key].append(news)

    def _push(self):
        channels = {self.name_of(host): each for host, each in self._channels.items()}
        self._machine.configure(**self._machine.config | {"channels": channels})
