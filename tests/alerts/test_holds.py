"""Acknowledging, escalating and inhibiting."""

import pytest

from tests.support.pager import Pager, channel

SLACK = {"type": "slack", "url": "https://chat.test/"}
PAGERDUTY = {"type": "pagerduty", "routing_key": "k" * 32, "url": "https://pd.test/"}
DATABASE = {"database": {"source": {"match": "db/down"}, "target": {"match": ["api/*"]}}}


@pytest.fixture
def world(quick):
    return quick


def at_pagerduty(world):
    world.settle()
    return [
        (e.json["event_action"], e.json["dedup_key"].partition("#")[1]) for e in world.web.at("pd")
    ]


def held(pager, key):
    pager.world.settle()
    return [
        (each["channel"], each["reason"], each.get("source")) for each in pager.view(key)["held"]
    ]


def test_an_acknowledgement_tells_those_that_were_told_and_stops_reminders(world, pager):
    untold = SLACK | {"url": "https://other.test/", "match": "web/*"}
    ops = channel("ops", remind_every="5m")
    world.configure(channels={"chat": SLACK, "pd": PAGERDUTY, "ops": ops, "other": untold})
    pager.fire(severity="P1")
    world.run_for("6m")
    assert pager.ack(note="<!channel> failing over")["actor"] == "admin"
    world.run_for("20m")
    assert pager.told() == ["P1", "P1"]
    assert at_pagerduty(world) == [("trigger", ""), ("acknowledge", "")]
    _, said = (each.json["text"] for each in world.web.at("chat"))
    assert "[acknowledged] admin has it" in said and "&lt;!channel&gt; failing over" in said
    assert world.web.at("other") == []
    shown = world.get("/v1/alert?key=db")
    assert shown["acknowledged"]["note"] == "<!channel> failing over"
    assert {"acknowledged": "admin"}.items() <= {
        e["what"]: e.get("actor") for e in shown["timeline"]
    }.items()
    assert world.get("/v1/events?search=alert.ack")["items"][0]["reason"].endswith("failing over")


@pytest.mark.parametrize(
    ("first", "then", "stays"),
    [("P2", "P2", True), ("P2", "P1", False), ("P0", "P0", False), ("P2", "anew", False)],
)
def test_an_acknowledgement_ends_with_a_rise_a_p0_or_the_occurrence(
    world, pager, first, then, stays
):
    pager.fire(severity=first)
    world.settle()
    pager.ack()
    if then == "anew":
        world.run_for("61m", step=600)
    pager.fire(severity="P2" if then == "anew" else then)
    assert (bool(pager.view()["acknowledged"]), len(pager.told())) == (stays, 2 - stays)


def test_an_acknowledgement_never_holds_back_a_first_message(world, pager):
    world.configure(channels={"pd": PAGERDUTY})
    world.web.answers["pd"] = 503
    pager.fire(severity="P0")
    pager.ack()
    world.run_for("1m")
    del world.web.answers["pd"]
    world.run_for("1m")
    assert at_pagerduty(world) == [("trigger", "#"), ("acknowledge", "#")]


def test_only_what_was_seen_is_acknowledged_or_resolved(world, pager):
    assert pager.ack().outcome == (404, "not_found")
    pager.fire()
    seen = pager.view()["occurrence"]
    pager.fire(severity="P1")
    resolve = {"key": "db", "status": "resolved"}
    assert pager.ack(occurrence=seen).outcome == (409, "changed")
    assert world.post("/v1/alerts", resolve | {"occurrence": seen}).outcome == (409, "changed")
    assert (pager.told(), pager.view()["is_firing"]) == (["P1"], True)
    assert (
        world.post("/v1/alerts", resolve | {"occurrence": pager.view()["occurrence"]}).status == 202
    )
    assert (pager.told(), pager.ack().outcome) == (["P1", "resolved"], (409, "changed"))


@pytest.mark.parametrize("window", ["1m", "1h"])
@pytest.mark.parametrize("act", [None, Pager.ack, Pager.resolve])
def test_a_later_channel_hears_only_of_what_nobody_has_seen_to(world, pager, act, window):
    world.configure(channels={"ops": channel("ops"), "boss": channel("boss", after="10m")})
    pager.fire(dedupe_for=window)
    world.run_for("9m")
    assert (pager.told("boss"), held(pager, "db")) == ([], [("boss", "delayed", None)])
    if act:
        act(pager)
    world.run_for("61s", step=1)
    assert pager.told("boss") == ([] if act else ["P2"])
    pager.resolve()
    world.run_for("20m")
    assert pager.told("boss") == ([] if act else ["P2", "resolved"])


def test_repeats_neither_put_off_an_escalation_nor_pile_up_behind_it(world, pager):
    world.configure(channels={"boss": channel("boss", after="10m")})
    for _ in range(5):
        pager.fire(dedupe_for="1m")
        world.run_for("121s")
    assert pager.told("boss") == ["P2"]


def test_a_p0_is_never_delayed_or_inhibited(world, pager):
    world.configure(channels={"ops": channel("ops", after="10m")}, inhibit=DATABASE)
    pager.fire("db/down", "P0")
    world.settle()
    pager.fire("api/errors", "P0")
    assert pager.told(key="api/errors") == ["P0"]


