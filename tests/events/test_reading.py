"""Listing the log, subscribing to it, and the events of pushes and rotations."""

import pytest

from dibs.config.schema import Config
from dibs.features.events import routes
from dibs.features.keys import signing
from dibs.model.codec import convert
from dibs.model.events import Actor, Kind
from tests.support.locker import Locker
from tests.support.meter import Meter
from tests.support.pager import Pager
from tests.support.shop import Shop
from tests.support.team import Team
from tests.support.world import hook

OPERATOR = Actor("deployer (AWS)")


def freeze_for(world, *reasons):
    Shop(world).claim()
    for reason in reasons:
        Shop(world).freeze(reason)
    world.settle()


def reasons(events):
    return [each["reason"] for each in events]


def push(world, **sections):
    event = OPERATOR.event("config.push", Kind.CONFIG, "dibs", world.clock.now())
    world.services.settings.push_config(convert(sections, Config), event)
    world.advance("1s")


def test_pages_are_newest_first_and_a_new_event_does_not_shift_them(world):
    freeze_for(world, *"abcd")
    first = world.get("/v1/events?limit=2")
    freeze_for(world, "e")
    rest = world.get(f"/v1/events?limit=2&after={first['next']}")
    assert (reasons(first["items"] + rest["items"]), rest["next"]) == (list("dcba"), None)


def test_since_and_the_year_hold_though_the_table_has_deleted_nothing(quick, team):
    freeze_for(quick, "old")
    quick.advance("365d")
    Shop(quick).freeze("new")
    assert reasons(team.events("search=app.freeze&since=1h")) == ["new"]
    assert reasons(team.events("search=app.freeze")) == ["old", "new"]
    quick.advance("2d")
    assert reasons(team.events("search=app.freeze&since=3650d")) == ["new"]


def test_a_search_needs_every_word_in_any_field_and_case(quick, team):
    freeze_for(quick, "Black Friday", "Friday drinks")
    assert reasons(team.events("search=friday+SHOP+admin")) == ["Black Friday", "Friday drinks"]
    assert reasons(team.events("search=friday+black")) == ["Black Friday"]
    assert team.events("search=friday+blog") == []


def test_a_long_search_comes_in_pages_and_misses_nothing(quick, team, monkeypatch):
    monkeypatch.setattr(routes, "_MOST_READ", 3)
    freeze_for(quick, "rare", *"abcdefg")
    first = quick.get("/v1/events?search=rare")
    assert (first["items"], bool(first["next"])) == ([], True)
    assert reasons(team.events("search=rare")) == ["rare"]


@pytest.mark.parametrize("query", ["since=soon", "limit=0", "limit=1001", "actor=admin"])
def test_a_bad_query_is_refused(quick, query):
    assert quick.get(f"/v1/events?{query}").outcome == (400, "invalid_request")


SILENCED = {"silence db/*", "silence db/cpu*", "silence *"}
ALERTS = {"alert db/cpu", "alert web/cpu"}
ALL_BUT_KEYS = {"app shop", "app blog", "job meter", "lock shop", "config dibs"} | ALERTS | SILENCED


@pytest.mark.parametrize(
    ("scopes", "limits", "seen"),
    [
        ("admin", {}, ALL_BUT_KEYS | {"key shop"}),
        ("operate", {}, ALL_BUT_KEYS),
        ("read", {}, ALL_BUT_KEYS),
        ("publish", {}, {"app shop", "app blog"}),
        ("job lock", {}, {"job meter", "lock shop"}),
        ("alert", {}, ALERTS | SILENCED),
        ("silence", {}, SILENCED),
        ("inbox workspace", {}, set()),
        ("admin", {"apps": ["shop"]}, {"app shop"}),
        ("build", {"apps": ["blog"], "locks": ["shop"]}, {"app blog"}),
        ("read", {"locks": ["shop"], "jobs": ["other"]}, {"lock shop"}),
        ("read", {"alerts": ["db/*"]}, {"alert db/cpu", "silence db/*", "silence db/cpu*"}),
        ("read", {"alerts": ["db/cpu"]}, {"alert db/cpu"}),
    ],
)
def test_a_key_sees_only_the_events_of_what_it_may_read(quick, team, scopes, limits, seen):
    push(quick)
    team.key("shop")
    for name in ("shop", "blog"):
        Shop(quick, name).ship()
    Locker(quick, "shop").unlock(Locker(quick, "shop").take())
    Meter(quick).run(every="1h")
    Meter(quick).pause()
    for key in ("db/cpu", "web/cpu"):
        Pager(quick).fire(key)
    for terms in ({"prefix": "db/"}, {"prefix": "db/cpu"}, {"match": ["db/cpu", "web/cpu"]}):
        quick.post("/v1/silences", {"duration": "1h", **terms})
    events = team.events("limit=2", quick.key(*scopes.split(), **limits))
    assert sorted(f"{each['kind']} {each['subject']}" for each in events) == sorted(seen)


