"""Today's code tells each channel what 0.2.0 owed it, and nothing that it has heard."""

import json
import threading
from types import SimpleNamespace

import pytest

from dibs.tools.local.server import Outgoing, serving
from tests.support.live import eventually
from tests.upgrade.calls import FIRING, RESOLVED, await_told, distinct, told, webhook

pytestmark = pytest.mark.slow

STORM = [f"chat/host-{n}" for n in range(5)]


class Service:
    """Slack or PagerDuty."""

    def __init__(self, running):
        self.status, self.bodies = 200, []
        self.url = running.enter_context(serving(self))

    def __call__(self, incoming):
        if (status := self.status) == 200:
            self.bodies.append(json.loads(incoming.body))
        return Outgoing(status, b"ok")

    def incidents(self, action):
        return {each["dedup_key"] for each in self.bodies if each["event_action"] == action}


def leave_told(old, left):
    for key in ("up/open", "up/open", "up/resolved", "up/escalating"):
        old.alert(key, body="It does not answer.", labels={"team": "data"})
    old.alert("up/page", "page", severity="P0")
    for severity in ("P1", "P0", "P0"):
        old.alert("duty/db", severity=severity)
        old.await_delivery("duty/db", "delivered")
    for key in ("up/open", "up/resolved", "up/escalating", "up/page"):
        old.await_delivery(key, "delivered")
    old.resolve("up/resolved")
    old.await_delivery("up/resolved", "resolved")
    eventually(lambda: len(left.duty.incidents("trigger")) == 3)


def leave_muted(old, left):
    left.silence = old.silence("up/muted/", idempotency_key="silence", reason="New volumes")
    old.silence("up/", labels={"team": "web"})
    for key in ("up/muted/disk", "up/muted/over"):
        old.alert(key)
        old.await_delivery(key, "silenced")
    old.resolve("up/muted/over")


def leave_owed(old, left):
    old.alert("down/over")
    old.await_delivery("down/over", "delivered")
    left.down.behave, left.chat.status = lambda _message: 503, 503
    old.resolve("down/over")
    for key in STORM:
        old.alert(key)
    for severity in ("P2", "P1", "P0"):
        old.alert(f"down/{severity}", severity=severity)
    for key in ("down/P0", STORM[0]):
        old.await_delivery(key, "retrying")


def leave_in_doubt(old, left, killed):
    """Each of these channels gets its alert, and 0.2.0 gets no answer."""

    def take_and(receiver, fail):
        receiver.behave = lambda message: receiver.messages.append(message) or fail()

    def hang_up():
        raise ConnectionError

    take_and(left.cut, hang_up)
    old.alert("cut/muted")
    old.await_delivery("cut/muted", "retrying")
    old.silence("cut/")
    old.await_delivery("cut/muted", "silenced")
    for receiver, key in ((left.hung, "hung/db"), (left.stuck, "stuck/muted")):
        take_and(receiver, killed.wait)
        old.alert(key)
        eventually(lambda receiver=receiver: receiver.messages)
    old.silence("stuck/")


@pytest.fixture(scope="module")
def left(handover, running):
    hooks = {name: handover.receiver() for name in ("up", "down", "cut", "hung", "stuck")}
    left = SimpleNamespace(chat=Service(running), duty=Service(running), **hooks)
    channels = {name: webhook(receiver) for name, receiver in hooks.items()} | {
        "chat": {"type": "slack", "url": left.chat.url},
        "duty": {"type": "pagerduty", "routing_key": "a" * 32, "url": left.duty.url},
    }
    config = {"channels": {n: each | {"match": f"{n}/*"} for n, each in channels.items()}}
    running.callback((killed := threading.Event()).set)
    with handover.before(config) as old:
        leave_told(old, left)
        leave_muted(old, left)
        leave_in_doubt(old, left, killed)
        leave_owed(old, left)
        keys = ("up/open", "up/resolved", "up/page", "up/muted/disk")
        handover.remember("/v1/silences", *(f"/v1/alert?key={key}" for key in keys))
    left.chat.status = 200
    return left


def test_every_answer_still_holds_all_that_it_held(api, handover):
    handover.assert_nothing_forgotten()
    firing = [each["key"] for each in api.get("/v1/alerts?firing=true&prefix=up/")["items"]]
    assert sorted(firing) == ["up/escalating", "up/muted/disk", "up/open", "up/page"]


def test_an_open_alert_is_still_deduped_and_its_channel_hears_the_resolve(api, left):
    assert api.alert("up/open")["reason"] == "duplicate"
    api.resolve("up/open")
    await_told(left.up, "up/open", FIRING, RESOLVED)


def test_an_open_alert_can_escalate_and_a_resolved_one_can_fire_again(api, left):
    assert api.alert("up/escalating", severity="P1")["reason"] == "escalated"
    assert api.alert("up/resolved")["reason"] == "first"
    await_told(left.up, "up/escalating", FIRING, FIRING)
    await_told(left.up, "up/resolved", FIRING, RESOLVED, FIRING)


def test_a_p0_that_is_resent_pages_once(api, left):
    api.alert("up/page", "page", severity="P0")
    api.resolve("up/page")
    await_told(left.up, "up/page", FIRING, RESOLVED)


def test_a_resolve_ends_every_incident_at_pagerduty(api, left):
    api.resolve("duty/db")
    eventually(lambda: left.duty.incidents("resolve") == left.duty.incidents("trigger"))
    assert len(left.duty.incidents("trigger")) == 3


def test_what_a_silence_muted_is_sent_at_its_end_if_it_still_fires(api, left):
    resent = api.silence("up/muted/", idempotency_key="silence", reason="New volumes")
    assert resent["id"] == left.silence["id"]
    assert api.alert("up/muted/new")["reason"] == "silenced"
    assert api.alert("up/web", labels={"team": "web"})["reason"] == "silenced"
    api.await_delivery("up/muted/new", "silenced")
    assert told(left.up, "up/muted/disk") == []
    api.end_silence(left.silence)
    for key in ("up/muted/disk", "up/muted/new"):
        await_told(left.up, key, FIRING)
    assert told(left.up, "up/muted/over") == told(left.up, "up/web") == []


def test_a_channel_that_was_down_gets_all_that_it_was_owed(api, left):
    for severity in ("P0", "P1", "P2"):
        await_told(left.down, f"down/{severity}", FIRING)
        api.await_delivery(f"down/{severity}", "delivered")
    await_told(left.down, "down/over", FIRING, RESOLVED)


def test_a_storm_that_was_owed_to_a_chat_names_every_key(api, left):
    eventually(lambda: all(key in json.dumps(left.chat.bodies) for key in STORM))


def test_an_alert_in_doubt_is_sent_again_under_the_same_id(api, left):
    eventually(lambda: len(left.hung.messages) > 1)
    assert len(distinct(left.hung)) == 1
    api.resolve("hung/db")
    await_told(left.hung, "hung/db", FIRING, RESOLVED)


@pytest.mark.parametrize("name", ["cut", "stuck"])
def test_a_channel_hears_the_end_of_an_alert_that_was_in_doubt_and_then_muted(api, left, name):
    api.resolve(f"{name}/muted")
    await_told(getattr(left, name), f"{name}/muted", FIRING, RESOLVED)
