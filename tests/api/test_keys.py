import re

import jwt
import pytest
from botocore.exceptions import EndpointConnectionError

from dibs import wiring
from dibs.features.keys.revocation import MOST_REVOKED
from tests.support.shop import Shop
from tests.support.world import template

OPEN = {"GET /v1/health", "GET /", "GET /page/{file}", "GET /openapi.json"}
WIRED = [f"{event['Method']} {event['Path']}" for _, event in template().events("HttpApi")]
ROUTES = [route for route in WIRED if "{secret}" not in route]  # A ping's URL is its credential.
EXCHANGE = "POST /v1/keys/exchange"  # It takes an OIDC token, and no key.


def attempt(world, route, app="shop", **options):
    method, path = route.replace("{app}", app).replace("{file}", "dibs.js").split()
    return world.call(method, re.sub(r"\{\w+\}", "x", path), **options)


def test_the_template_and_the_code_have_the_same_routes():
    assert sorted(WIRED) == sorted(route.key for route in wiring.routes())


@pytest.mark.parametrize("route", sorted(set(ROUTES) - {EXCHANGE}))
def test_only_the_open_routes_work_without_a_key(quick, route):
    for header in ("", "Bearer", "Bearer nonsense", "Bearer é", f"Basic {quick.admin}"):
        answer = attempt(quick, route, headers={"authorization": header})
        assert answer.outcome == (200 if route in OPEN else (401, "unauthorized"))
    assert not quick.tap.calls


@pytest.mark.parametrize("scope", ["publish", "admin"])
@pytest.mark.parametrize(
    "route", sorted(set(ROUTES) - OPEN - {EXCHANGE, "GET /v1/apps", "GET /v1/me", "GET /v1/events"})
)
def test_a_key_limited_to_one_customer_reaches_nothing_else(quick, route, scope):
    key = quick.key(scope, "build", "read", apps=["acme-*", "blog"])
    for app in ("shop", "acme", "blog2", "Acme-shop"):
        assert attempt(quick, route, app, key=key).outcome == (403, "forbidden")
    assert not quick.tap.calls


def test_a_limited_key_is_told_about_itself_without_a_look_at_the_table(quick):
    me = quick.get("/v1/me", key=quick.key("publish", apps=["acme-*"]))
    assert (me["scopes"], me["apps"]) == (["publish"], ["acme-*"])
    assert not quick.tap.calls


def test_a_limited_key_lists_only_its_apps(quick):
    for name in ("acme", "acme-a", "acme-b", "blog", "blog2", "shop"):
        Shop(quick, name).publish()
    key = quick.key("publish", apps=["blog", "acme-*", "acme-a", "absent"])
    first = quick.get("/v1/apps?limit=2", key=key)
    rest = quick.get(f"/v1/apps?after={first['next']}", key=key)
    assert [each["app"] for each in first["items"] + rest["items"]] == ["acme-a", "acme-b", "blog"]


@pytest.mark.parametrize(
    ("scope", "built_by", "status"),
    [
        ("publish", "orchestrator", 201),
        ("publish", "caller", 403),
        ("build", "caller", 201),
        ("build", "orchestrator", 403),
        ("read", "orchestrator", 403),
        ("alert", "caller", 403),
    ],
)
def test_building_needs_its_own_scope(quick, scope, built_by, status):
    answer = quick.post("/v1/apps/shop/deployments", {"built_by": built_by}, key=quick.key(scope))
    assert answer.status == status


def test_a_token_works_for_its_own_attempt_and_nothing_else(quick):
    shop = Shop(quick)
    old, new = shop.ship(), shop.claim()
    for credential in (old["token"], quick.admin):
        assert shop.finish({"id": new["id"], "token": credential}).outcome == (403, "forbidden")
    for route in set(ROUTES) - OPEN - {EXCHANGE}:
        assert attempt(quick, route, key=new["token"]).outcome == (403, "forbidden")


def test_a_key_that_dibs_did_not_sign_is_refused(quick):
    claims = jwt.decode(quick.admin.removeprefix("dibs_"), options={"verify_signature": False})
    for other in (jwt.encode(claims, "another secret" * 3), jwt.encode(claims, None, "none")):
        assert quick.get("/v1/apps", key=f"dibs_{other}").status == 401


def test_a_key_expires(quick):
    key = quick.post("/v1/keys", {"scopes": ["READ"], "expires_in": "1h"})["key"]
    quick.advance("59m")
    assert quick.get("/v1/apps", key=key).status == 200
    quick.advance("2m")
    assert "expired" in quick.get("/v1/apps", key=key)["detail"]


def test_revocation_reaches_every_replica_within_a_minute(world):
    keys = [world.post("/v1/keys", {"scopes": ["read"]}) for _ in range(3)]
    other = world.replica()
    assert world.get("/v1/apps", key=keys[0]["key"], on=other).status == 200
    world.tap.before("put", "revoked", lambda: world.call("DELETE", f"/v1/keys/{keys[1]['id']}"))
    assert world.call("DELETE", f"/v1/keys/{keys[0]['id']}").status == 200
    world.run_for("59s")
    assert [world.get("/v1/apps", key=k["key"], on=other).status for k in keys] == [401, 401, 200]


def test_the_list_of_revoked_keys_has_a_limit_and_forgets_expired_ones(quick):
    def revoke_a_new_key():
        key = quick.post("/v1/keys", {"scopes": ["read"], "expires_in": "1h"})
        return quick.call("DELETE", f"/v1/keys/{key['id']}").outcome

    assert {revoke_a_new_key() for _ in range(MOST_REVOKED)} == {200}
    quick.tap.stream[:-1] = []
    quick.settle()
    assert len(quick.services.settings.revoked.ids) == MOST_REVOKED
    assert revoke_a_new_key() == (409, "limit_reached")
    quick.advance("25h")
    assert revoke_a_new_key() == 200


def test_settings_are_served_stale_while_parameter_store_is_down(quick):
    def down(**_):
        raise EndpointConnectionError(endpoint_url="ssm")

    quick.aws.clients["ssm"].get_parameters = down
    quick.advance("1h")
    assert quick.get("/v1/apps").status == 200
    assert quick.get("/v1/apps", on=quick.replica()).outcome == (503, "store_unreachable")


def test_a_refusal_has_a_field_for_a_key_that_this_dibs_did_not_sign(quick):
    expired = quick.key("read", expires_in="1s")
    quick.advance("2s")
    answers = [quick.get("/v1/apps", key=each) for each in (expired, "dibs_unsigned")]
    assert [(each.status, each.json.get("not_issued")) for each in answers] == [
        (401, None),
        (401, True),
    ]
