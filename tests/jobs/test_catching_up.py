"""Catch-up, pauses and retries."""

import pytest

from tests.support.meter import JOB, today

PLAIN = {"cron": "*/10 * * * *"}
BILLING = {**PLAIN, "catch_up": "7d"}


def test_missed_windows_run_oldest_first_and_the_alert_waits_for_the_last(meter):
    meter.run(**BILLING)
    meter.go_to(today("12:40"))
    assert meter.view()["owed"] == [{"start": today("12:10"), "end": today("12:40")}]
    assert [meter.run(**BILLING), meter.run(**BILLING)] == ["12:10", "12:20"]
    assert meter.told("missed") == ["P2"]
    assert meter.drain(**BILLING) == ["12:30", "12:40"]
    assert (meter.told("missed"), meter.view()["last"]["fence"]) == (["P2", "resolved"], 5)


@pytest.mark.parametrize(
    ("before", "after", "windows"),
    [
        (PLAIN, BILLING, ["12:40"]),
        ({**PLAIN, "catch_up": "15m"}, {**PLAIN, "catch_up": "15m"}, ["12:30", "12:40"]),
    ],
)
def test_nothing_is_owed_from_before_catch_up_or_from_too_long_ago(meter, before, after, windows):
    meter.run(**before)
    meter.go_to(today("12:40"))
    assert (meter.drain(**after), meter.told("missed")) == (windows, ["P2", "resolved"])


@pytest.mark.parametrize("change", [{"retries": 2}, {"catch_up": "1h"}])
def test_changing_the_terms_loses_no_missed_alert(meter, change):
    meter.configure(**PLAIN)
    meter.world.run_for("1m")
    meter.world.advance("25m")
    meter.configure(**PLAIN, **change)
    meter.world.run_for("1m")
    assert (meter.told("missed"), meter.started()) == (["P2"], ["12:00"])


def test_a_job_of_every_minute_catches_up_after_an_hours_outage(meter):
    meter.configure(every="1m", catch_up="1d")
    meter.world.sweep()
    meter.world.settle()
    meter.world.advance("1h")
    meter.world.run_for("2m")
    assert meter.started() == [f"{12 + n // 60}:{n % 60:02}" for n in range(63)]
    assert (meter.told("missed"), meter.view()["owed"]) == (["P2", "resolved"], [])


def test_an_owed_window_has_its_retries_before_the_next_runs(meter):
    terms = {**BILLING, "retries": 1}
    meter.run(**terms)
    meter.go_to(today("12:30"))
    assert [meter.run("failed", **terms) for _ in range(3)] == ["12:10", "12:10", "12:20"]
    assert meter.drain(**terms) == ["12:20", "12:30"]


def test_a_window_that_was_claimed_early_is_not_owed_after_a_delete(meter):
    terms = {"every": "1m", "catch_up": "1h"}
    assert meter.run(**terms, scheduled_at=today("12:02")) == "12:02"
    meter.world.call("DELETE", JOB)
    meter.run(**terms, window=today("11:00"))
    meter.world.advance("3m")
    assert meter.drain(**terms) == ["12:03"]


def test_a_pause_raises_no_alert_and_only_what_came_before_it_is_owed(meter):
    meter.run(**BILLING)
    meter.pause()
    meter.go_to(today("13:05"))
    assert (meter.run(**BILLING), meter.told("missed")) == ("paused", [])
    meter.resume()
    meter.go_to(today("13:19"))
    meter.pause()
    meter.go_to(today("14:05"))
    meter.resume()
    meter.go_to(today("14:10"))
    assert meter.drain(**BILLING) == ["13:10", "14:10"]


def test_dibs_starts_a_paused_job_only_by_hand(meter):
    meter.configure(**BILLING)
    meter.pause()
    meter.world.run_for("35m", step=60)
    assert meter.world.post(f"{JOB}/start", {}).status == 202
    assert meter.started() == ["12:30"]
    meter.resume()
    meter.world.run_for("6m")
    assert (meter.started(), meter.told("missed")) == (["12:30", "12:40"], [])


def test_a_paused_job_that_leaves_the_configuration_is_retired(meter):
    meter.configure(**PLAIN)
    meter.world.web.answers["app"] = 500
    meter.world.run_for("1m")
    meter.pause()
    meter.world.run_for("1h", step=60)
    meter.world.configure()
    meter.world.run_for("16m", step=60)
    assert (meter.view().status, meter.told("failed")) == (404, ["P2", "resolved"])


def test_retries_back_off_and_only_the_last_failure_alerts(meter):
    terms = {**PLAIN, "retries": 2, "back_off": True, "severity": "P0"}
    for seconds in (2, 4):
        meter.run("failed", **terms)
        meter.world.advance(seconds - 1)
        assert meter.claim(**terms)["retry_at"] and meter.told("failed") == []
        meter.world.advance(1)
    meter.run("failed", **terms)
    assert (meter.run(**terms), meter.told("failed")) == ("already_ran", ["P0"])


def test_a_failure_alerts_if_its_retry_never_comes(meter):
    meter.run("failed", **PLAIN, retries=2)
    meter.world.run_for("4m")
    assert meter.told("failed") == ["P2"]
    assert meter.run(**PLAIN, retries=2) == "12:00"
    assert meter.told("failed") == ["P2", "resolved"]


@pytest.mark.parametrize("retries", [0, 1])
def test_a_loser_is_told_to_stand_by_only_if_it_could_take_over(meter, retries):
    terms = {"every": "1h", "retries": retries, "back_off": True}
    meter.claim(**terms)
    assert bool(meter.claim(**terms).json.get("retry_at")) == bool(retries)
    meter.world.run_for("6m")
    assert meter.run(**terms) == ("12:00" if retries else "already_ran")
    assert meter.told("dead") == ([] if retries else ["P2"])
