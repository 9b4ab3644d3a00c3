"""Today's code finishes the deployments that 0.2.0 left."""

from types import SimpleNamespace

import pytest

from tests.support.live import eventually
from tests.upgrade.calls import FIRING, RESOLVED, await_told, distinct, ok, path_of, starts, webhook
from tests.upgrade.handover import cut_down

pytestmark = pytest.mark.slow

SHIPPED = 20  # Enough that the oldest are only in the history.
LARGE_SOURCE = {"note": "x" * 3000}


@pytest.fixture(scope="module")
def left(handover):
    builder, pager, platform = (handover.receiver() for _ in range(3))
    left = SimpleNamespace(builder=builder, pager=pager, platform=platform)
    config = {
        "orchestrator": webhook(builder),
        "channels": {"pager": webhook(pager)},
        "subscribers": {"platform": {**platform.hook, "events": ["deployment.finished"]}},
    }
    with handover.before(config) as old:
        left.shipped = [
            old.ship("shop", f"v{n}", idempotency_key=f"shop-{n}", slug="store", sequence=n)
            for n in range(1, SHIPPED + 1)
        ]
        left.building = ok(old.publish("busy", "v1", "building", slug="pending"))
        ok(old.heartbeat(left.building, phase="migrating", logs_url="https://logs.test/1"))
        left.superseded = ok(old.publish("busy", "superseded"))
        left.queued = ok(old.publish("busy", "v2", "queued"))

        ok(old.publish("line", "v1", built_by="orchestrator"))
        [first] = eventually(lambda: starts(builder, "line"))
        eventually(lambda: old.get(path_of(first))["heartbeat_at"])
        for revision in ("v2", "v3"):
            ok(
                old.publish(
                    "line", revision, None, "orchestrator", queue="all", source=LARGE_SOURCE
                )
            )

        ok(old.publish("frozen", "v1", "thawed"))
        left.thawed = ok(old.publish("frozen", "v2", built_by="orchestrator"))
        old.freeze("frozen")
        ok(old.finish(ok(old.publish("frozen", "v1", "thawed"))))

        left.cancelling = ok(old.publish("cancelling", "v1"))
        ok(old.cancel(left.cancelling))
        ok(old.finish(ok(old.publish("broken", "v1")), "failed", error="The tests failed."))
        old.await_delivery("dibs/deployment/broken", "delivered")
        left.unpublished = old.ship("unpublished", "v1", slug="freed")
        ok(old.send("DELETE", "/v1/apps/unpublished"))

        apps = ("shop", "busy", "line", "frozen", "cancelling", "broken")
        handover.remember(
            "/v1/apps",
            "/v1/apps?order=attention",
            *(f"/v1/apps/{app}{tail}" for app in apps for tail in ("", "/deployments", "/queue")),
        )
    return left


def test_every_answer_still_holds_all_that_it_held(api, handover):
    handover.assert_nothing_forgotten()


def test_an_app_keeps_its_sequence_its_fence_and_its_history(api, left):
    for n in (SHIPPED, SHIPPED - 10):
        resent = api.publish("shop", f"v{n}", f"shop-{n}", slug="store", sequence=n)
        assert (resent.status, resent["id"]) == (200, left.shipped[n - 1]["id"])
    assert api.publish("shop", "other", f"shop-{SHIPPED}").status == 422
    assert api.publish("shop", "older", sequence=SHIPPED - 1).outcome == (409, "outdated")
    shipped = api.ship("shop", "newer", sequence=SHIPPED + 1)
    assert shipped["slug"] == "store" and shipped["fence"] > left.shipped[-1]["fence"]
    history = api.get("/v1/apps/shop/deployments")["items"]
    assert cut_down(history[1:], left.shipped) == left.shipped[::-1]


@pytest.mark.parametrize("slug", ["store", "pending"])
def test_a_slug_stays_with_its_app(api, slug):
    assert api.publish("rival", "v1", slug=slug).outcome == (409, "slug_taken")


def test_an_unpublished_app_keeps_its_fence_and_its_slug_stays_free(api, left):
    assert api.send("GET", "/v1/apps/unpublished").status == 404
    assert api.ship("heir", "v1", slug="freed")["slug"] == "freed"
    assert api.ship("unpublished", "v2")["fence"] > left.unpublished["fence"]


def test_a_commands_build_finishes_and_the_queued_one_takes_its_turn(api, left):
    resent = api.publish("busy", "v1", "building", slug="pending")
    assert (resent.status, resent["id"]) == (200, left.building["id"])
    assert api.publish("busy", "v2", "queued")["id"] == left.queued["id"]
    assert api.publish("busy", "v2")["deployment_id"] == left.queued["id"]
    assert ok(api.heartbeat(left.building))["cancel"] is False
    assert ok(api.finish(left.building))["logs_url"] == "https://logs.test/1"
    ok(api.heartbeat(left.queued))
    assert ok(api.finish(left.queued))["fence"] > left.building["fence"]
    assert api.get("/v1/apps/busy")["live"]["id"] == left.queued["id"]
    assert api.status(left.superseded) == "superseded"

    def finished():
        ended = (each.data["deployment"] for each in distinct(left.platform))
        return sorted(each["revision"] for each in ended if each["app"] == "busy")

    eventually(lambda: finished() == ["superseded", "v1", "v2"])


def test_an_orchestrator_finishes_its_build_and_gets_the_queued_ones_in_order(api, left):
    for done in range(3):
        [start] = eventually(lambda done=done: starts(left.builder, "line")[done:])
        ok(api.heartbeat(start))
        ok(api.finish(start))
    handed = [(s["revision"], s["fence"], s["source"]) for s in starts(left.builder, "line")]
    assert handed == [("v1", 1, None), ("v2", 2, LARGE_SOURCE), ("v3", 3, LARGE_SOURCE)]
    assert api.get("/v1/apps/line")["live"]["revision"] == "v3"


def test_a_freeze_holds_queued_work_until_it_is_lifted(api, left):
    assert api.publish("frozen", "v3").outcome == (409, "frozen")
    assert (api.status(left.thawed), starts(left.builder, "frozen")) == ("queued", [])
    ok(api.send("DELETE", "/v1/apps/frozen/freeze"))
    [start] = eventually(lambda: starts(left.builder, "frozen"))
    assert ok(api.finish(start))["id"] == left.thawed["id"]


def test_a_cancelled_build_is_still_told_to_stop(api, left):
    assert ok(api.heartbeat(left.cancelling))["cancel"] is True
    assert ok(api.finish(left.cancelling, "cancelled"))["status"] == "cancelled"


def test_a_success_resolves_the_alert_of_an_earlier_failure(api, left):
    api.ship("broken", "v2")
    await_told(left.pager, "dibs/deployment/broken", FIRING, RESOLVED)
