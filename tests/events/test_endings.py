"""How deployments, runs and alerts end, in the log."""

from itertools import pairwise

import pytest

from tests.support.meter import JOB, Meter
from tests.support.pager import Pager
from tests.support.shop import Shop


@pytest.mark.parametrize("status", ["succeeded", "failed", "cancelled"])
def test_the_end_of_a_deployment_is_logged_under_its_publisher(quick, team, status):
    shop, ci = Shop(quick), team.key("ci", "build")
    with team.acting_as(ci):
        build = shop.claim(revision="abc", requested_by="the release train")
    for _ in range(2):
        shop.finish(build, status)
    (event,) = team.events(f"search=deployment.{status}")
    assert (event["actor"], event["key_id"], event["attempt_id"]) == ("ci", ci["id"], build["id"])
    assert "abc, requested by the release train" in event["detail"]


def test_the_end_of_a_cancelled_build_names_who_stopped_it(quick, team):
    shop = Shop(quick)
    with team.acting_as(team.key("ci", "build")):
        build = shop.claim()
    with team.acting_as(team.key("on-call", "operate")):
        shop.cancel(build)
    shop.finish(build, "cancelled")
    (event,) = team.events("search=deployment.cancelled")
    assert (event["actor"], "stopped by on-call" in event["detail"]) == ("ci", True)


def test_each_deployment_that_one_write_ends_has_its_event(quick, team):
    shop = Shop(quick)
    first, replaced, last = (shop.claim(revision=each) for each in "abc")
    shop.finish(first)
    shop.heartbeat(last)
    shop.finish(last)
    assert {each["attempt_id"]: each["action"] for each in team.events()} == {
        first["id"]: "deployment.succeeded",
        replaced["id"]: "deployment.superseded",
        last["id"]: "deployment.succeeded",
    }


def test_builds_that_are_taken_over_in_turn_are_each_logged_once(quick, team):
    shop, builds = Shop(quick), []
    for revision in "abc":
        builds.append(shop.claim(revision=revision)["id"])
        quick.advance("6m")
    quick.run_for("2m")
    abandoned = team.events("search=deployment.abandoned")
    assert [each["attempt_id"] for each in abandoned] == builds


def test_failed_dead_and_missed_runs_are_logged_with_their_hosts_and_successes_are_not(quick, team):
    meter = Meter(quick)
    with team.acting_as(team.key("hosts", "job")):
        meter.run(every="1h", host="web-1")
        quick.advance("1h")
        meter.run("failed", every="1h", host="web-2")
        quick.advance("1h")
        meter.claim(every="1h", host="web-3")
    quick.run_for("150m", step=300)
    assert [(e["actor"], e["action"], e["host"]) for e in team.events("search=run.+window")] == [
        ("hosts", "run.failed", "web-2"),
        ("hosts", "run.dead", "web-3"),
        ("Dibs", "run.missed", None),
    ]


def actions_of(team):
    return [each["action"].removeprefix("alert.") for each in team.events()]


def test_an_alert_is_logged_when_it_fires_escalates_and_ends_but_not_when_it_repeats(quick, team):
    pager = Pager(quick)
    for severity in ("P2", "P2", "P1"):
        pager.fire(severity=severity)
    pager.resolve()
    pager.resolve()
    quick.run_for("2h", step=600)
    assert actions_of(team) == ["firing", "escalated", "resolve"]


@pytest.mark.parametrize("is_swept", [True, False])
def test_each_time_that_an_alert_runs_out_is_logged(quick, team, is_swept):
    for _ in range(2):
        Pager(quick).fire(dedupe_for="5m")
        (quick.run_for if is_swept else quick.advance)("7m")
    quick.run_for("3m")
    assert actions_of(team) == ["firing", "expired"] * 2


def test_an_alert_that_was_sent_with_the_table_down_is_logged_once_it_is_back(quick, team):
    quick.tap.down = True
    assert Pager(quick).reason() == "fail_open"
    quick.tap.down = False
    quick.run_for("5m")
    assert team.log() == [("admin", "alert.firing", "db", None)]


def test_an_ending_is_listed_before_the_alert_that_it_raises_or_resolves(quick, team):
    shop, meter = Shop(quick), Meter(quick)
    for _ in range(8):
        for status in ("failed", "succeeded"):
            shop.finish(shop.claim(), status)
            quick.settle()
    meter.run("failed", every="1h")
    each_round = ["deployment.failed", "firing", "deployment.succeeded", "resolve"]
    assert actions_of(team) == [*each_round * 8, "run.failed", "firing"]


def test_an_action_is_listed_before_the_ending_that_it_causes(quick, team):
    shop = Shop(quick)
    shop.claim()
    for _ in range(8):
        shop.claim()
        shop.cancel(shop.claim(force=True, sequence=1))
    events = team.events()
    causes = ("deployment.force", "deployment.cancel")
    pairs = [(a, b) for a, b in pairwise(events) if a["at"] == b["at"]]
    assert len(pairs) >= 8
    assert [b["action"] for _, b in pairs if b["action"] in causes] == []


def test_a_run_that_a_revocation_stopped_says_so(quick, team):
    meter, hosts = Meter(quick), team.key("hosts", "job")
    with team.acting_as(hosts):
        run = meter.claim(every="1h")
    team.dismiss(hosts)
    assert quick.post(f"{JOB}/runs/{run['id']}/heartbeat", key=run["token"])["cancel"]
    meter.finish(run, "cancelled")
    (event,) = team.events("search=run.cancelled")
    assert "stopped by the revocation of its key" in event["detail"]