def test_only_a_subscriber_that_names_the_log_is_sent_it(quick, team):
    audit = {**hook("audit"), "events": ["event.logged"]}
    quick.configure(subscribers={"audit": audit, "platform": hook("platform")})
    quick.tap.lose_reply("put", "event")
    Shop(quick).ship()
    team.key("wall", "read")
    events = team.events()
    sent = [each.data["event"] for each in quick.web.at("audit", "event.logged")]
    assert (len(events), sorted(sent, key=lambda each: each["id"])) == (2, events)
    assert quick.web.at("platform") and not quick.web.at("platform", "event.logged")


def test_a_subscriber_that_fails_does_not_feed_the_log_with_its_own_failures(quick, team):
    quick.configure(subscribers={"audit": {**hook("audit"), "events": ["event.logged"]}})
    quick.web.answers["audit"] = 410
    team.key("wall", "read")
    quick.run_for("30m", step=60)
    assert [each["action"] for each in team.events()] == ["key.create", "alert.firing"]


def test_pushes_are_logged_once_and_told_with_nobody_asking(quick):
    for _ in range(3):
        push(quick, subscribers={"audit": {**hook("audit"), "events": ["event.logged"]}})
    quick.run_for("2m")
    assert len(quick.web.at("audit")) == 3
    quick.services = quick.replica()
    quick.run_for("6m")
    assert Team(quick).log() == [(OPERATOR.name, "config.push", "dibs", None)] * 3
    assert len(quick.web.at("audit")) == 3


def test_a_push_that_has_left_the_log_is_not_told_again(quick):
    push(quick, subscribers={"audit": {**hook("audit"), "events": ["event.logged"]}})
    quick.run_for("1m")
    quick.advance("400d")
    quick.tap.store.items.clear()  # As the TTL does.
    quick.services = quick.replica()
    quick.run_for("1m")
    assert len(quick.web.at("audit")) == 1


def test_a_rotation_and_a_retirement_are_logged(quick, team):
    settings = quick.services.settings
    old = settings.keyring.keys[0]
    new = signing.rotate(settings, OPERATOR, quick.clock.now())
    assert signing.retire(settings, OPERATOR, quick.clock.now()) == []
    quick.advance("3m")
    signing.retire(settings, OPERATOR, quick.clock.now())
    assert team.log(key=quick.key("admin")) == [
        (OPERATOR.name, "key.rotate", f"signing key {new.id}", None),
        (OPERATOR.name, "key.retire", f"signing key {old.id}", None),
    ]


@pytest.mark.parametrize("field", ["prefix", "match"])
def test_a_silence_is_logged_under_its_pattern_for_the_keys_that_cover_all_of_it(
    quick, team, field
):
    patterns = ["*/disk", "db/*/disk", "d?/disk"]
    for pattern in patterns:
        made = quick.post("/v1/silences", {field: pattern, "duration": "1h"})
        quick.call("DELETE", f"/v1/silences/{made['id']}")

    def seen(key=None):
        return [each["subject"] for each in team.events("search=disk", key)]

    assert seen()[::2] == seen()[1::2] == patterns
    assert seen(quick.key("read", alerts=["db/*", "d?/*"])) == ["db/*/disk"] * 2


def test_a_silence_with_a_prefix_and_a_narrower_match_is_logged_with_both(quick, team):
    quick.post("/v1/silences", {"prefix": "*/disk", "match": "db/*", "duration": "1h"})
    assert [each["subject"] for each in team.events("search=disk")] == ["db/*"]
