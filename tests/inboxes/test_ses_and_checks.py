"""SES receiving, and the scheduled checks."""

import json
import logging

import pytest

from dibs.features.inboxes.ses import INCOMING, receive
from dibs.model.codec import encode
from tests.support.live import sample
from tests.support.mail import SUBJECT, compose, through_ses
from tests.support.pager import Pager
from tests.support.world import hook

INBOXES = {
    "default": {"type": "ses", "domain": "inbox.test"},
    "single": {"type": "ses", "address": "only@inbox.test"},
    "elsewhere": {"type": "ses", "domain": "other.test"},
}


def lease(world, inbox="default", **options):
    world.configure(inboxes=INBOXES)
    return world.post(f"/v1/inboxes/{inbox}/leases", **options)


def message(world, taken, query=""):
    return world.get(f"/v1/leases/{taken['id']}/message?{query}")


def test_an_event_sent_twice_is_one_message_and_no_body_lands_in_the_table(world):
    taken = lease(world)
    notification = through_ses(world, taken["address"], compose("private " * 100_000))
    world.invoke("Mail", receive, notification)
    found = message(world, taken)
    assert (found["subject"], found["truncated"]) == (SUBJECT, True)
    assert message(world, taken, f"after={found['id']}")["near_misses"] == []
    assert message(world, taken, "after=unknown")["field"] == "after"
    if hasattr(world.tap.store, "items"):
        rows = list(world.tap.store.items.values())
        assert len(encode(rows)) < 3000 and all("ttl" in row for row in rows)


def test_a_lease_is_gone_a_day_after_its_end_whatever_ttl_has_done(quick):
    taken = lease(quick)
    quick.advance("25h")
    assert message(quick, taken).outcome == (404, "lease_not_found")


def test_a_retry_gets_the_single_address_that_its_first_try_won(world):
    world.tap.lose_reply("update", "address")
    first, again = (lease(world, "single", headers={"idempotency-key": "k"}) for _ in range(2))
    assert (first.status, again.json, lease(world, "single").status) == (201, first.json, 409)


def test_an_inbox_that_the_stack_cannot_receive_for_is_refused(quick):
    assert "MailDomain=other.test" in lease(quick, "elsewhere")["detail"]
    assert "default, single" in lease(quick, "unknown")["detail"]


def test_every_outcome_is_logged_with_its_lease_and_time_and_no_content(quick, caplog):
    taken = lease(quick)
    through_ses(quick, taken["address"], compose("private"))
    with caplog.at_level(logging.INFO):
        received_at = message(quick, taken)["received_at"].removesuffix("Z")
        message(quick, taken, "subject=other")
    logged = [
        str(vars(each)) for each in caplog.records if each.msg in ("mail.matched", "mail.missed")
    ]
    assert len(logged) == 2
    for line in logged:
        assert taken["id"] in line and "default" in line and received_at in line
        assert "private" not in line and SUBJECT not in line


@pytest.mark.parametrize("name", ["ses-lambda-event.json", "ses-s3-event.json"])
def test_the_outside_ses_events_are_understood(quick, name):
    notification = json.loads(sample(f"events/{name}").read_text())["Records"][0]["ses"]
    quick.configure(
        inboxes={"one": {"type": "ses", "address": notification["receipt"]["recipients"][0]}}
    )
    quick.aws.clients["s3"].objects[INCOMING + notification["mail"]["messageId"]] = compose()
    assert quick.invoke("Mail", receive, notification) == 1


@pytest.fixture
def checking(quick):
    def configure(**fields):
        check = {"cron": "0 */4 * * *", "subject": SUBJECT, "within": "5m", **hook("app"), **fields}
        quick.configure(inboxes=INBOXES, checks={"signup": check})
        quick.run_for("1m")
        return quick

    return configure


def send_for_last_trigger(world, **fields):
    start = world.web.at("app", "check.start")[-1].data
    through_ses(world, start["lease"]["address"], compose(start["lease"]["label"], **fields))


@pytest.mark.parametrize("inbox", ["default", "single"])
def test_a_check_alerts_once_with_its_diagnosis_and_a_success_resolves_it(checking, inbox):
    world = checking(inbox=inbox)
    send_for_last_trigger(world, subject="Your receipt")
    world.run_for("4m")
    assert world.web.at("ops") == []
    world.run_for("3h55m", step=30)
    (alert,) = world.web.at("ops")
    assert "wrong_subject" in alert.data["body"] and alert.data["key"] == "dibs/check/signup/failed"
    send_for_last_trigger(world)
    world.run_for("2m")
    assert Pager(world).told(key="dibs/check/signup/failed") == ["P2", "resolved"]
    windows = world.get("/v1/checks")["items"][0]["windows"]
    assert [(w["status"], w["reason"], w["seconds"] and round(w["seconds"])) for w in windows] == [
        ("failed", "wrong_subject", None),
        ("succeeded", None, 30),
    ]
    assert (len(world.web.at("app")), len(world.get("/v1/checks/signup/runs")["items"])) == (2, 2)
    assert (world.sweep(), world.post(f"/v1/inboxes/{inbox}/leases").status) == (0, 201)


def test_a_check_may_wait_longer_than_a_silent_run_lives(checking):
    world = checking(within="30m")
    world.run_for("25m", step=60)
    send_for_last_trigger(world)
    world.run_for("2m")
    assert world.get("/v1/checks")["items"][0]["last"]["status"] == "succeeded"


def test_a_check_whose_inbox_stays_busy_says_so(quick, checking):
    lease(quick, "single", body={"duration": "1h"})
    world = checking(inbox="single")
    world.run_for("7m")
    assert "Another lease held the inbox single" in world.web.at("ops")[0].data["body"]
