"""What someone on call sees and is told, when silences overlap and sources go quiet."""

import random

import pytest

from tests.support.pager import channel


@pytest.fixture
def world(quick):
    return quick


def from_alertmanager(world, status="firing", query="", severity="warning"):
    labels = {"alertname": "Load", "severity": severity}
    alert = {"status": status, "labels": labels, "startsAt": "2027-01-04T11:00:00Z"}
    world.post(f"/v1/integrations/alertmanager{query}", {"alerts": [alert]})
    return world.get("/v1/alerts")["items"][0]["key"]


@pytest.mark.parametrize("nudge_is_lost", [False, True])
def test_an_alert_is_sent_when_the_last_of_overlapping_silences_ends(world, pager, nudge_is_lost):
    long = pager.silence("db", "8h")
    pager.fire(severity="P1", dedupe_for="4h")
    world.run_for("30m", step=60)
    pager.silence("db", "10m")
    world.call("DELETE", f"/v1/silences/{long['id']}")
    if nudge_is_lost:
        world.tap.stream.clear()
    world.run_for("599s")
    assert pager.told() == []
    world.run_for("2s", step=1)
    assert pager.told() == ["P1"]


def test_the_end_of_a_silence_reaches_more_rows_than_one_page(world, pager):
    silence = pager.silence("db/")
    pager.silence("other/")
    for number in range(250):
        pager.fire(f"{'db' if number % 2 else 'other'}/{number}")
    world.settle()
    world.call("DELETE", f"/v1/silences/{silence['id']}")
    world.settle()
    assert sorted(each.data["key"][:3] for each in world.web.at("ops")) == ["db/"] * 125


@pytest.mark.parametrize("severity", ["P0", "P1"])
def test_what_a_person_resolved_fires_again_at_its_sources_next_repeat(world, pager, severity):
    key = from_alertmanager(world, severity=severity)
    world.run_for("1m")
    pager.resolve(key)
    world.run_for("1m")
    from_alertmanager(world, severity=severity)
    assert pager.told(key=key) == [severity, "resolved", severity]


@pytest.mark.parametrize(("query", "hours"), [("", 25), ("?lapse_after=2h", 2)])
def test_an_alert_lapses_when_its_source_goes_quiet(world, pager, query, hours):
    world.configure(channels={"ops": channel("ops", remind_every="1h")})
    key = from_alertmanager(world, query=query)
    world.run_for("30m", step=600)
    from_alertmanager(world, query=query)
    world.run_for(f"{hours * 60 - 1}m", step=600)
    view = pager.view(key)
    assert (view["is_firing"], view["heard_at"][11:16]) == (True, "12:30")
    world.run_for("3h", step=600)
    assert (pager.view(key)["is_firing"], pager.told(key=key)) == (False, ["P2"] * (hours + 1))
    assert world.get("/v1/alerts")["firing"]["P2"] == 0
    assert [each["action"] for each in world.get("/v1/events")["items"]] == [
        "alert.lapsed",
        "alert.firing",
    ]
    from_alertmanager(world, "resolved")
    assert pager.told(key=key)[-1] == "resolved"


@pytest.mark.parametrize("given", [{"prefix": "disk[sda]"}, {"prefix": "*", "exclude": "disks"}])
def test_brackets_in_a_plain_prefix_are_text(world, pager, given):
    pager.silence(**given)
    assert [pager.reason(key) for key in ("disk[sda]", "disks")] == ["silenced", "first"]


@pytest.mark.parametrize(
    ("prefix", "matching"),
    [
        ("db/ api/", []),
        ("prod-.*", []),
        ("db/.+", []),
        ("db/", ["db/up", "db/old"]),
        ("*/up", ["db/up"]),
    ],
)
def test_a_silence_says_which_known_keys_it_matches(world, pager, prefix, matching):
    for key in ("db/old", "db/up", "api/x", "prod-1"):
        pager.fire(key)
    pager.fire("db/p0", "P0")
    pager.resolve("db/old")
    preview = world.post("/v1/silences?dry_run=true", {"prefix": prefix, "duration": "1h"})
    assert world.get("/v1/silences")["items"] == []
    for answer in (preview, pager.silence(prefix)):
        assert (answer["matches"], answer["matching"]) == (len(matching), matching)


@pytest.mark.parametrize("duplicates", [0, 3])
def test_an_alert_that_repeats_often_shows_when_it_began_and_adds_up(world, pager, duplicates):
    for _ in range(25):
        pager.fire(severity="P0")
        world.run_for("1m")
    for _ in range(duplicates):
        pager.fire(severity="P2")
    shown = world.get("/v1/alert?key=db")
    repeats = [each.get("count", 1) for each in shown["timeline"] if each["what"] == "repeated"]
    assert (shown["began_at"][11:16], shown["raised_at"][11:16]) == ("12:00", "12:24")
    assert (shown["timeline"][0]["what"], shown["timeline"][0]["at"]) == (
        "raised",
        shown["began_at"],
    )
    assert sum(repeats) == shown["repeats"] == 24 + duplicates


def test_more_is_owed_than_one_row_holds_and_all_of_it_arrives(world, pager):
    dice = random.Random(0)
    bodies = [
        "".join(chr(dice.randrange(0x20000, 0x2A000)) for _ in range(8000)) for _ in range(20)
    ]
    world.web.answers["ops"] = 503
    for body in bodies:
        pager.fire(severity="P0", body=body)
    pager.resolve()
    world.run_for("3m")
    del world.web.answers["ops"]
    world.run_for("10m")
    heard = [
        each.data["body"]
        for each in world.web.at("ops", "alert.firing")
        if each.data["key"] == "db"
    ]
    assert (heard, pager.told()[-1]) == (bodies, "resolved")


def test_an_index_that_shows_nothing_delays_no_alert_and_loses_none(world, pager, monkeypatch):
    query = world.tap.store.query
    with monkeypatch.context() as lagging:
        lagging.setattr(
            world.tap.store,
            "query",
            lambda index, *a, **k: iter(()) if index else query(index, *a, **k),
        )
        pager.fire("first")
        assert pager.told(key="first") == ["P2"]
        world.web.answers["ops"] = 503
        pager.fire()
        world.run_for("20s", step=1)
        del world.web.answers["ops"]
    world.run_for("70s")
    assert pager.told() == ["P2"]


def test_a_key_that_may_not_list_alerts_learns_no_names_from_a_silence(world, pager):
    pager.fire("db/up")
    body = {"prefix": "db/", "duration": "1h"}
    answer = world.post("/v1/silences?dry_run=true", body, key=world.key("silence"))
    assert (answer["matches"], answer["matching"]) == (1, [])


def test_the_second_of_two_colleagues_to_resolve_is_told_so(world, pager):
    pager.fire()
    body = {"key": "db", "status": "resolved", "occurrence": pager.view()["occurrence"]}
    answers = [world.post("/v1/alerts", body) for _ in range(2)]
    assert answers[0].status < 300 and answers[1].outcome == (409, "changed")


def test_a_dry_run_of_a_repeat_answers_as_the_repeat_would(world, pager):
    pager.fire()
    pager.silence("db")
    world.run_for("1m")
    alert = {"key": "db", "title": "Slow"}
    paths = ("/v1/alerts?dry_run=true", "/v1/alerts")
    assert [world.post(path, alert)["reason"] for path in paths] == ["silenced"] * 2
