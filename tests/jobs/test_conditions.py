"""A job states what is wrong for as long as it holds, and only what is true."""

from datetime import timedelta

import pytest

from tests.support.meter import JOB, today
from tests.support.pager import Pager

HOURLY = {"cron": "0 * * * *"}
BILLING = {"cron": "*/10 * * * *", "catch_up": "7d"}


def key(kind):
    return f"dibs/job/meter/{kind}"


def last_alert(meter):
    meter.world.settle()
    return [each.data for each in meter.world.web.at("ops") if each.type == "alert.firing"][-1]


def days_pass(meter, days):
    for _ in range(days * 4):
        meter.world.clock.time += timedelta(hours=6)
        meter.world.sweep()
        meter.world.settle()


def test_a_missed_alert_that_a_person_resolved_fires_at_the_next_miss(meter):
    meter.run(**HOURLY)
    meter.go_to(today("13:10"))
    Pager(meter.world).resolve(key("missed"))
    meter.go_to(today("14:04"))
    assert meter.told("missed") == ["P2", "resolved"]
    meter.go_to(today("16:10"))
    assert meter.told("missed") == ["P2", "resolved", "P2"]


@pytest.mark.parametrize(("cron", "most_told"), [("0 * * * *", 40), ("0 13 4 1 *", 6)])
def test_a_dead_job_still_fires_after_forty_days(meter, cron, most_told):
    meter.run(cron=cron)
    days_pass(meter, 40)
    assert Pager(meter.world).view(key("missed"))["state"] == "firing"
    assert 1 < len(meter.told("missed")) <= most_told


def test_a_failure_that_a_person_resolved_stays_resolved_until_the_next(meter):
    meter.run("failed", cron="0 12 * * MON")
    meter.world.settle()
    Pager(meter.world).resolve(key("failed"))
    days_pass(meter, 7)
    assert meter.told("failed") == ["P2", "resolved"]
    meter.run("failed", cron="0 12 * * MON")
    assert meter.told("failed") == ["P2", "resolved", "P2"]


@pytest.fixture
def owing(meter):
    meter.run("failed", **BILLING)
    meter.go_to(today("12:50"))
    return meter


@pytest.mark.parametrize(
    "stray",
    [
        {"cron": "*/10 * * * *"},
        {"every": "10m"},
        {"cron": "0,10,20,30,40,50 * * * *"},
        {"cron": "50 * * * *"},
        {"cron": "50 * * * *", "catch_up": "7d"},
    ],
)
def test_one_tick_on_other_terms_erases_nothing(owing, stray):
    assert owing.drain(**stray) == ["12:50"]
    assert (owing.told("missed"), owing.told("failed")) == (["P2"], ["P2"])
    owing.go_to(today("13:00"))
    assert owing.drain(**BILLING) == ["12:10", "12:20", "12:30", "12:40", "13:00"]
    assert (owing.told("missed"), owing.told("failed")) == (["P2", "resolved"], ["P2"])
    assert owing.view()["failed"] == [{"start": today("12:00"), "end": today("12:10")}]


def test_another_spelling_catches_up_too(owing):
    assert owing.drain(every="10m", catch_up="7d") == ["12:10", "12:20", "12:30", "12:40", "12:50"]


def test_a_person_can_drop_what_is_owed(owing):
    assert "dibs job drop meter" in last_alert(owing)["body"]
    view = owing.world.call("DELETE", f"{JOB}/owed?reason=billed+by+hand")
    assert (view["owed"], view["failed"]) == ([], [])
    assert (owing.told("missed"), owing.told("failed")) == (["P2", "resolved"],) * 2
    assert owing.drain(**BILLING) == ["12:50"]
    (event,) = [e for e in owing.world.get("/v1/events")["items"] if e["action"] == "job.drop"]
    assert event["reason"] == "billed by hand"


