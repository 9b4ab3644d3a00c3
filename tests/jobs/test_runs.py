"""The Jobs section of the contract."""

from contextlib import suppress

import pytest

from dibs.model.problems import StoreUnreachable
from tests.support.pager import Pager
from tests.support.world import Crash, hook

RUNS = "/v1/jobs/meter/runs"


def claim(world, at=None, headers=None, **terms):
    scheduled_at = at and f"2027-01-04T{at}Z"
    return world.post(RUNS, {"every": "2m", "scheduled_at": scheduled_at, **terms}, headers=headers)


def report(world, run, action="finish", **body):
    body = {"status": "succeeded", **body} if action == "finish" else body
    return world.post(f"{RUNS}/{run['id']}/{action}", body, key=run["token"])


def statuses(world):
    return [each["status"] for each in world.get(RUNS)["items"]]


def told(world, kind):
    return Pager(world).told(key=f"dibs/job/meter/{kind}")


def test_a_window_has_one_run_whichever_side_of_its_boundary_a_tick_falls(world):
    run = claim(world, "11:59:57")
    assert (run.status, run["window_start"], run["fence"]) == (201, "2027-01-04T12:00:00Z", 1)
    busy = claim(world, "12:00:00")
    assert (busy.outcome, busy["run_id"]) == ((409, "run_in_progress"), run["id"])
    assert report(world, run).status == report(world, run).status == 200
    for at in ("11:59:57", "12:00:03", "12:01:50", None):
        done = claim(world, at)
        assert (done.outcome, done["run_id"]) == ((409, "already_ran"), run["id"])


def test_the_next_window_is_one_call_and_an_old_one_never_runs(world):
    report(world, claim(world, "11:56:00"))
    world.tap.calls.clear()
    run = claim(world, "11:58:00")
    assert (run["fence"], world.tap.calls) == (2, {"update": 1})
    assert claim(world, "12:00:00").outcome == (409, "run_in_progress")
    report(world, run)
    report(world, claim(world, "12:02:00"))
    assert claim(world, "12:00:00").outcome == (409, "already_ran")
    assert sorted(statuses(world)) == ["missed", "succeeded", "succeeded", "succeeded"]


def test_a_failed_run_uses_up_its_window_unless_it_has_retries(world):
    report(world, claim(world), status="failed")
    assert claim(world).outcome == (409, "already_ran")
    retry = claim(world, retries=1)
    report(world, retry, status="failed", error="No disk")
    assert (retry["attempt"], claim(world, retries=1).outcome) == (2, (409, "already_ran"))
    assert told(world, "failed") == ["P2"]
    world.advance("2m")
    report(world, claim(world))
    assert told(world, "failed") == ["P2", "resolved"]


def test_a_silent_run_is_dead_and_can_change_nothing(world):
    run = claim(world, every="1h")
    world.advance("4m")
    assert report(world, run, "heartbeat", phase="half").json == {"cancel": False}
    world.run_for("4m", step=60)
    assert statuses(world) == ["running"]
    world.run_for("3m", step=60)
    assert (statuses(world), told(world, "dead")) == (["dead"], ["P2"])
    assert (
        report(world, run).outcome == report(world, run, "heartbeat").outcome == (409, "claim_lost")
    )
    assert claim(world, every="1h").outcome == (409, "already_ran")


def test_a_dead_run_is_taken_over_with_no_sweep(world):
    claim(world, every="10m")
    world.advance("10m")
    assert claim(world, every="10m")["fence"] == 2
    assert (statuses(world), told(world, "dead")) == (["running", "dead"], ["P2"])


def test_a_lost_reply_or_a_retry_keeps_its_win(world):
    world.tap.lose_reply("update", "job")
    first, again = (claim(world, headers={"idempotency-key": "k"}) for _ in range(2))
    assert (first.status, again.status, again["id"]) == (201, 201, first["id"])


def test_missed_windows_raise_one_alert_which_the_next_success_resolves(quick):
    report(quick, claim(quick, grace="1m"))
    quick.run_for("2m")
    assert told(quick, "missed") == []
    quick.run_for("3h", step=60)
    assert told(quick, "missed") == ["P2"]
    report(quick, claim(quick, grace="1m"))
    assert told(quick, "missed") == ["P2", "resolved"]
    windows = quick.get("/v1/jobs")["items"][0]["windows"]
    assert [each["status"] for each in windows] == ["missed"] * 29 + ["succeeded"]


