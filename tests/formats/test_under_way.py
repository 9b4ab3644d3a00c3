"""Today's code finishes the work that is under way in the stores of 0.1.0.

That release's own code wrote the sample, and its secrets are made up. `held` has the keys, tokens
and ids that its callers were given.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from dibs.tools.local.resources import create_resources
from dibs.tools.local.template import Template
from dibs.tools.operate.replay import replay
from tests.formats.test_formats import SAMPLES, is_within, requeue, restore_stores
from tests.support.live import unique
from tests.support.mail import compose, through_ses
from tests.support.pager import Pager
from tests.upgrade.calls import ALREADY_RAN, CLAIM_LOST, ok, path_of

LEFT = json.loads((Path(__file__).parent / "under_way/0.1.0.json").read_text())
HELD = SimpleNamespace(**LEFT["held"])


class Caller:
    def __init__(self, world):
        self.world = world

    def claim(self, path, body, idempotency_key=None):
        headers = {"idempotency-key": idempotency_key} if idempotency_key else None
        return self.world.post(path, body, headers=headers)

    def publish(self, app, revision, idempotency_key=None, **work):
        body = {"revision": revision, "built_by": "caller", **work}
        return self.claim(f"/v1/apps/{app}/deployments", body, idempotency_key)

    def ship(self, app, revision, **work):
        return ok(self.finish(ok(self.publish(app, revision, **work))))

    def run(self, job, day, idempotency_key=None, **terms):
        body = {"every": "1d", "scheduled_at": f"{day}T12:00:00Z", "grace": "30d", **terms}
        return self.claim(f"/v1/jobs/{job}/runs", body, idempotency_key)

    def heartbeat(self, held):
        return self.world.post(f"{path_of(held)}/heartbeat", key=held["token"])

    def finish(self, held, status="succeeded"):
        return self.world.post(f"{path_of(held)}/finish", {"status": status}, key=held["token"])

    def starts(self, app):
        self.world.settle()
        sent = (each.data for each in self.world.web.at("builds", "deployment.start"))
        return [
            s["deployment"] | {"token": s["token"]} for s in sent if s["deployment"]["app"] == app
        ]


@pytest.fixture
def caller(quick):
    restore_stores(quick, LEFT)
    return Caller(quick)


@pytest.fixture
def pager(quick, caller):
    return Pager(quick)


def test_every_answer_still_holds_all_that_it_held(quick, caller):
    for path, old in LEFT["answers"]:
        assert is_within(old, quick.get(path).json), path


def test_keys_keep_their_limits_and_a_revoked_one_stays_revoked(quick, caller):
    assert quick.get("/v1/apps", key=HELD.revoked_key["key"]).status == 401
    seen = quick.get("/v1/apps", key=HELD.shop_key["key"])["items"]
    assert [each["app"] for each in seen] == ["shop"]
    ok(quick.call("DELETE", f"/v1/keys/{HELD.shop_key['id']}"))
    quick.run_for("1m")
    for key in (HELD.shop_key, HELD.revoked_key):
        assert quick.get("/v1/apps", key=key["key"]).status == 401


def test_an_app_keeps_its_sequence_its_slug_its_fence_and_its_history(quick, caller):
    history = dict(LEFT["answers"])["/v1/apps/shop/deployments"]["items"]
    resent = caller.publish("shop", "v20", "shop-20", slug="store", sequence=20)
    assert (resent.status, resent["id"]) == (200, HELD.shipped["id"])
    assert caller.publish("shop", "older", sequence=19).outcome == (409, "outdated")
    assert caller.publish("rival", "v1", slug="store").outcome == (409, "slug_taken")
    shipped = caller.ship("shop", "newer", sequence=21)
    assert (shipped["slug"], shipped["fence"]) == ("store", 21)
    for revision in ("v5", "another"):  # 0.1.0 kept no fingerprint by which to refuse one.
        resent = caller.publish("shop", revision, "shop-5", slug="store", sequence=5)
        assert (resent.status, resent["id"]) == (200, history[-5]["id"])
    assert is_within(history, quick.get("/v1/apps/shop/deployments")["items"][1:])


def test_an_unpublished_app_keeps_its_fence_and_its_slug_stays_free(quick, caller):
    assert quick.get("/v1/apps/unpublished").status == 404
    assert caller.ship("heir", "v1", slug="freed")["slug"] == "freed"
    assert caller.ship("unpublished", "v2")["fence"] > HELD.unpublished["fence"]


def test_a_callers_build_finishes_and_the_queued_one_takes_its_turn(quick, caller):
    resent = caller.publish("busy", "v1", "building", source={"branch": "main"})
    assert (resent.status, resent["id"]) == (200, HELD.building["id"])
    assert caller.publish("busy", "v2", "queued")["id"] == HELD.queued["id"]
    assert caller.publish("busy", "v2")["deployment_id"] == HELD.queued["id"]
    assert caller.heartbeat(HELD.building)["cancel"] is False
    assert caller.finish(HELD.building)["logs_url"] == "https://logs.test/1"
    ok(caller.heartbeat(HELD.queued))
    assert caller.finish(HELD.queued)["fence"] > HELD.building["fence"]
    assert quick.get("/v1/apps/busy")["live"]["id"] == HELD.queued["id"]


def test_an_orchestrators_build_finishes_and_the_queued_one_is_handed_over(caller):
    ok(caller.heartbeat(HELD.orchestrated))
    ok(caller.finish(HELD.orchestrated))
    [second] = caller.starts("orchestrated")
    assert second["revision"] == "v2" and second["fence"] > HELD.orchestrated["fence"]


def test_a_cancelled_build_is_still_told_to_stop(caller):
    assert caller.heartbeat(HELD.cancelling)["cancel"] is True
    assert caller.finish(HELD.cancelling, "cancelled")["status"] == "cancelled"


def test_a_takeover_stands(quick, caller):
    assert caller.heartbeat(HELD.silent_build).outcome == CLAIM_LOST
    assert caller.finish(HELD.silent_build).outcome == CLAIM_LOST
    ok(caller.heartbeat(HELD.takeover))
    assert caller.finish(HELD.takeover)["fence"] > HELD.silent_build["fence"]
    assert quick.get(path_of(HELD.silent_build))["status"] == "abandoned"


def test_a_run_finishes_and_no_window_runs_again(caller):
    assert caller.run("backup", "2027-01-03", "running")["id"] == HELD.running["id"]
    assert caller.run("backup", "2027-01-04").outcome == (409, "run_in_progress")
    ok(caller.heartbeat(HELD.running))
    ok(caller.finish(HELD.running))
    for job, day in (("backup", "2027-01-03"), ("backup", "2026-12-15"), ("report", "2027-01-04")):
        assert caller.run(job, day).outcome == ALREADY_RAN
    assert caller.run("backup", "2027-01-04")["fence"] > HELD.running["fence"]


def test_a_failed_run_has_the_retry_that_it_was_owed(caller):
    retry = ok(caller.run("retried", "2027-01-04", retries=1))
    assert retry["attempt"] == 2
    ok(caller.finish(retry, "failed"))
    assert caller.run("retried", "2027-01-04", retries=1).outcome == ALREADY_RAN


def test_a_success_resolves_the_alert_of_an_earlier_failure(caller, pager):
    caller.ship("broken", "v2")
    assert pager.told(key="dibs/deployment/broken") == ["resolved"]


def test_an_open_alert_is_still_deduped_and_a_resolved_one_can_fire_again(pager):
    assert [pager.reason(key, "P1") for key in ("db/open", "db/resolved")] == ["duplicate", "first"]
    pager.resolve("db/open")
    assert [pager.told(key=key) for key in ("db/open", "db/resolved")] == [["resolved"], ["P1"]]


def test_a_silence_holds_an_alert_until_it_is_ended(quick, pager):
    assert (pager.reason("muted/disk"), pager.told(key="muted/disk")) == ("silenced", [])
    ok(quick.call("DELETE", f"/v1/silences/{HELD.silence['id']}"))
    assert pager.told(key="muted/disk") == ["P2"]


@pytest.mark.parametrize("lease", [HELD.default_lease, HELD.single_lease], ids=["domain", "single"])
def test_a_lease_gets_more_mail(quick, caller, lease):
    through_ses(quick, lease["address"], compose(lease["label"], "After"))
    mail = quick.get(f"/v1/leases/{lease['id']}/messages")["items"]
    assert [each["subject"] for each in mail] == ["Before", "After"]


def test_a_single_address_stays_with_its_lease_until_that_is_released(quick, caller):
    path, lease_id = "/v1/inboxes/single/leases", HELD.single_lease["id"]
    assert caller.claim(path, {}, "single")["id"] == lease_id
    assert caller.claim(path, {}).outcome == (409, "inbox_leased")
    ok(quick.call("DELETE", f"/v1/leases/{lease_id}"))
    assert caller.claim(path, {})["id"] != lease_id


def test_the_sweep_ends_what_fell_due_and_repeats_no_scheduled_window(quick, caller, pager):
    through_ses(quick, HELD.check["address"], compose(HELD.check["label"], "Welcome"))
    quick.run_for("2m")
    assert pager.told(key="dibs/job/silent/dead") == ["P2"]
    assert caller.finish(HELD.silent_run).outcome == CLAIM_LOST
    for path in ("/v1/checks/signup/runs", "/v1/jobs/meter/runs"):
        assert [run["status"] for run in quick.get(path)["items"]] == ["succeeded"]
    assert quick.web.at("meter") == quick.web.at("signup") == []


def test_what_was_in_the_stream_and_the_queues_is_delivered(quick, caller, pager):
    requeue(quick, LEFT)
    for held in (HELD.undelivered, HELD.streamed):
        [start] = caller.starts(held["app"])
        assert caller.finish(start)["id"] == held["id"]
    keys = ("undelivered/P0", "undelivered/P2", "streamed")
    assert [pager.told(key=key) for key in keys] == [["P0"], ["P2"], ["P2"]]


def test_replay_takes_a_parked_message_of_every_kind(quick, ministack):
    messages, template = SAMPLES[1]["messages"], Template()
    template.values["AWS::StackName"] = unique("parked")
    create_resources(template, ministack, kinds=["AWS::SQS::Queue", "AWS::S3::Bucket"])
    sqs, resources = ministack.client("sqs"), template.values
    for message in messages:
        sqs.send_message(
            QueueUrl=resources["DeadLetters"],
            MessageBody=json.dumps(message),
            MessageGroupId="parked",
            MessageDeduplicationId=message["id"],
        )
    replayed = replay(SimpleNamespace(aws=ministack, resources=resources, clock=quick.clock))
    assert (replayed.effects, replayed.still_failing) == (len(messages), 0)