@pytest.mark.parametrize("ends_by", ["resolve", "window", "push"])
def test_a_target_is_held_until_its_source_ends_unless_it_was_resolved(world, pager, ends_by):
    world.configure(inhibit=DATABASE)
    pager.fire("api/before")
    pager.fire("db/down", "P1", dedupe_for="30m" if ends_by == "window" else "1d")
    pager.fire("api/mended")
    world.settle()
    pager.fire("api/brief", dedupe_for="1m")
    world.run_for("29m")
    assert held(pager, "api/brief") == [("ops", "inhibited", "db/down")]
    pager.resolve("api/mended")
    world.settle()
    if ends_by == "resolve":
        pager.resolve("db/down")
    elif ends_by == "push":
        world.configure()
    world.run_for("1s" if ends_by == "resolve" else "70s", step=1)
    assert (pager.told(key="api/brief"), pager.told(key="api/mended")) == (["P2"], [])


def test_whoever_was_told_of_a_target_hears_of_its_end(world, pager):
    world.configure(channels={"ops": channel("ops", remind_every="5m")}, inhibit=DATABASE)
    pager.fire("api/errors")
    world.settle()
    pager.fire("db/down")
    world.run_for("12m")
    pager.resolve("api/errors")
    assert pager.told(key="api/errors") == ["P2", "resolved"]


@pytest.mark.parametrize("why", ["not taken", "silenced", "refused"])
def test_a_source_that_a_channel_was_not_told_of_holds_nothing_from_it(world, pager, why):
    ops = channel("ops", exclude="db/*") if why == "not taken" else channel("ops")
    world.configure(channels={"ops": ops, "all": channel("all")}, inhibit=DATABASE)
    if why == "silenced":
        pager.silence("db/")
    world.web.answers["ops"] = lambda sent: (
        400 if why == "refused" and "db/" in sent.data["key"] else 200
    )
    pager.fire("db/down")
    world.run_for("5s", step=1)
    pager.fire("api/errors")
    world.run_for("20s", step=1)
    assert pager.told("ops", "api/errors") == ["P2"]
    assert pager.told("all", "api/errors") == (["P2"] if why == "silenced" else [])


@pytest.mark.parametrize(
    ("labels", "told"), [({"cluster": "a"}, []), ({"cluster": "b"}, ["P2"]), ({}, ["P2"])]
)
def test_equal_asks_that_labels_agree(world, pager, labels, told):
    world.configure(inhibit={"database": DATABASE["database"] | {"equal": ["cluster"]}})
    pager.fire("db/down", labels={"cluster": "a"})
    world.settle()
    pager.fire("api/errors", labels=labels)
    assert pager.told(key="api/errors") == told


@pytest.mark.parametrize("ring", ["ab", "abc"])
def test_alerts_that_inhibit_each_other_leave_somebody_told(world, pager, ring):
    pairs = zip(ring, ring[1:] + ring[0], strict=True)
    rules = {one: {"source": {"match": one}, "target": {"match": other}} for one, other in pairs}
    world.configure(channels={"ops": channel("ops", remind_every="5m")}, inhibit=rules)
    for key in ring:
        pager.fire(key)
    world.run_for("12m")
    assert max(len(pager.told(key=key)) for key in ring) == 3


def test_a_dry_run_says_what_would_hold_an_alert_back_and_changes_nothing(world, pager):
    channels = {"ops": channel("ops"), "boss": channel("boss", after="10m", match="api/*")}
    world.configure(channels=channels | {"web": channel("web", match="web/*")}, inhibit=DATABASE)
    pager.fire("db/down")
    pager.silence("web/")
    world.settle()
    stored = dict(world.tap.store.items)

    def dry_run(key):
        answer = world.post("/v1/alerts?dry_run=true", {"key": key, "title": "Slow"})
        holds = {each["channel"]: each["reason"] for each in answer.json.get("held", [])}
        return answer["reason"], answer["channels"], holds

    assert dry_run("api/slow") == (
        "first",
        ["ops", "boss"],
        {"ops": "inhibited", "boss": "delayed"},
    )
    assert dry_run("web/slow") == (
        "silenced",
        ["ops", "web"],
        {"ops": "silenced", "web": "silenced"},
    )
    assert dry_run("db/down") == ("duplicate", ["ops"], {})
    assert (world.tap.store.items, world.queues.messages) == (stored, [])


def test_a_silence_that_ends_before_the_page_is_due_does_not_cancel_it(world, pager):
    world.configure(channels={"ops": channel("ops", after="10m")})
    pager.fire(severity="P1", dedupe_for="1m")
    world.run_for("3m")
    for silence in [pager.silence("db", "1h"), pager.silence("db", "2h")]:
        world.call("DELETE", f"/v1/silences/{silence['id']}")
        world.run_for("1m")
    world.run_for("6m")
    assert pager.told() == ["P1"]


@pytest.mark.parametrize("silence", ["50s", "5m"])
def test_an_alert_that_was_muted_for_all_of_its_window_does_not_escalate(world, pager, silence):
    world.configure(channels={"ops": channel("ops", after="10m")})
    pager.silence("db", silence)
    pager.fire(severity="P1", dedupe_for="10s")
    world.run_for("12m")
    assert pager.told() == []


def test_a_chat_that_heard_who_has_a_flapping_key_hears_that_it_fires_again(world, pager):
    world.configure(channels={"chat": SLACK})
    for _ in range(4):
        pager.resolve()
        pager.fire(severity="P1")
        world.run_for("30s")
    pager.ack()
    world.run_for("30s")
    heard = len(world.web.at("chat"))
    pager.resolve()
    pager.fire(severity="P1", title="Down again")
    world.run_for("30s")
    assert ["Down again" in str(each.json) for each in world.web.at("chat")[heard:]] == [True]


def test_a_resolve_says_if_nobody_has_raised_its_key(world, pager):
    pager.fire()
    assert [pager.resolve(key).json.get("unknown_key") for key in ("db", "bd")] == [None, True]
