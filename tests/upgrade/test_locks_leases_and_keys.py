"""What 0.2.0 gave its callers is still theirs."""

from types import SimpleNamespace

import pytest

from tests.support.live import eventually
from tests.upgrade.calls import CLAIM_LOST, ok, path_of, send_mail

pytestmark = pytest.mark.slow

INBOXES = {
    "default": {"type": "ses", "domain": "inbox.test"},
    "single": {"type": "ses", "address": "only@single.test"},
}
SHOP_KEY = {"name": "shop-ci", "scopes": ["read"], "apps": ["shop"], "expires_in": "90d"}


def leave_keys(old, left):
    def create(**request):
        return ok(old.claim("/v1/keys", {"scopes": ["read"], **request}))

    for app in ("shop", "blog"):
        old.ship(app, "v1")
    left.listed = ok(old.claim("/v1/keys", SHOP_KEY, "shop-ci"))
    left.unlisted, left.to_revoke = create(expires_in="1h"), [create(), create(expires_in="1h")]
    left.revoked = [create(), create(expires_in="1h")]
    for each in left.revoked:
        ok(old.send("DELETE", f"/v1/keys/{each['id']}"))
    for each in left.revoked:
        eventually(lambda each=each: is_refused(old, each))


def leave_leases(old, left):
    left.leases = {inbox: ok(old.lease(inbox, inbox)) for inbox in INBOXES}
    for lease in left.leases.values():
        send_mail(old.server, lease, "Before")


def leave_locks(old, left):
    ok(old.finish(ok(old.lock("idle"))))
    left.broken = ok(old.lock("broken"))
    ok(old.send("DELETE", path_of(left.broken)))
    left.pool = [ok(old.lock("pool", limit=2)) for _ in range(2)]
    ok(old.heartbeat(left.pool[0], phase="testing", logs_url="https://logs.test/1"))
    left.line = [ok(old.lock("migrate", f"hold-{n}", owner=f"host-{n}")) for n in range(3)]


def is_refused(api, key):
    return api.send("GET", "/v1/apps", key=key["key"]).status == 401


@pytest.fixture(scope="module")
def left(handover):
    left = SimpleNamespace()
    with handover.before({"inboxes": INBOXES}) as old:
        for leave in (leave_keys, leave_leases, leave_locks):
            leave(old, left)
        for state in ("running", "paused", "gone"):
            ok(old.send("PUT", f"/v1/workspaces/{state}", {"sandbox_id": state, "state": state}))
        for lease in left.leases.values():
            path = f"/v1/leases/{lease['id']}"
            handover.remember(path, f"{path}/message", f"{path}/messages")
        handover.remember(
            "/v1/keys",
            "/v1/me",
            "/v1/workspaces",
            "/v1/locks/pool",
            *(f"/v1/locks/{lock}/holds" for lock in ("idle", "broken", "pool")),
        )
    return left


def test_every_answer_still_holds_all_that_it_held(api, handover):
    handover.assert_nothing_forgotten()


def test_a_lock_goes_to_its_waiters_in_order_of_arrival(api, left):
    first, second, third = left.line
    assert api.lock("migrate", "hold-0", owner="host-0")["id"] == first["id"]
    assert [api.poll(each)["position"] for each in (second, third)] == [1, 2]
    assert api.lock("migrate", wait=False).outcome == (409, "lock_held")
    ok(api.heartbeat(first))
    ok(api.finish(first))
    assert api.poll(third)["status"] == "waiting"
    for fence, waiter in enumerate((second, third), first["fence"] + 1):
        held = api.poll(waiter)
        assert (held["status"], held["fence"]) == ("held", fence)
        ok(api.finish(waiter))


def test_a_pool_keeps_its_limit_and_its_slots(api, left):
    assert api.lock("pool", limit=2, wait=False).outcome == (409, "lock_held")
    assert api.lock("pool", limit=3).outcome == (409, "limit_mismatch")
    ok(api.finish(left.pool[1]))
    assert ok(api.lock("pool", limit=2))["slot"] == left.pool[1]["slot"]
    assert ok(api.finish(left.pool[0]))["logs_url"] == "https://logs.test/1"


def test_a_free_lock_keeps_its_fence_and_a_broken_hold_stays_broken(api, left):
    assert api.heartbeat(left.broken).outcome == CLAIM_LOST
    assert [ok(api.lock(name))["fence"] for name in ("idle", "broken")] == [2, 2]


@pytest.mark.parametrize("inbox", INBOXES)
def test_a_lease_is_still_its_callers_and_gets_more_mail(api, left, inbox):
    lease = left.leases[inbox]
    assert ok(api.lease(inbox, inbox))["id"] == lease["id"]
    send_mail(api.server, lease, "After")
    mail = api.get(f"/v1/leases/{lease['id']}/messages")["items"]
    assert [each["subject"] for each in mail] == ["Before", "After"]


def test_a_single_address_stays_with_its_lease_until_that_is_released(api, left):
    assert api.lease("single").outcome == (409, "inbox_leased")
    ok(api.send("DELETE", f"/v1/leases/{left.leases['single']['id']}"))
    assert ok(api.lease("single"))["id"] != left.leases["single"]["id"]


def test_keys_keep_their_limits(api, left):
    for key, apps in ((left.listed, ["shop"]), (left.unlisted, ["blog", "shop"])):
        seen = ok(api.send("GET", "/v1/apps", key=key["key"]))["items"]
        assert [each["app"] for each in seen] == apps
        assert api.send("DELETE", "/v1/apps/shop", key=key["key"]).status == 403


def test_a_request_for_a_key_that_is_resent_gets_the_same_key(api, left):
    assert ok(api.claim("/v1/keys", SHOP_KEY, "shop-ci"))["id"] == left.listed["id"]


def test_a_claims_token_is_good_only_for_that_claim(api, left):
    assert api.heartbeat(left.pool[0] | {"token": left.broken["token"]}).status == 403


def test_a_key_can_be_revoked_and_those_that_were_stay_so(api, left):
    assert [is_refused(api, each) for each in left.revoked] == [True, True]
    for each in left.to_revoke:
        assert not is_refused(api, each)
        ok(api.send("DELETE", f"/v1/keys/{each['id']}"))
    eventually(lambda: all(is_refused(api, each) for each in left.to_revoke))
    assert [is_refused(api, each) for each in left.revoked] == [True, True]
