"""Hosts that disagree about when a job runs."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

LONDON, BERLIN = "Europe/London", "Europe/Berlin"
OLD, NEW = {"cron": "* * * * *"}, {"cron": "*/2 * * * *"}


def ticks(zone, first_day, hours, days=4):
    start = datetime.fromisoformat(first_day).replace(tzinfo=ZoneInfo(zone))
    local = (start + timedelta(days=day, hours=hour) for day in range(days) for hour in hours)
    return [each.astimezone(UTC) for each in local]


@pytest.mark.parametrize("first_day", ["2027-03-26", "2027-10-29"])
@pytest.mark.parametrize(
    ("zone", "cron", "hours"), [(LONDON, "0 3 * * *", [3]), (BERLIN, "0 8-17 * * *", range(8, 18))]
)
def test_every_tick_runs_once_across_a_clock_change(meter, zone, cron, hours, first_day):
    moments = ticks(zone, first_day, hours)
    meter.world.clock.time = moments[0]
    for moment in moments:
        meter.go_to(moment)
        assert meter.drain(cron=cron, host_tz=zone) == [f"{moment:%H:%M}"]
    assert meter.world.web.at("ops") == []


def test_a_host_in_another_zone_is_refused_unless_it_names_its_zone(meter):
    meter.run(cron="0 * * * *", host_tz=LONDON)
    meter.world.advance("1h")
    refusal = meter.claim(cron="0 * * * *", host_tz=BERLIN)
    assert refusal.outcome == (409, "schedule_mismatch")
    assert LONDON in refusal["detail"] and BERLIN in refusal["detail"]
    assert meter.run(cron="0 * * * *", host_tz=LONDON, tz=BERLIN) == "13:00"


@pytest.mark.parametrize("zone", [LONDON, BERLIN, "America/New_York"])
@pytest.mark.parametrize("orders", [["onn"] * 5, ["non"] * 5, ["onn", "nno", "onn", "non", "onn"]])
def test_a_job_adopts_a_zone_while_old_hosts_still_tick(meter, zone, orders):
    hosts = {"o": {}, "n": {"host_tz": zone}}
    for moment, order in zip(ticks(zone, "2027-06-01", [3], days=5), orders, strict=True):
        if meter.view().status == 404:
            meter.world.clock.time = moment
        meter.go_to(moment)
        outcomes = [meter.run(cron="0 3 * * *", **hosts[each]) for each in order]
        assert outcomes[1:] == ["already_ran"] * 2 and outcomes[0] != "already_ran"
        assert meter.view()["terms"]["tz"] == zone
    assert meter.world.web.at("ops") == []
    assert [each["status"] for each in meter.view()["windows"]] == ["succeeded"] * 5


def test_a_run_under_way_keeps_its_window_when_the_job_adopts_a_zone(meter):
    meter.world.clock.time = ticks(LONDON, "2027-06-01", [3])[0]
    run = meter.claim(cron="0 3 * * *")
    assert meter.run(cron="0 3 * * *", host_tz=LONDON) == "run_in_progress"
    meter.finish(run)
    assert meter.run(cron="0 3 * * *", host_tz=LONDON) == "already_ran"
    assert [each["status"] for each in meter.view()["windows"]] == ["succeeded"]


def tick_for(meter, minutes, *lines):
    for _ in range(minutes):
        for line in lines:
            if line is OLD or meter.world.clock.now().minute % 2 == 0:
                meter.run(**line)
        meter.world.run_for("1m", step=60)


@pytest.mark.parametrize("minutes_released", [1, 30])
def test_a_rolling_release_and_its_rollback_stay_quiet(meter, minutes_released):
    tick_for(meter, 3, OLD)
    tick_for(meter, 8, NEW, OLD)
    tick_for(meter, minutes_released, NEW)
    tick_for(meter, 8, OLD, NEW)
    tick_for(meter, 30, OLD)
    assert meter.world.web.at("ops") == []


def test_each_change_of_schedule_is_in_the_event_log(meter):
    tick_for(meter, 2, OLD)
    tick_for(meter, 4, NEW)
    (change,) = [e for e in meter.world.get("/v1/events")["items"] if e["action"] == "job.schedule"]
    assert f"from `{OLD['cron']}` in UTC to `{NEW['cron']}` in UTC" in change["detail"]


def test_a_job_with_two_expressions_runs_at_both_times_and_misses_either(meter):
    both = {"cron": ["30 17 * * *", "0 12 * * *"]}
    assert meter.drain(**both) == ["12:00"]
    meter.go_to("2027-01-04T17:30:00Z")
    assert meter.drain(cron=both["cron"][::-1]) == ["17:30"]
    meter.go_to("2027-01-05T12:06:00Z")
    assert meter.told("missed") == ["P2"]


def test_a_tick_that_loses_to_another_schedule_is_told_of_both(meter):
    meter.run(every="10s")
    assert "warn" not in meter.claim(every="10s").json
    refusal = meter.claim(cron="0 3 * * *")
    assert (refusal["code"], refusal["warn"]) == ("already_ran", True)
    assert "every 10s" in refusal["detail"] and "0 3 * * *" in refusal["detail"]


def test_a_job_moves_to_another_zone_when_its_refusals_say(meter):
    daily = {"cron": "0 3 * * *"}
    assert meter.run(**daily, host_tz="America/New_York") == "08:00"
    for zone in ({"host_tz": "UTC"}, {"tz": "UTC"}):
        assert "2027-01-05T03:00:00Z" in meter.claim(**daily, **zone)["detail"]
    meter.go_to("2027-01-05T03:00:00Z")
    assert meter.drain(**daily, tz="UTC") == ["03:00"]
    assert (meter.view()["terms"]["tz"], meter.told("missed")) == ("UTC", [])


def test_a_day_that_its_month_lacks_never_comes_up(meter):
    assert "never comes up" in meter.claim(cron="0 0 30 2 *")["detail"]
    assert "is not a cron expression" in meter.claim(cron="0 0 32 2 *")["detail"]
