"""From the claim to the orchestrator, through the outbox."""

import pytest

from dibs.system.web import Answer
from tests.support.shop import Shop


@pytest.fixture
def world(quick):
    return quick


def test_a_start_says_how_to_hold_the_claim(world, shop):
    deployment = shop.publish(revision="a", source={"repo": "x"})
    world.settle()
    (start,) = world.web.at("builds")
    base = f"https://dibs.test/v1/apps/shop/deployments/{deployment['id']}"
    assert start.data["deployment"] == deployment.json
    assert (start.data["heartbeat_url"], start.data["finish_url"]) == (
        f"{base}/heartbeat",
        f"{base}/finish",
    )
    assert shop.finish(shop.starts[0], url="https://shop.test")["url"] == "https://shop.test"


def test_a_caller_that_builds_involves_no_orchestrator(world, shop):
    shop.cancel(shop.claim())
    world.run_for("7m")
    assert world.web.at("builds") == []


def test_a_stream_record_that_comes_again_starts_nothing(world, shop):
    shop.publish()
    record = world.tap.stream[0]
    world.settle()
    for _ in range(2):
        world.advance("4m")
        shop.heartbeat(shop.starts[0])
    world.tap.stream.append(record)
    world.settle()
    assert len(shop.starts) == 1


def test_the_sweep_resends_a_start_that_the_stream_lost(world, shop):
    shop.publish()
    world.tap.stream.clear()
    world.run_for("2m")
    assert len(shop.starts) == 1


def test_heartbeats_wake_nobody(world, shop):
    claim = shop.claim()
    world.settle()
    shop.heartbeat(claim, phase="x")
    assert world.tap.stream == []


def test_the_build_starts_when_the_orchestrator_recovers(world, shop):
    world.web.answers["builds"] = 500
    deployment = shop.publish()
    world.run_for("2m")
    assert shop.read(deployment)["phase"] == "The orchestrator answered 500"
    del world.web.answers["builds"]
    world.run_for("30s")
    assert (len(shop.starts), shop.read(deployment)["phase"]) == (1, None)
    assert len({each.headers["webhook-id"] for each in world.web.tried}) == 1


def test_an_orchestrator_that_stays_down_fails_the_deployment_with_the_reason(world, shop):
    world.web.answers["builds"] = 503
    deployment = shop.publish()
    world.run_for("6m")
    ended = shop.read(deployment)
    assert ended["status"] == "failed"
    assert "answered 503" in ended["error"] and "dibs.toml" in ended["error"]


@pytest.mark.parametrize("status", [301, 401, 410])
def test_a_refusal_that_cannot_pass_fails_it_at_once(world, shop, status):
    world.web.answers["builds"] = status
    deployment = shop.publish()
    world.settle()
    assert f"answered {status}" in shop.read(deployment)["error"]


def test_retry_after_is_obeyed(world, shop):
    world.web.answers["builds"] = Answer(429, {"retry-after": "90"}, b"")
    shop.publish()
    world.run_for("80s")
    assert len(world.web.tried) == 1
    world.run_for("20s")
    assert len(world.web.tried) == 2


def test_a_failing_start_holds_up_no_other_app(world, shop):
    world.web.answers["builds"] = lambda s: 500 if s.data["deployment"]["app"] == "shop" else 200
    shop.publish()
    Shop(world, "blog").publish()
    world.settle()
    assert [each["app"] for each in shop.starts] == ["blog"]


def test_a_build_cancelled_before_its_start_never_starts(world, shop):
    shop.cancel(deployment := shop.publish())
    world.settle()
    assert (shop.starts, shop.status(deployment)) == ([], "cancelled")


def test_the_abandoned_build_is_stopped_before_the_next_starts(world, shop):
    shop.publish()
    world.settle()
    world.advance("6m")
    shop.publish()
    world.settle()
    events = [(each.type, each.data["deployment"]["fence"]) for each in world.web.at("builds")]
    assert events == [("deployment.start", 1), ("deployment.stop", 1), ("deployment.start", 2)]


def test_with_no_orchestrator_a_publish_says_what_to_do(world, shop):
    world.configure(orchestrator=None)
    refused = shop.publish()
    assert refused.outcome == (409, "no_orchestrator")
    assert "[orchestrator]" in refused["detail"]
    assert shop.claim().status == 201
