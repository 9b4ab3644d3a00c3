"""Today's code does what 0.2.0 had put off until later. Here, 0.2.0 ran eleven minutes ago."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tests.support.live import eventually
from tests.support.provider import Provider, providing
from tests.upgrade.calls import (
    CLAIM_LOST,
    FIRING,
    RESOLVED,
    await_told,
    ok,
    runs_of,
    starts,
    told,
    webhook,
)

pytestmark = pytest.mark.slow

MINUTES_AGO = 11
WINDOW = timedelta(minutes=3)


def leave_claims(old, left):
    left.silent_build = ok(old.publish("silent", "v1"))
    ok(old.publish("silent", "v2", built_by="orchestrator"))
    left.silent_run, left.silent_hold = ok(old.run("silent", 0)), ok(old.lock("silent"))
    ok(old.finish(ok(old.claim("/v1/jobs/absent/runs", {"every": "3m"}))))
    before_freeze = ok(old.publish("frozen", "v1"))
    ok(old.publish("frozen", "v2", built_by="orchestrator"))
    old.freeze("frozen", duration="5m")
    ok(old.finish(before_freeze))


def leave_alerts(old, left):
    old.silence("muted", "5m")
    old.alert("muted")
    old.await_delivery("muted", "silenced")
    old.alert("nagging")
    old.await_delivery("nagging", "delivered")
    for heard in (1, 3, 5):
        old.alert("flapping")
        eventually(lambda heard=heard: len(told(left.pager, "flapping")) == heard)
        old.await_delivery("flapping", "delivered")
        old.resolve("flapping")
        if heard < 5:
            old.await_delivery("flapping", "resolved")
    old.alert("refused")
    old.await_delivery("refused", "retrying")
    assert old.get("/v1/alert?key=flapping")["owed"] == ["pager"]


@pytest.fixture(scope="module")
def left(handover, running):
    builder, pager, nagged, meter, jobs = (handover.receiver() for _ in range(5))
    left = SimpleNamespace(builder=builder, pager=pager, nagged=nagged, meter=meter, jobs=jobs)
    pager.behave = lambda message: 400 if message.data["key"] == "refused" else 200
    jobs.behave = lambda _message: 202
    config = {
        "orchestrator": webhook(builder),
        "channels": {
            "pager": webhook(pager, exclude="nagging"),
            "nagged": webhook(nagged, match="nagging", remind_every="10m"),
        },
        "jobs": {
            "meter": {"every": "3m", "catch_up": "1h", **meter.hook},
            **{name: {"every": "365d", "retries": 1, **jobs.hook} for name in ("died", "failed")},
        },
        "sandboxes": running.enter_context(providing(Provider())),
    }
    with handover.before(config, minutes_ago=MINUTES_AGO + 3) as old:
        ok(old.send("PUT", "/v1/workspaces/acme", {"sandbox_id": "ended", "state": "running"}))
    with handover.before(config, sweeps=True, minutes_ago=MINUTES_AGO) as old:
        leave_claims(old, left)
        leave_alerts(old, left)
        old.await_delivery("dibs/reconciler/missing", "delivered")
        report = old.get("/v1/reconciler/missing")
        ok(old.send("POST", "/v1/reconciler/confirm", {"report": report["id"]}))
        eventually(lambda: "succeeded" in old.statuses("/v1/jobs/meter/runs"))
        eventually(lambda: old.get("/v1/jobs/died/runs")["items"][0]["heartbeat_at"])
        ok(old.finish(eventually(lambda: runs_of(jobs, "failed"))[0], "failed"))
    return left


def test_a_silent_build_is_abandoned_and_the_queued_one_starts(api, left):
    [start] = eventually(lambda: starts(left.builder, "silent"))
    assert start["fence"] > left.silent_build["fence"]
    assert api.status(left.silent_build) == "abandoned"
    assert api.finish(left.silent_build).outcome == CLAIM_LOST
    await_told(left.pager, "dibs/deployment/silent", FIRING)


def test_a_freeze_runs_out_and_the_queued_build_starts(api, left):
    [start] = eventually(lambda: starts(left.builder, "frozen"))
    assert ok(api.finish(start))["revision"] == "v2"


def test_a_silent_holder_loses_its_lock(api, left):
    assert ok(api.lock("silent", wait=False))["fence"] > left.silent_hold["fence"]
    assert api.heartbeat(left.silent_hold).outcome == CLAIM_LOST


def test_a_dead_run_and_a_missed_window_raise_alerts(api, left):
    await_told(left.pager, "dibs/job/silent/dead", FIRING)
    await_told(left.pager, "dibs/job/absent/missed", FIRING)
    assert api.finish(left.silent_run).outcome == CLAIM_LOST


@pytest.mark.parametrize(("job", "first_try"), [("died", "dead"), ("failed", "failed")])
def test_dibs_makes_the_retry_that_a_job_was_owed(api, left, job, first_try):
    eventually(lambda: api.statuses(f"/v1/jobs/{job}/runs") == ["succeeded", first_try])
    assert [each["attempt"] for each in runs_of(left.jobs, job)] == [1, 2]


def test_dibs_catches_a_job_up_and_runs_each_window_once(api, left):
    def windows():
        return [datetime.fromisoformat(run["window_start"]) for run in runs_of(left.meter, "meter")]

    eventually(lambda: windows()[-1] + WINDOW > datetime.now(UTC))
    assert len(windows()) > 3
    assert {later - earlier for earlier, later in pairwise(windows())} == {WINDOW}


@pytest.mark.parametrize("key", ["muted", "refused"])
def test_an_alert_that_was_held_back_or_set_aside_is_sent(api, left, key):
    await_told(left.pager, key, FIRING)


def test_the_resolve_of_a_flapping_key_is_sent_once_it_has_been_quiet(api, left):
    await_told(left.pager, "flapping", *[FIRING, RESOLVED] * 3)


def test_a_reminder_is_sent(api, left):
    await_told(left.nagged, "nagging", FIRING, FIRING)


def test_the_reconciler_carries_out_a_confirmation(api, left):
    eventually(lambda: api.get("/v1/workspaces/acme")["state"] == "gone")
    await_told(left.pager, "dibs/reconciler/missing", FIRING, RESOLVED)
