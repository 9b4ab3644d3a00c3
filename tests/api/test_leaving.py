"""Which keys end when someone leaves."""

from datetime import timedelta

import pytest

from dibs.features.keys.revocation import MOST_REVOKED
from dibs.features.keys.signing import ensure_keyring
from tests.formats.test_formats import SAMPLES, restore_rows
from tests.support.locker import Locker
from tests.support.meter import Meter
from tests.support.shop import Shop
from tests.support.team import Team


@pytest.fixture
def team(quick):
    return Team(quick)


def unlisted_chain(team, maker, length):
    keys = [maker]
    for n in range(length):
        keys.append(team.key(f"hour-{n}", by=keys[-1], expires_in="1h"))
    return keys[1:]


def statuses(answer):
    return {each["name"]: each["status"] for each in answer["descendants"]}


def test_unlisted_keys_end_with_any_of_their_makers_and_take_no_place(quick, team):
    leaver = team.key("leaver")
    chain = unlisted_chain(team, leaver, 4)
    team.dismiss(chain[2])
    assert team.works(leaver, *chain) == [True, True, True, False, False]
    team.dismiss(leaver, "?descendants=true")
    assert team.works(leaver, *chain) == [False] * 5
    assert quick.services.settings.revoked.ids == {leaver["id"], chain[2]["id"]}


def test_an_unlisted_key_does_not_outlast_its_maker(team):
    maker = team.key("maker", expires_in="10m")
    assert team.key("hour", by=maker, expires_in="1h")["expires_at"] == maker["expires_at"]


def test_an_unlisted_key_cannot_pass_for_someone_else(quick, team):
    first = team.key("first", by=team.key("leaver"), expires_in="1h")
    with team.acting_as(team.key("admin", by=first, expires_in="1h")):
        assert Shop(quick).claim()["actor"] == "admin (via leaver)"


def test_the_listed_keys_that_live_on_are_named_however_they_were_made(quick, team):
    leaver, other = team.key("leaver"), team.key("other")
    *_, last, too_deep = unlisted_chain(team, leaver, 5)
    forever = team.key("forever", by=last)
    grandchild = team.key("grandchild", "read", by=forever)
    creators = {each["name"]: each["creator"] for each in quick.get("/v1/keys")["items"]}
    assert creators["forever"] == "hour-3 (via leaver)"
    names = ["hour-4", "forever", "grandchild"]
    assert statuses(team.dismiss(leaver)) == dict.fromkeys(names, "active")
    assert team.works(too_deep, forever, grandchild) == [True] * 3
    visit = team.key("visit", by=forever, expires_in="1h")
    assert statuses(team.dismiss(leaver, "?descendants=true")) == dict.fromkeys(names, "revoked")
    assert team.works(too_deep, forever, grandchild, visit, other) == [False] * 4 + [True]
    assert sorted(each[2] for each in team.log("key.revoke")) == sorted(["leaver", *names])


def test_a_key_is_traced_after_its_makers_record_has_gone(quick, team):
    leaver = team.key("leaver")
    between = team.key("between", by=leaver, expires_in="2h")
    team.key("forever", by=between)
    quick.advance("40d")
    del quick.tap.store.items[f"key#{between['id']}", "-"]  # As the TTL does.
    assert statuses(team.revoke(leaver)) == {"forever": "active"}


def test_a_key_makes_nothing_that_lasts_while_its_revocation_spreads(quick, team):
    leaver = team.key("leaver")
    team.revoke(leaver)
    hour = team.key("hour", by=leaver, expires_in="1h")
    for maker in (leaver, hour):
        assert quick.post("/v1/keys", {"scopes": ["admin"]}, key=maker["key"]).status == 401
    assert statuses(team.dismiss(leaver)) == {}
    assert team.works(hour) == [False]


def test_a_key_is_not_handed_out_if_its_maker_is_revoked_while_it_is_made(quick, team):
    leaver = team.key("leaver")
    quick.tap.before("put", "key", lambda: team.revoke(leaver, "?descendants=true"))
    assert quick.post("/v1/keys", {"scopes": ["admin"]}, key=leaver["key"]).status == 401


