"""Subscribers hear of every start and every ending."""

import json

import pytest
from standardwebhooks import Webhook

from dibs.config.reader import parse_config
from dibs.model.codec import Invalid
from tests.support.shop import Shop
from tests.support.world import SECRET, hook

LARGE = {"note": "x" * 300}


@pytest.fixture
def world(quick):
    quick.configure(subscribers={"platform": hook("platform"), "audit": hook("audit")})
    return quick


def heard(world, host="platform"):
    world.settle()
    told = [(each.type, each.data["deployment"]) for each in world.web.at(host)]
    return [(event.removeprefix("deployment."), d["revision"], d["status"]) for event, d in told]


def test_events_are_signed_and_show_the_deployment_as_the_api_does(world, shop):
    first = shop.claim(revision="a")
    second = shop.claim(revision="b", source=LARGE, force=True)
    shown = [shop.read(first).json]
    shop.finish(first)
    shown += [shop.read(first).json, shop.read(second).json]
    shop.finish(second, "failed", error="No space left")
    shown += [shop.read(second).json]
    world.settle()
    sent = world.web.at("platform")
    assert [each.data for each in sent] == [{"deployment": each} for each in shown]
    assert [each.type for each in sent] == ["deployment.started", "deployment.finished"] * 2
    assert (shown[3]["source"], sent[3].json["timestamp"]) == (LARGE, shown[3]["finished_at"])
    body, headers = json.dumps(sent[0].json, separators=(",", ":")), sent[0].headers
    signature = Webhook(SECRET).sign(headers["webhook-id"], world.clock.now(), body)
    assert headers["webhook-signature"] == signature


def test_one_write_that_ends_many_tells_of_each_and_then_of_the_next_start(world, shop):
    a, _, _, d = (shop.claim(revision=each) for each in "abcd")
    shop.finish(a)
    shop.claim(revision="e")
    shop.finish(d)
    assert heard(world)[2:] == [
        ("started", "d", "building"),
        ("finished", "b", "superseded"),
        ("finished", "c", "superseded"),
        ("finished", "d", "succeeded"),
        ("started", "e", "building"),
    ]


def test_an_unpublish_tells_of_every_queued_deployment(world, shop):
    for number in range(30):
        shop.claim(revision=str(number), queue="all")
    shop.unpublish()
    assert heard(world)[1:] == [("finished", str(number), "cancelled") for number in range(1, 30)]


def test_takeovers_in_one_write_are_told_once_each(world, shop):
    for revision in "abc":
        last = shop.claim(revision=revision)
        world.advance("6m")
    shop.heartbeat(last)
    shop.finish(last)
    endings = {"a": "abandoned", "b": "abandoned", "c": "succeeded"}
    assert heard(world) == [
        told
        for revision, ending in endings.items()
        for told in [("started", revision, "building"), ("finished", revision, ending)]
    ]


def test_every_ending_of_a_run_is_told_and_events_narrows_what_is_sent(world, shop):
    world.configure(subscribers={"platform": {**hook("platform"), "events": ["run.finished"]}})
    shop.ship()
    run = world.post("/v1/jobs/meter/runs", {"every": "1h"})
    path = f"/v1/jobs/meter/runs/{run['id']}/finish"
    finished = world.post(path, {"status": "succeeded"}, key=run["token"])
    world.advance("1h")
    world.post("/v1/jobs/meter/runs", {"every": "1h"})
    world.advance("3h")
    world.run_for("2m")
    sent = world.web.at("platform")
    assert (sent[0].type, sent[0].data) == ("run.finished", {"run": finished.json})
    assert [each.data["run"]["status"] for each in sent] == ["succeeded", "dead", "missed"]


def test_a_failing_subscriber_holds_up_nothing_else_and_catches_up_in_order(world, shop):
    world.web.answers["platform"] = lambda sent: 503 if "shop" in str(sent.data) else 200
    shop.ship(revision="a")
    shop.publish(revision="b")
    Shop(world, "blog").claim(revision="z")
    world.run_for("2m")
    assert (len(shop.starts), len(heard(world, "audit"))) == (1, 4)
    assert heard(world) == [("started", "z", "building")]
    del world.web.answers["platform"]
    world.run_for("1m")
    assert heard(world)[1:] == [each for each in heard(world, "audit") if "z" not in each]
    tried = [each.headers["webhook-id"] for each in world.web.tried if each.host == "platform"]
    assert len(set(tried)) == 4 < len(tried)


def test_a_change_that_is_relayed_again_keeps_its_webhook_id(world, shop):
    shop.claim()
    records = list(world.tap.stream)
    world.settle()
    world.advance("6m")
    world.tap.stream += records
    world.settle()
    first, again = world.web.at("platform")
    assert first.headers["webhook-id"] == again.headers["webhook-id"]


@pytest.mark.parametrize(("status", "after"), [(404, "1m"), (500, "62m")])
def test_a_subscriber_that_cannot_be_told_raises_an_alert(world, shop, status, after):
    world.web.answers["platform"] = status
    shop.ship()
    world.run_for(after, step=30)
    (alert,) = world.get("/v1/alerts")["items"]
    assert alert["key"] == "dibs/undeliverable/subscriber/platform"
    assert f"answered {status}" in alert["body"]


@pytest.mark.parametrize(("is_known_after", "told"), [("45s", 2), ("3m", 0)])
def test_events_wait_for_a_push_to_spread_and_a_removed_subscribers_are_dropped(
    world, shop, is_known_after, told
):
    shop.ship()
    world.relay()
    world.configure()
    world.run_for(is_known_after)
    world.configure(subscribers={"platform": hook("platform")})
    world.run_for("2m")
    assert (len(heard(world)), world.queues.messages, world.web.at("ops")) == (told, [], [])


def test_with_no_subscriber_for_it_a_success_is_only_logged(world, shop):
    for subscribers in {}, {"platform": {**hook("platform"), "events": ["run.finished"]}}:
        world.configure(subscribers=subscribers)
        claim = shop.claim()
        world.settle()
        shop.finish(claim)
        world.relay()
        assert [each.effect.tag() for each in world.queues.messages] == ["LogEvent"]


@pytest.mark.parametrize("events", ['["deployment.start"]', "[]"])
def test_an_unknown_event_or_an_empty_list_is_refused(events):
    text = f'[subscribers.a]\nurl = "https://a.test"\nsecret = "{SECRET}"\nevents = {events}'
    with pytest.raises(Invalid, match=r"subscribers\.a\.events"):
        parse_config(text, {})
