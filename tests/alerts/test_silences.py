"""What a silence mutes, what is sent when it ends, who may set one, and the trace it leaves."""

import logging

import pytest

from dibs.model.effects import OwnAlert
from dibs.model.keys import id_of
from tests.support.pager import Pager, channel
from tests.support.world import hook

SILENCE = {"prefix": "*", "duration": "1h", "include_p0": True}


def test_an_alert_key_can_neither_set_nor_end_a_silence(quick):
    key, silence = quick.key("alert"), quick.post("/v1/silences", SILENCE)
    assert quick.post("/v1/silences", SILENCE, key=key).outcome == (403, "forbidden")
    assert quick.call("DELETE", f"/v1/silences/{silence['id']}", key=key).status == 403


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"prefix": "db/*,web/*"}, "prefix"),
        ({"prefix": "db/,web/"}, "prefix"),
        ({"prefix": "q/?,w/?"}, "prefix"),
        ({"labels": {"team": "pay|ops"}}, "labels.team"),
        ({"match": "db/disk, db/cpu"}, "match"),
        ({"labels": {"team": "pay,ops"}}, "labels.team"),
    ],
)
def test_joined_patterns_are_refused_since_they_would_mute_nothing(quick, given, field):
    answer = quick.post("/v1/silences", {**given, "duration": "1h"})
    assert (answer.status, answer["field"]) == (400, field)
    assert "each pattern by itself" in answer["detail"]


def test_a_prefix_may_have_a_comma_as_a_key_may(world, pager):
    world.post("/v1/silences", {"prefix": "host=a,", "duration": "1h"})
    assert pager.reason("host=a,disk") == "silenced"


def test_a_silence_and_the_logs_name_the_keys_that_set_and_ended_it(quick, caplog):
    setter, ender = quick.key("silence"), quick.key("silence")
    with caplog.at_level(logging.INFO):
        silence = quick.post("/v1/silences", SILENCE, key=setter)
        assert quick.get("/v1/silences", key=ender)["items"][0]["set_by"] == id_of(setter)
        quick.call("DELETE", f"/v1/silences/{silence['id']}", key=ender)
    assert [(each.msg, each.silence_id, each.by) for each in caplog.records] == [
        ("silence set", silence["id"], id_of(setter)),
        ("silence ended", silence["id"], id_of(ender)),
    ]


def test_a_muted_alert_is_listed_and_is_sent_when_the_silence_is_ended(world, pager):
    silence = world.post("/v1/silences", {"prefix": "d", "duration": "1h"})
    muted = pager.fire()
    assert (muted.status, muted["reason"], muted["until"]) == (200, "silenced", silence["until"])
    assert pager.reason("dns", "P0") == "p0"
    assert (pager.told(), pager.told(key="dns")) == ([], ["P0"])
    assert pager.view()["silenced_until"] == silence["until"]
    assert [each["id"] for each in world.get("/v1/silences")["items"]] == [silence["id"]]
    assert world.call("DELETE", f"/v1/silences/{silence['id']}", on=world.replica()).status == 204
    assert (pager.told(), pager.reason()) == (["P2"], "duplicate")


def test_a_silence_that_a_replica_has_not_seen_yet_still_mutes(world, pager):
    pager.fire("warm-up")
    world.post("/v1/silences", {"prefix": "db", "duration": "1m"}, on=world.replica())
    pager.fire()
    assert (pager.told(), pager.view()["deliveries"][0]["status"]) == ([], "silenced")
    world.run_for("70s")
    assert pager.told() == ["P2"]


def test_a_job_that_dies_during_a_silence_is_told_when_it_ends(quick):
    quick.configure(jobs={"report": {"every": "1h", **hook("report")}})
    quick.web.answers["report"] = 404
    quick.post("/v1/silences", SILENCE | {"duration": "3h"})
    quick.run_for("179m", step=60)
    listed = [each["key"] for each in quick.get("/v1/alerts")["items"] if each["silenced_until"]]
    assert (any("report" in key for key in listed), quick.web.at("ops")) == (True, [])
    quick.run_for("2m")
    assert sorted(each.data["key"] for each in quick.web.at("ops")) == sorted(listed)


def test_after_a_silence_only_what_still_fires_is_sent_and_only_its_newest_alert(quick):
    pager = Pager(quick)
    quick.post("/v1/silences", SILENCE | {"duration": "90m"})
    for key in ("lapsed", "resolved", "worse"):
        pager.fire(key, dedupe_for="10m" if key == "lapsed" else "1d")
    quick.queues.send(OwnAlert(id="own", key="dibs/own", at=quick.clock.now(), title="Broken"))
    quick.settle()
    pager.resolve("resolved")
    pager.fire("worse", "P1", dedupe_for="1d")
    quick.run_for("92m", step=60)
    assert [(each.data["key"], each.data["severity"]) for each in quick.web.at("ops")] == [
        ("worse", "P1"),
        ("dibs/own", "P2"),
    ]


def test_what_was_told_before_a_silence_is_resolved_during_it(quick):
    pager = Pager(quick)
    pager.fire()
    quick.settle()
    quick.post("/v1/silences", SILENCE)
    pager.resolve()
    assert pager.told() == ["P2", "resolved"]


@pytest.mark.parametrize(
    ("matcher", "query", "taken"),
    [
        ({"match": "*/disk"}, "match=*/disk", {"db/disk", "web/disk"}),
        ({"match": "*/disk", "exclude": "web/*"}, "match=*/disk&exclude=web/*", {"db/disk"}),
        ({"labels": {"team": "payments"}}, "label=team=payments", {"db/load"}),
        ({"severity": "P3"}, "severity=P3", {"web/disk"}),
    ],
)
def test_channels_silences_and_lists_pick_the_same_alerts(quick, matcher, query, taken):
    pager = Pager(quick)
    quick.configure(channels={"ops": channel("ops", **matcher)})

    def fire_all():
        return {
            "db/disk": pager.reason("db/disk"),
            "db/load": pager.reason("db/load", labels={"team": "payments"}),
            "web/disk": pager.reason("web/disk", "P3"),
        }

    fire_all()
    quick.settle()
    assert {each.data["key"] for each in quick.web.at("ops")} == taken
    assert {each["key"] for each in quick.get(f"/v1/alerts?{query}")["items"]} == taken
    quick.post("/v1/silences", {**matcher, "duration": "1h"})
    assert {key for key, reason in fire_all().items() if reason == "silenced"} == taken


@pytest.mark.parametrize("prefix", ["db/", "db/*", "*/disk"])
def test_a_prefix_may_be_plain_or_a_pattern(quick, prefix):
    quick.post("/v1/silences", {"prefix": prefix, "duration": "1h"})
    assert [Pager(quick).reason(key) for key in ("db/disk", "web/load")] == ["silenced", "first"]