def test_a_deleted_job_is_not_missed_and_does_not_run_a_window_again(quick):
    report(quick, claim(quick), status="failed")
    assert quick.call("DELETE", "/v1/jobs/meter").status == 204
    assert claim(quick).outcome == (409, "already_ran")
    quick.run_for("10m")
    assert (told(quick, "failed"), told(quick, "missed")) == (["P2", "resolved"], [])
    assert (quick.get("/v1/jobs")["items"], quick.sweep()) == ([], 0)


def test_a_claim_far_ahead_is_refused_since_it_would_block_the_job(quick):
    assert claim(quick, "13:00:00")["field"] == "scheduled_at"
    assert not quick.tap.calls


def test_with_the_table_down_only_an_idempotent_job_runs(quick):
    quick.tap.down = True
    refused, run = claim(quick), claim(quick, idempotent=True)
    assert refused.outcome == (503, "store_unreachable") and "idempotent" in refused["detail"]
    assert (run.status, run["fail_open"]) == (201, True)
    assert report(quick, run, "heartbeat").status == 200
    quick.tap.down = False
    assert report(quick, run, "heartbeat").status == report(quick, run).status == 200


@pytest.fixture
def scheduled(quick):
    def configure(**terms):
        quick.configure(jobs={"meter": {"every": "10m", **hook("app"), **terms}})
        return quick

    return configure


def test_dibs_starts_a_configured_job_once_a_window(scheduled):
    world = scheduled()
    for _ in range(25):
        world.sweep()
        world.run_for("1m")
    windows = [each.data["run"]["window_start"][11:16] for each in world.web.at("app", "job.start")]
    assert (windows, statuses(world)) == (["12:00", "12:10", "12:20"], ["succeeded"] * 3)


def test_a_nightly_job_configured_at_noon_waits_for_the_night(scheduled):
    world = scheduled(every=None, cron="0 3 * * *", tz="Europe/Paris")
    world.run_for("24h", step=60)
    assert [s.data["run"]["window_start"] for s in world.web.at("app")] == ["2027-01-05T02:00:00Z"]


def test_a_202_means_that_the_job_will_report(scheduled):
    world = scheduled()
    world.web.answers["app"] = 202
    world.run_for("1m")
    start = world.web.at("app")[0].data
    assert statuses(world) == ["running"]
    assert report(world, {**start["run"], "token": start["token"]}).status == 200


def time_out(_sent):
    raise TimeoutError


def crash(_sent):
    raise Crash


@pytest.mark.parametrize(
    ("answer", "status"), [(500, "failed"), (time_out, "dead"), (crash, "dead")]
)
def test_a_job_that_may_have_run_is_not_sent_again(scheduled, answer, status):
    world = scheduled()
    world.web.answers["app"] = answer
    with suppress(Crash):
        world.run_for("1m")
    world.run_for("7m")
    assert (len([s for s in world.web.tried if s.host == "app"]), statuses(world)) == (1, [status])


@pytest.mark.parametrize(("answer", "idempotent"), [(503, False), (500, True)])
def test_a_job_is_sent_again_when_that_is_safe(scheduled, answer, idempotent):
    world = scheduled(idempotent=idempotent)
    world.web.answers["app"] = answer
    world.run_for("2m")
    del world.web.answers["app"]
    world.run_for("1m")
    assert (len(world.web.at("app")), statuses(world)) == (1, ["succeeded"])


@pytest.mark.parametrize("idempotent", [True, False])
def test_with_the_table_down_dibs_starts_only_an_idempotent_job(scheduled, idempotent):
    world = scheduled(idempotent=idempotent)
    world.tap.down = True
    for _ in range(5):
        with pytest.raises(StoreUnreachable):
            world.sweep()
        world.settle()
        world.advance("1m")
    starts = [each.data for each in world.web.at("app")]
    assert [each["run"]["fail_open"] for each in starts] == [True] * idempotent
    assert all(
        report(world, {**each["run"], "token": each["token"]}).status == 200 for each in starts
    )


def test_a_job_that_leaves_the_configuration_is_not_missed(scheduled):
    world = scheduled()
    world.run_for("1m")
    world.configure()
    world.run_for("1h", step=60)
    assert (told(world, "missed"), world.get("/v1/jobs")["items"]) == ([], [])
