"""The Jobs and Checks views, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.console.test_apps import MARKUP, confirm, press, refresh
from tests.support.mail import compose, through_ses
from tests.support.world import hook


def run(world, job, error=None, **terms):
    held = world.post(f"/v1/jobs/{job}/runs", {"every": "1h", **terms})
    finish(world, job, held["id"], held["token"], error)


def finish(world, job, run_id, token, error=None):
    report = {"status": "failed" if error else "succeeded", "error": error}
    assert world.post(f"/v1/jobs/{job}/runs/{run_id}/finish", report, key=token).status == 200


def starts(world):
    world.settle()
    return [each.data for each in world.web.at("meter")]


def finish_started(world, error=None):
    start = starts(world)[-1]
    finish(world, "meter", start["run"]["id"], start["token"], error)


@pytest.mark.slow
def test_the_one_failing_job_is_on_top_counted_and_found(quick, visit):
    for number in range(60):
        run(quick, f"job-{number:02}")
    run(quick, "zebra", MARKUP)
    tab = visit("#jobs")
    tab.set_viewport_size({"width": 320, "height": 700})
    expect(tab.get_by_role("main")).to_contain_text("61 jobs1 failing")
    expect(tab.get_by_role("listitem").first).to_contain_text(MARKUP)
    assert tab.locator("main img, main b").count() == 0
    assert tab.locator("html").evaluate("page => page.scrollWidth") <= 320
    tab.get_by_label("Filter").fill("job-59")
    expect(tab.get_by_role("listitem")).to_have_count(1)


@pytest.mark.slow
def test_a_late_job_says_that_it_is_overdue_what_it_owes_and_when_it_last_ran(quick, visit):
    run(quick, "meter", grace="5m", catch_up="1d")
    quick.advance("91m20s")
    main = visit("#jobs/meter").get_by_role("main")
    expect(main).to_contain_text("overdue")
    expect(main).to_contain_text("last ran 2 h agowas due 32 min ago")
    quick.sweep()
    main.page.reload()
    expect(main.get_by_role("region", name="Owed")).to_contain_text("1:00:00")
    expect(main).to_contain_text("last ran 2 h agonext in 28 min")
    expect(main).to_contain_text("no run came")


@pytest.mark.slow
def test_each_error_is_labelled_as_its_own_runs(quick, visit):
    for error in ("no disk", "no network", None):
        run(quick, "meter", error)
        quick.advance("1h")
    errors = visit("#jobs/meter").get_by_role("region", name="History").get_by_role("figure")
    expect(errors).to_contain_text(["1:00:00 PM UTCno network", "12:00:00 PM UTCno disk"])


def test_a_job_is_paused_resumed_and_deleted_by_a_key_that_may(quick, visit):
    run(quick, "meter")
    reader = visit("#jobs/meter", quick.key("read"))
    expect(reader.get_by_role("main")).to_contain_text("last ran")
    expect(reader.get_by_role("main").get_by_role("button")).to_have_count(0)
    tab = visit("#jobs/meter")
    press(tab, "Pause:").get_by_label("Reason").fill("moving house")
    confirm(tab).to_contain_text("is paused")
    expect(tab.get_by_role("main")).to_contain_text("moving house")
    press(tab, "Resume:")
    confirm(tab).to_contain_text("is resumed")
    assert quick.get("/v1/jobs/meter")["paused"] is None
    press(tab, "Delete:")
    confirm(tab)
    expect(tab.get_by_role("main")).to_contain_text("No job has run yet")


@pytest.mark.slow
def test_a_window_that_has_succeeded_runs_again_only_once_that_was_said(quick, visit):
    quick.web.answers["meter"] = 202
    quick.configure(jobs={"meter": {"every": "1h", **hook("meter")}})
    quick.sweep()
    finish_started(quick, "no disk")
    quick.advance("1h")
    quick.sweep()
    finish_started(quick)
    tab = visit("#jobs/meter")
    dialog = press(tab, "Run now:")
    expect(dialog).to_contain_text("1:00:00 PM UTCThat window has succeeded already")
    confirm(tab).to_contain_text("is starting")
    finish_started(quick)

    tab.get_by_role("button", name="Rerun").last.click()
    expect(dialog).not_to_contain_text("succeeded already")
    # Someone else makes it good while the dialog is open.
    quick.post("/v1/jobs/meter/start", {"window": starts(quick)[0]["run"]["window_start"]})
    finish_started(quick)
    confirm(tab)
    expect(dialog.get_by_role("alert")).to_contain_text("has succeeded already")
    assert len(starts(quick)) == 4
    dialog.get_by_role("checkbox").check()
    confirm(tab).to_contain_text("12:00:00")
    hours = [each["run"]["window_start"][11:13] for each in starts(quick)]
    assert hours == ["12", "13", "13", "12", "12"]


@pytest.mark.slow
def test_a_check_has_the_true_median_of_its_deliveries_and_each_misss_reason(quick, visit):
    check = {"every": "10m", "within": "2m", "subject": "Confirm", **hook("app")}
    inboxes = {"default": {"type": "ses", "domain": "inbox.test"}}
    quick.configure(inboxes=inboxes, checks={"signup": check})
    quick.sweep()
    quick.settle()
    for seconds, subject in [*((n, "Confirm") for n in (2, 20, 2, 20)), (50, "Receipt")]:
        address = quick.web.at("app")[-1].data["lease"]["address"]
        quick.advance(seconds)
        through_ses(quick, address, compose(subject=subject))
        quick.run_for(600 - seconds, step=60)
    quick.run_for("4m", step=60)
    tab = visit("#checks")
    expect(tab.get_by_role("main")).to_contain_text("median 11 s, slowest 20 s")
    tab.get_by_role("link", name="signup").click()
    misses = tab.get_by_role("region", name="did not succeed").get_by_role("listitem")
    expect(misses).to_contain_text(["no mail came", "mail came with another subject"])


@pytest.mark.slow
def test_windows_that_failed_for_good_are_listed_until_each_is_rerun(quick, visit):
    quick.web.answers["meter"] = 202
    quick.configure(jobs={"meter": {"every": "1h", "catch_up": "1d", **hook("meter")}})
    for error in ("no disk", "no disk", None):
        quick.sweep()
        finish_started(quick, error)
        quick.advance("1h")
    tab = visit("#jobs/meter")
    failed = tab.get_by_role("region", name="Failed")
    for hour in ("12", "1"):
        expect(failed).to_contain_text(f", {hour}:00:00 PM UTC, up to")
        failed.get_by_role("button", name="Rerun").click()
        confirm(tab).to_contain_text(f", {hour}:00:00 PM")
        finish_started(quick)
        refresh(tab)
    expect(failed).to_be_hidden()


def test_a_declared_job_shows_its_schedules_and_its_pings_and_cannot_be_started(quick, visit):
    terms = {"cron": ["0 12 * * *", "30 17 * * *"], "timeout": "2h"}
    quick.configure(jobs={"backup": terms})
    quick.post(quick.get("/v1/jobs/backup/ping-url")["path"] + "/fail", MARKUP.encode())
    main = visit("#jobs/backup").get_by_role("main")
    expect(main).to_contain_text("0 12 * * * and 30 17 * * * UTC")
    expect(main).to_contain_text("Its own hosts start itdeclared in dibs.toml")
    expect(main).to_contain_text("timeout 2h")
    history = main.get_by_role("region", name="History")
    expect(history).to_contain_text("reported by a ping")
    expect(history).to_contain_text(MARKUP)
    expect(main.get_by_role("button")).to_contain_text(["Pause"])
    expect(main.get_by_role("button")).to_have_count(1)


def test_owed_and_failed_windows_are_dropped_with_a_reason(quick, visit):
    run(quick, "meter", "no disk", catch_up="1d")
    quick.advance("3h")
    quick.sweep()
    tab = visit("#jobs/meter")
    lists = tab.get_by_role("region", name="Owed").or_(tab.get_by_role("region", name="Failed"))
    expect(lists).to_have_count(2)
    press(tab, "Drop windows:").get_by_label("Reason").fill("billed by hand")
    confirm(tab).to_contain_text("are dropped")
    expect(lists).to_have_count(0)
    expect(tab.get_by_role("button", name="Drop windows")).to_have_count(0)
    quick.settle()
    event = visit("#activity").get_by_role("listitem").filter(has_text="job.drop")
    expect(event).to_contain_text("billed by hand")
