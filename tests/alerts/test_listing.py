"""The list of alerts, and each one's timeline."""

from urllib.parse import urlencode

import pytest

from dibs.features.alerts.rows import AlertRow
from tests.support.pager import channel


@pytest.fixture
def world(quick):
    return quick


def listed(world, **query):
    """The keys of every page."""
    page = world.get(f"/v1/alerts?{urlencode(query)}")
    rest = listed(world, **query | {"after": page["next"]}) if page["next"] else []
    return [each["key"] for each in page["items"]] + rest


def detail(world, key="db"):
    world.settle()
    return world.get(f"/v1/alert?{urlencode({'key': key})}")


def deliveries(world):
    return {each["channel"]: each["status"] for each in detail(world)["deliveries"]}


def test_a_p0_leads_the_list_however_many_keys_sort_before_it(world, pager):
    for number in range(570):
        pager.fire(f"a/{number:03}", "P3")
    pager.fire("z/site", "P0")
    pager.resolve("a/000")
    first = world.get("/v1/alerts?limit=2")
    assert [each["key"] for each in first["items"]] == ["z/site", "a/569"]
    assert first["firing"] == {"P0": 1, "P1": 0, "P2": 0, "P3": 569}
    assert listed(world, limit=100) == ["z/site", *(f"a/{n:03}" for n in range(569, -1, -1))]
    assert listed(world, search="a/001") == ["a/001"]


def test_searches_and_filters_hold_on_every_page(world, pager):
    pager.fire("old/disk", "P0", dedupe_for="1m", labels={"team": "pay"})
    world.advance("2m")
    pager.fire("db/disk", "P1", labels={"team": "pay", "zones": "a,b"})
    pager.fire("db/cpu", "P2", title="Load is HIGH", labels={"team": "data"})
    pager.fire("web/disk", "P3")
    for query, keys in [
        ({}, "db/disk db/cpu web/disk old/disk"),
        ({"firing": "true"}, "db/disk db/cpu web/disk"),
        ({"prefix": "db/"}, "db/disk db/cpu"),
        ({"prefix": "*/disk"}, "db/disk web/disk old/disk"),
        ({"match": "*/disk", "exclude": "web/*"}, "db/disk old/disk"),
        ({"severity": "p0, P3"}, "web/disk old/disk"),
        ({"label": "team=p*"}, "db/disk old/disk"),
        ({"label": "team=pay,team=data"}, "db/disk db/cpu old/disk"),
        ({"label": r"team=pay,zones=a\,b"}, "db/disk"),
        ({"search": "high DATA"}, "db/cpu"),
        ({"search": "nowhere"}, ""),
    ]:
        assert listed(world, limit=1, **query) == keys.split(), query
    for query in ("label=team", "severity=high", "prefix=db/*,web/*"):
        assert world.get(f"/v1/alerts?{query}").outcome == (400, "invalid_request")


def test_the_timeline_says_what_happened_and_who_was_told(world, pager):
    for severity in ("P2", "P2", "P2", "P1"):
        pager.fire(severity=severity)
        world.run_for("1m")
    pager.resolve()
    world.run_for("1m")
    shown = detail(world)
    assert [(e["what"], e.get("severity") or e.get("channel")) for e in shown["timeline"]] == [
        ("raised", "P2"),
        ("told", "ops"),
        ("repeated", None),
        ("escalated", "P1"),
        ("told", "ops"),
        ("resolved", "P1"),
        ("told", "ops"),
    ]
    assert (shown["repeats"], shown["is_firing"]) == (3, False)
    assert detail(world, "other").outcome == (404, "not_found")


def test_the_repeats_of_a_p0_are_counted(world, pager):
    for _ in range(3):
        pager.fire(severity="P0")
    assert (pager.view()["repeats"], pager.view()["suppressed"]) == (2, 0)


def test_a_repeat_is_counted_if_an_escalation_overtakes_it(world, pager):
    def then_escalate(perform):
        refused = perform()
        pager.fire(severity="P1")
        return refused

    pager.fire()
    world.tap.intercept("update", "alert", then_escalate)
    assert (pager.reason(), pager.view()["repeats"]) == ("duplicate", 2)


def test_the_alerts_of_an_outage_appear_afterwards(world, pager):
    world.tap.down = True
    assert pager.reason(severity="P1") == "fail_open"
    assert pager.told() == ["P1"]
    world.tap.down = False
    world.run_for("10m")
    assert (listed(world, firing="true"), deliveries(world)) == (["db"], {"ops": "delivered"})
    assert [each["what"] for each in detail(world)["timeline"]] == ["raised", "told"]


@pytest.mark.parametrize("severities", [("P1", "P3"), ("P3", "P1")])
def test_a_channel_is_not_said_to_have_been_told_of_what_it_does_not_take(world, pager, severities):
    world.configure(channels={each: channel(each, severity=each) for each in severities})
    pager.fire(severity=severities[0], dedupe_for="1m" if severities[0] == "P1" else "1h")
    world.run_for("2m")
    pager.fire(severity=severities[1])
    assert deliveries(world) == {severities[1]: "delivered"}
    pager.resolve()
    world.run_for("1m")
    assert deliveries(world) == dict.fromkeys(severities, "resolved")


def test_an_alert_that_ended_in_a_silence_is_not_said_to_be_owed(world, pager):
    world.post("/v1/silences", {"prefix": "db", "duration": "1h"})
    pager.fire()
    pager.resolve()
    assert deliveries(world) == {"ops": "silenced"}


@pytest.mark.parametrize(
    "damage",
    [{"event": {"S": "{"}}, {"timeline": {"L": [{"S": "{"}]}}, {"changed_at": None}],
    ids=lambda damage: next(iter(damage)),
)
def test_one_unreadable_row_does_not_break_the_list(world, pager, damage):
    for key in "abc":
        pager.fire(key)
    item = world.tap.store.get(AlertRow.named("b").key) | damage
    world.tap.store.put({name: value for name, value in item.items() if value}, None)
    assert [key for key in listed(world, limit=1) if key != "b"] == ["c", "a"]


def test_a_replacement_channel_that_was_told_is_among_the_deliveries(world, pager):
    world.web.answers["ops"] = 503
    pager.fire()
    world.settle()
    world.configure(channels={"new": channel("new")})
    world.run_for("2m")
    assert deliveries(world) == {"new": "delivered"}


def test_a_resolve_that_is_held_back_for_flapping_is_owed(world, pager):
    for _flap in range(3):
        pager.fire()
        world.run_for("20s")
        pager.resolve()
        world.run_for("20s")
    assert (detail(world)["owed"], deliveries(world)) == (["ops"], {"ops": "delivered"})
    world.run_for("11m")
    assert (detail(world)["owed"], deliveries(world)) == ([], {"ops": "resolved"})


@pytest.mark.parametrize(
    ("query", "most_calls"),
    [({"search": "needle"}, 20), ({"match": "*/needle"}, 10), ({"severity": "P3"}, 10)],
)
def test_a_search_among_1000_keys_takes_few_table_calls(world, pager, query, most_calls):
    for number in range(999):
        pager.fire(f"hay/{number}")
    pager.fire("hay/needle", "P3")
    world.tap.calls.clear()
    assert listed(world, **query) == ["hay/needle"]
    assert world.tap.calls.total() <= most_calls, world.tap.calls
