"""Listing and revoking keys, and what a key for one customer reaches."""

from itertools import product
from unittest.mock import Mock

import pytest

from dibs.features.keys import signing
from dibs.model.events import DIBS
from dibs.model.keys import id_of
from dibs.model.limits import Limit
from tests.support.shop import Shop


def create(world, name=None, **fields):
    return world.post("/v1/keys", {"scopes": ["read"], "name": name, **fields})


def revoke(world, key_id):
    return world.call("DELETE", f"/v1/keys/{key_id}")


def test_the_list_says_what_a_key_is_and_who_made_it_but_not_the_key(world):
    made = create(world, "ci", apps=["shop"], expires_in="30d")
    (listed,) = world.get("/v1/keys")["items"]
    assert listed.pop("created_at")
    assert listed == {
        "id": made["id"],
        "name": "ci",
        "scopes": ["read"],
        "apps": ["shop"],
        **dict.fromkeys(["jobs", "locks", "alerts", "inboxes"]),
        "created_by": id_of(world.admin),
        "creator": "admin",
        "expires_at": made["expires_at"],
        "status": "active",
    }


def test_a_key_is_listed_as_active_only_if_it_works(quick):
    keys = {"retired": create(quick, "retired")}
    signing.rotate(quick.services.settings, DIBS, quick.clock.now())
    quick.advance("3m")
    quick.admin = quick.key("admin")
    keys |= {name: create(quick, name) for name in ("active", "revoked")}
    keys["expired"] = create(quick, "expired", expires_in="2h")
    signing.retire(quick.services.settings, DIBS, quick.clock.now())
    assert revoke(quick, keys["revoked"]["id"])["record"]["status"] == "revoked"
    quick.settle()
    quick.advance("3h")
    listed = {each["name"]: each["status"] for each in quick.get("/v1/keys")["items"]}
    assert listed == {name: name for name in keys}
    working = [name for name in keys if quick.get("/v1/apps", key=keys[name]["key"]).status == 200]
    assert working == ["active"]


def test_a_key_that_expires_within_the_hour_needs_no_table(quick):
    assert create(quick, expires_in="1h").status == 201
    assert not quick.tap.calls


def test_no_lasting_key_is_given_out_without_its_record(quick):
    quick.tap.down = True
    assert create(quick).outcome == (503, "store_unreachable")


def test_a_key_with_no_record_is_revoked_and_the_answer_says_so(quick):
    key = quick.key("read")
    assert revoke(quick, id_of(key)).json == {"id": id_of(key), "record": None, "descendants": []}
    quick.run_for("59s")
    assert quick.get("/v1/apps", key=key).status == 401


@pytest.mark.parametrize("separator", "-._")
def test_no_choice_of_names_gives_two_customers_the_same_app(separator):
    names = ["a" + "".join(rest) for n in range(4) for rest in product("a-._", repeat=n)]
    for customer, own in product(names, names[:21]):
        app = f"{customer}{separator}{own}"
        owners = [name for name in names if Limit.APPS.covers(f"{name}{separator}*", app)]
        assert len(owners) <= 1 if separator in own else owners == [customer]


def test_a_customers_key_neither_publishes_nor_lists_a_longer_named_customers_app(quick):
    for name in ("acme-corp-site", "acme-shop"):
        Shop(quick, name).publish()
    key = quick.key("publish", apps=["acme-*"])
    assert quick.post("/v1/apps/acme-corp-site/deployments", key=key).status == 403
    assert [each["app"] for each in quick.get("/v1/apps", key=key)["items"]] == ["acme-shop"]


@pytest.fixture
def slow_refresh(quick, monkeypatch):
    """A replica that gave up on a refresh. `thaw` lets that end, with what it read back then."""
    replica, ssm = quick.replica(), quick.aws.clients["ssm"]
    key = create(quick)
    quick.get("/v1/apps", on=replica)
    quick.advance("46s")
    abandoned, old = [], dict(ssm.values)

    def abandon(_seconds, work):
        abandoned.append(work)
        raise TimeoutError

    def thaw():
        with monkeypatch.context() as patch:
            patch.setattr(ssm, "values", old)
            abandoned[0]()

    with monkeypatch.context() as patch:
        patch.setattr(quick.clock, "within", abandon)
        assert quick.get("/v1/apps", key=key["key"], on=replica).status == 200
    revoke(quick, key["id"])
    quick.run_for("2m")
    return thaw, lambda: quick.get("/v1/apps", key=key["key"], on=replica).status


def test_a_refresh_that_ends_after_a_thaw_does_not_pass_for_fresh(slow_refresh):
    thaw, status = slow_refresh
    thaw()
    assert status() == 401


def test_a_refresh_that_ends_after_a_newer_one_does_not_undo_it(quick, slow_refresh):
    thaw, status = slow_refresh
    assert status() == 401
    thaw()
    quick.clock.within = Mock(side_effect=TimeoutError)
    assert status() == 401


def test_an_idle_function_waits_for_a_slow_refresh_before_it_trusts_a_key(quick, slow_refresh):
    def takes_a_second(seconds, work):
        if seconds < 1:
            raise TimeoutError
        return work()

    quick.clock.within = takes_a_second
    assert slow_refresh[1]() == 401
