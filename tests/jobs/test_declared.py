"""Jobs that dibs.toml declares and something else runs, and dry runs."""

import pytest

from tests.support.meter import JOB, today

TERMS = {"cron": "*/10 * * * *", "retries": 1, "timeout": "2m"}


@pytest.fixture
def declared(meter):
    meter.world.configure(jobs={"meter": TERMS})
    return meter


def test_a_crontab_that_was_never_installed_is_missed(declared):
    declared.world.run_for("14m", step=60)
    assert (declared.told("missed"), declared.view()["is_declared"]) == ([], True)
    declared.world.run_for("2m", step=60)
    assert (declared.told("missed"), declared.started()) == (["P2"], [])


def test_a_tick_needs_no_terms(declared):
    run = declared.claim()
    assert (run["terms"]["retries"], run["timeout"], run["warning"]) == (1, "2m", None)
    declared.finish(run, "failed")
    assert declared.drain() == ["12:00"]


def test_a_tick_that_disagrees_runs_as_declared_and_is_warned(declared):
    run = declared.claim(every="1h", retries=5, host_tz="Asia/Tokyo")
    assert "every 1h" in run["warning"] and "`retries`" in run["warning"]
    assert declared.view()["terms"]["cron"] == TERMS["cron"]


def test_a_job_that_is_not_declared_needs_a_schedule(meter):
    refusal = meter.claim()
    assert refusal.status == 400 and "[jobs.meter]" in refusal["detail"]


def test_taking_it_out_of_the_file_resolves_its_alerts(declared):
    declared.world.run_for("16m", step=60)
    declared.world.configure()
    declared.world.run_for("11m", step=60)
    assert (declared.told("missed"), declared.view().status) == (["P2", "resolved"], 404)


def test_dibs_has_nothing_to_start(declared):
    assert declared.world.post(f"{JOB}/start", {})["code"] == "needs_command"


def test_a_dry_run_shows_what_is_owed_first_and_claims_nothing(meter):
    terms = {"cron": "*/10 * * * *", "catch_up": "1d"}
    assert meter.world.post(f"{JOB}/dry-run", terms)["window"] == today("12:00")
    assert meter.view().status == 404
    meter.run(**terms)
    assert meter.world.post(f"{JOB}/dry-run", terms)["skipped"]["code"] == "already_ran"
    meter.go_to(today("12:31"))
    preview = meter.world.post(f"{JOB}/dry-run", terms)
    shown = [each[11:16] for each in (preview["window"], *preview["next_windows"])]
    assert shown == ["12:10", "12:20", "12:30", "12:40", "12:50", "13:00"]
    assert meter.drain(**terms) == shown[:3]
