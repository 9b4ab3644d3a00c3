"""Today's code finishes the runs that 0.2.0 left, and runs no window again."""

from types import SimpleNamespace

import pytest

from tests.support.live import eventually
from tests.upgrade.calls import (
    ALREADY_RAN,
    FIRING,
    RESOLVED,
    await_told,
    day,
    distinct,
    ok,
    runs_of,
    send_mail,
    webhook,
)

pytestmark = pytest.mark.slow

DAYS = 20  # Enough that the oldest are only in the history.
PATIENT = {"grace": "30d"}
CATCHING_UP = {"catch_up": "30d", **PATIENT}


@pytest.fixture(scope="module")
def left(handover):
    pager, quick, slow, app = (handover.receiver() for _ in range(4))
    left = SimpleNamespace(pager=pager, quick=quick, slow=slow, app=app)
    slow.behave = lambda _message: 202
    config = {
        "channels": {"pager": webhook(pager)},
        "jobs": {
            "meter": {"every": "365d", **quick.hook},
            "export": {"every": "365d", **slow.hook},
        },
        "checks": {"signup": {"every": "365d", "subject": "Welcome", **app.hook}},
    }
    with handover.before(config, sweeps=True) as old:
        for days_ago in range(DAYS, 1, -1):
            ok(old.finish(ok(old.run("backup", days_ago, **PATIENT))))
        left.running = ok(old.run("backup", 1, "running", **PATIENT))
        ok(old.heartbeat(left.running, phase="copying"))

        ok(old.finish(ok(old.run("report", 1, **PATIENT)), "failed", error="No data."))
        ok(old.finish(ok(old.run("retried", 0, retries=1)), "failed"))
        ok(old.finish(ok(old.run("paused", 1, **PATIENT))))
        ok(old.send("PUT", "/v1/jobs/paused/pause", {"reason": "A migration"}))
        ok(old.finish(ok(old.run("billing", 4, **CATCHING_UP))))
        ok(old.finish(ok(old.run("billing", 0, **CATCHING_UP)), "failed"))
        ok(old.finish(ok(old.run("late", 0, **PATIENT))))
        ok(old.finish(ok(old.run("late", 0, window=day(5), again=True, **PATIENT))))

        for job in ("report", "billing"):
            old.await_delivery(f"dibs/job/{job}/failed", "delivered")
        eventually(lambda: old.statuses("/v1/jobs/meter/runs") == ["succeeded"])
        for path in ("/v1/jobs/export/runs", "/v1/checks/signup/runs"):
            eventually(lambda path=path: old.get(path)["items"][0]["heartbeat_at"])
        jobs = ("backup", "report", "retried", "paused", "billing", "late", "meter", "export")
        handover.remember(
            "/v1/jobs",
            "/v1/jobs?order=attention",
            "/v1/checks",
            "/v1/checks/signup/runs",
            *(f"/v1/jobs/{job}{tail}" for job in jobs for tail in ("", "/runs")),
        )
    return left


def test_every_answer_still_holds_all_that_it_held(api, handover):
    handover.assert_nothing_forgotten()


def test_a_run_finishes_and_no_window_runs_again(api, left):
    assert api.run("backup", 1, "running", **PATIENT)["id"] == left.running["id"]
    assert api.run("backup", 0, **PATIENT).outcome == (409, "run_in_progress")
    ok(api.heartbeat(left.running))
    ok(api.finish(left.running))
    for days_ago in (1, DAYS):
        assert api.run("backup", days_ago, **PATIENT).outcome == ALREADY_RAN
    assert ok(api.run("backup", 0, **PATIENT))["fence"] > left.running["fence"]


@pytest.mark.parametrize(("job", "days_ago"), [("backup", DAYS), ("late", 5)])
def test_a_past_window_is_known_to_have_succeeded(api, job, days_ago):
    assert api.run(job, 0, window=day(days_ago), **PATIENT).outcome == ALREADY_RAN


def test_a_failed_window_stays_failed_and_the_next_success_resolves_its_alert(api, left):
    assert api.run("report", 1, **PATIENT).outcome == ALREADY_RAN
    ok(api.finish(ok(api.run("report", 0, **PATIENT))))
    await_told(left.pager, "dibs/job/report/failed", FIRING, RESOLVED)


def test_a_failed_run_has_the_one_retry_that_it_was_owed(api):
    retry = ok(api.run("retried", 0, retries=1))
    assert retry["attempt"] == 2
    ok(api.finish(retry, "failed"))
    assert api.run("retried", 0, retries=1).outcome == ALREADY_RAN


def test_a_paused_job_runs_only_once_it_is_resumed(api):
    assert api.run("paused", 0, **PATIENT).outcome == (409, "paused")
    ok(api.send("DELETE", "/v1/jobs/paused/pause"))
    ok(api.run("paused", 0, **PATIENT))


def test_owed_windows_run_oldest_first_and_the_failed_one_can_be_rerun(api, left):
    ran = [ok(api.finish(ok(api.run("billing", 0, **CATCHING_UP)))) for _ in range(3)]
    assert [each["window_start"] for each in ran] == [day(2), day(1), day(0)]
    assert api.run("billing", 0, **CATCHING_UP).outcome == ALREADY_RAN
    assert api.get("/v1/jobs/billing")["failed"] == [{"start": day(3), "end": day(2)}]
    ok(api.finish(ok(api.run("billing", 0, window=day(3), **CATCHING_UP))))
    await_told(left.pager, "dibs/job/billing/failed", FIRING, RESOLVED)


def test_what_dibs_started_finishes_and_is_not_started_again(api, left):
    [export], [check] = runs_of(left.slow, "export"), distinct(left.app)
    ok(api.heartbeat(export))
    ok(api.finish(export))
    send_mail(api.server, check.data["lease"], "Welcome")
    eventually(lambda: api.statuses("/v1/checks/signup/runs") == ["succeeded"])
    for job in ("meter", "export"):
        assert api.statuses(f"/v1/jobs/{job}/runs") == ["succeeded"]
    assert [len(distinct(each)) for each in (left.quick, left.slow, left.app)] == [1, 1, 1]
