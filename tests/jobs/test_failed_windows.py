"""With `catch_up`, a window that has failed for good is not forgotten."""

import pytest

from tests.support.meter import today

BILLING = {"cron": "*/10 * * * *", "catch_up": "2h"}


def bodies(meter):
    meter.world.settle()
    heard = (each for each in meter.world.web.at("ops") if each.type == "alert.firing")
    return [each.data["body"] for each in heard if each.data["key"].endswith("/failed")]


@pytest.fixture
def two_failed(meter):
    meter.run(**BILLING)
    meter.go_to(today("12:40"))
    for status in ("failed", "succeeded", "failed", "succeeded"):
        meter.run(status, **BILLING)
    meter.world.run_for("3m")


def test_each_is_listed_and_told_until_it_is_rerun(meter, two_failed):
    assert [each["start"][11:16] for each in meter.view()["failed"]] == ["12:10", "12:30"]
    meter.go_to(today("13:57"))
    assert today("12:30") in bodies(meter)[-1]
    command = f"dibs run meter --cron '*/10 * * * *' --tz UTC --window {today('12:10')} --"
    assert command in bodies(meter)[-1]
    meter.run(**BILLING, window=today("12:30"))
    assert meter.told("failed") == ["P2", "P2"]
    meter.run(**BILLING, window=today("12:10"))
    assert (meter.told("failed")[-1], meter.view()["failed"]) == ("resolved", [])


def test_the_alert_ends_once_the_last_is_older_than_catch_up(meter, two_failed):
    meter.go_to(today("14:29"))
    assert (len(meter.view()["failed"]), meter.told("failed")[-1]) == (1, "P2")
    meter.drain(**BILLING)
    meter.go_to(today("14:45"))
    assert (meter.view()["failed"], meter.told("failed")[-1]) == ([], "resolved")


def test_a_window_that_has_succeeded_is_not_listed_if_it_fails_again(meter):
    meter.run(**BILLING)
    meter.run("failed", **BILLING, window=today("12:00"), again=True)
    assert (meter.view()["failed"], meter.told("failed")) == ([], ["P2"])


def test_many_failures_make_a_short_list_and_few_pages(meter):
    terms = {"every": "1m", "catch_up": "1d"}
    for status in ["failed", "succeeded"] * 25:
        meter.run(status, **terms)
        meter.world.run_for("1m", step=60)
    failed = meter.view()["failed"]
    assert len(failed) == 20 and len(bodies(meter)) < 8
    for each in failed:
        meter.run(**terms, window=each["start"])
    assert "resolved" not in meter.told("failed")