@pytest.mark.parametrize("is_reply_lost", [False, True])
def test_a_key_that_a_descendant_makes_at_the_last_moment_is_revoked(quick, team, is_reply_lost):
    def make_one_more(perform):
        made.append(team.key("late", by=child))
        if is_reply_lost:
            perform()
        return perform()

    leaver, made = team.key("leaver"), []
    child = team.key("child", by=leaver)
    team.revoke(leaver)
    quick.tap.intercept("put", "revoked", make_one_more)
    team.dismiss(leaver, "?descendants=true")
    assert team.works(child, *made) == [False, False]


def test_expired_descendants_do_not_use_up_the_places(quick, team):
    leaver = team.key("leaver")
    for _ in range(MOST_REVOKED):
        team.key("nightly", "read", by=leaver, expires_in="2h")
    forever = team.key("forever", by=leaver)
    quick.tap.stream.clear()
    quick.advance("3h")
    team.dismiss(leaver, "?descendants=true")
    assert team.works(forever) == [False]
    assert len(quick.services.settings.revoked.ids) < MOST_REVOKED / 2


def test_checking_a_key_needs_no_table_and_a_claim_is_one_call(quick, team):
    team.dismiss(team.key("leaver"))
    *_, key = unlisted_chain(team, team.key("maker"), 4)
    shop, locker = Shop(quick), Locker(quick)
    quick.tap.calls.clear()
    with team.acting_as(key):
        assert team.works(key) == [True]
        build, hold, run = shop.claim(), locker.take(), Meter(quick).claim(every="1h")
    beats = [shop.heartbeat(build), locker.heartbeat(hold)]
    assert [each.status for each in (build, hold, run, *beats)] == [201, 201, 201, 200, 200]
    assert quick.tap.calls == {"update": 5}


@pytest.fixture
def old_key(quick):
    """The stores and the admin's key of 0.2.0."""
    restore_rows(quick, SAMPLES[2])
    quick.aws.clients["ssm"].values = dict(SAMPLES[2]["parameters"])
    quick.services.settings.forget()
    quick.admin = quick.key("admin")
    key = SAMPLES[2]["key"]
    return {"key": key, "id": quick.get("/v1/me", key=key)["key_id"]}


def test_a_key_of_the_last_release_acts_and_leaves_like_any_other(quick, team, old_key):
    shop = Shop(quick, "new")
    hour, forever = team.key("hour", by=old_key, expires_in="1h"), team.key("ever", by=old_key)
    with team.acting_as(old_key):
        build = shop.claim()
        shop.freeze()
    assert team.log("app.freeze+new") == [(old_key["id"], "app.freeze", "new", "Sale")]
    assert statuses(team.dismiss(old_key))["ever"] == "active"
    assert team.works(old_key, hour, forever) == [False, False, True]
    assert shop.heartbeat(build)["cancel"]


def test_a_key_that_carries_no_name_is_shown_by_that_of_its_record(quick, team):
    made, keyring = team.key("ci"), quick.services.settings.keyring
    as_before = keyring.sign({"jti": made["id"], "scopes": ["admin"]}, quick.clock.now())
    with team.acting_as({"key": f"dibs_{as_before}"}):
        assert Shop(quick).ship()["actor"] == Locker(quick).take()["actor"] == "ci"
        Meter(quick).run("failed", every="1h")
        Meter(quick).pause()
    job = Meter(quick).view()
    assert job["paused"]["actor"] == job["last"]["actor"] == "ci"
    assert [each["actor"] for each in team.events("search=shop")] == ["ci"]


def test_a_revocation_holds_though_the_clock_of_whoever_ran_init_was_ahead(quick, team):
    quick.aws.clients["ssm"].values.pop("/dibs/keyring")
    quick.services.settings.forget()
    ensure_keyring(quick.services.settings, quick.clock.now() + timedelta(hours=1))
    quick.admin = quick.key("admin")
    leavers = [team.key("first"), team.key("second")]
    for each in leavers:
        team.dismiss(each)
    assert team.works(*leavers) == [False, False]