def test_a_window_that_began_in_a_pause_does_not_run_after_it(meter):
    meter.run(**HOURLY)
    meter.pause()
    meter.go_to(today("13:01"))
    meter.resume()
    refusal = meter.claim(**HOURLY)
    assert refusal["code"] == "paused" and today("14:00") in refusal["detail"]
    meter.go_to(today("14:00"))
    assert (meter.drain(**HOURLY), meter.told("missed")) == (["14:00"], [])


def test_dibs_does_not_start_a_window_that_began_in_a_pause(meter):
    meter.configure(cron="*/10 * * * *")
    meter.pause()
    meter.world.run_for("10m", step=60)
    meter.resume()
    meter.world.run_for("11m", step=60)
    assert meter.started() == ["12:20"]


def test_an_overrun_is_named(meter):
    run = meter.claim(cron="*/10 * * * *", host="worker-1")
    for _ in range(16):
        meter.world.run_for("1m", step=60)
        meter.world.post(f"{JOB}/runs/{run['id']}/heartbeat", {}, key=run["token"])
    alert = last_alert(meter)
    assert "overran" in alert["title"] and "on worker-1 had not ended" in alert["body"]
    assert "No run came" not in alert["body"]


@pytest.mark.parametrize(("beats", "words"), [(0, "never heard from"), (1, "while it ran")])
def test_a_run_is_said_to_have_run_only_if_it_was_heard_from(meter, beats, words):
    run = meter.claim(**HOURLY)
    meter.world.advance("5s")
    for _ in range(beats):
        meter.world.post(f"{JOB}/runs/{run['id']}/heartbeat", {}, key=run["token"])
    meter.world.run_for("7m")
    assert words in last_alert(meter)["title"]


@pytest.mark.parametrize("status", ["succeeded", "failed", "cancelled"])
def test_a_skipped_tick_is_told_how_its_window_ended(meter, status):
    meter.run(status, **HOURLY, host="worker-1")
    refusal = meter.claim(**HOURLY)
    assert (refusal["window_status"], refusal["window_start"]) == (status, today("12:00"))
    rerun = f"dibs run meter --cron '0 * * * *' --tz UTC --window {today('12:00')} -- COMMAND"
    is_told = "on worker-1" in refusal["detail"] and rerun in refusal["detail"]
    assert is_told == (status != "succeeded")


def test_a_late_tick_is_told_of_its_own_window_and_not_of_the_last(meter):
    meter.run("failed", **HOURLY)
    meter.go_to(today("14:00"))
    meter.run(**HOURLY)
    asked = [meter.claim(**HOURLY, scheduled_at=today(at)) for at in ("12:00", "13:00", "14:00")]
    assert [each["window_status"] for each in asked] == ["failed", "missed", "succeeded"]


def test_a_pause_does_not_hide_how_the_window_in_hand_is_going(meter):
    run = meter.claim(**HOURLY, retries=0)
    meter.pause()
    assert meter.claim(**HOURLY)["code"] == "run_in_progress"
    meter.finish(run, "failed")
    assert meter.claim(**HOURLY)["window_status"] == "failed"
    meter.go_to(today("13:00"))
    assert meter.run(**HOURLY) == "paused"


def test_a_tick_whose_old_window_is_being_rerun_is_told_that_it_runs(meter):
    meter.run("failed", **HOURLY)
    meter.go_to(today("13:00"))
    meter.run(**HOURLY)
    meter.claim(**HOURLY, window=today("12:00"))
    assert meter.run(**HOURLY, scheduled_at=today("12:00")) == "run_in_progress"


def test_catching_up_after_a_stray_schedule_leaves_no_false_debt(owing):
    assert owing.drain(cron="15,50 * * * *") == ["12:50"]
    assert owing.drain(**BILLING)[:4] == ["12:10", "12:20", "12:30", "12:40"]
    assert owing.view()["owed"] == []


def test_a_window_of_another_schedule_is_not_caught_up_if_part_of_it_has_run(owing):
    owing.run(cron="*/10 * * * *")
    assert owing.drain(cron="*/15 * * * *", catch_up="7d") == ["12:15", "12:30"]
