"""What each provider is sent, and how alerts come in from other systems."""

import json
from base64 import b64decode
from copy import deepcopy

import pytest
from botocore.stub import Stubber

from dibs.features.alerts.cloudwatch import take_alarm
from dibs.system.aws import Aws
from dibs.system.web import Answer
from tests.support.live import ROOT

HOSTILE = "<!channel> & <https://evil.test|click>\r\nBcc: x@evil.test\x00"


@pytest.fixture
def world(quick):
    return quick


class PagerDuty:
    """A trigger pages only if no incident with its `dedup_key` is open, acknowledged or not."""

    def __init__(self):
        self.open, self.pages = {}, []

    def __call__(self, sent):
        event, key = sent.json, sent.json["dedup_key"]
        if event["routing_key"] != "R1" or len(key) > 255:
            return 400
        if event["event_action"] == "resolve":
            self.open.pop(key, None)
        elif len(event["payload"]["summary"]) > 1024:
            return 400
        elif key not in self.open:
            self.open[key] = "triggered"
            self.pages.append(event["payload"])
        return 202

    def acknowledge(self):
        self.open = dict.fromkeys(self.open, "acknowledged")


@pytest.fixture
def pagerduty(world):
    world.configure(channels={"pd": {"type": "pagerduty", "routing_key": "R1"}})
    fake = world.web.answers["events.pagerduty.com"] = PagerDuty()
    return fake


def test_a_p0_on_an_acknowledged_key_pages_and_a_resolve_ends_both(world, pager, pagerduty):
    key = "k" * 200
    pager.fire("minor")
    pager.fire(key, "P1")
    world.settle()
    pagerduty.acknowledge()
    pager.fire(key, "P0", title=HOSTILE + "x" * 2000)
    world.settle()
    assert [each["severity"] for each in pagerduty.pages] == ["error", "critical"]
    assert list(pagerduty.open.values()) == ["acknowledged", "triggered"]
    assert pagerduty.pages[1]["summary"].isprintable()
    pager.resolve(key)
    world.settle()
    assert pagerduty.open == {}


def test_every_p0_pages_and_one_resolve_ends_however_many(world, pager, pagerduty):
    for _ in range(13):
        pager.fire(severity="P0")
        world.settle()
        pagerduty.acknowledge()
    assert (len(pagerduty.pages), len(pagerduty.open)) == (13, 10)
    pager.resolve()
    world.settle()
    assert pagerduty.open == {}


@pytest.mark.parametrize("resolved_meanwhile", [False, True])
def test_a_p0_whose_answer_was_lost_pages_once_and_ends(
    world, pager, pagerduty, resolved_meanwhile
):
    world.web.answers["events.pagerduty.com"] = lambda sent: pagerduty(sent) and 502
    pager.fire(severity="P0")
    world.settle()
    world.web.answers["events.pagerduty.com"] = pagerduty
    if not resolved_meanwhile:
        world.run_for("1m")
    pager.resolve()
    world.run_for("1m")
    assert (len(pagerduty.pages), pagerduty.open) == (1, {})


def test_a_p0_that_paged_while_the_table_was_down_is_ended_too(world, pager, pagerduty):
    pager.fire(severity="P1")
    world.settle()
    world.tap.down = True
    pager.fire(severity="P0")
    world.settle()
    assert len(pagerduty.open) == 2
    world.tap.down = False
    pager.resolve()
    world.run_for("10m")
    assert (len(pagerduty.pages), pagerduty.open) == (2, {})


def test_a_channel_test_pages_and_leaves_no_incident(world, pagerduty):
    world.post("/v1/channels/test")
    assert (len(pagerduty.pages), pagerduty.open) == (1, {})


@pytest.fixture
def amazon(world, ministack_url, monkeypatch):
    """Real clients of SNS and SES on the emulator, and what they were called with."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", ministack_url)
    calls = []
    for service in ("sns", "sesv2"):
        client = world.aws.clients[service] = Aws().client(service)
        client.meta.events.register(
            "provide-client-params", lambda params, **_: calls.append(params)
        )
    return calls


def test_sns_gets_a_subject_that_it_allows(world, pager, amazon):
    arn = world.aws.clients["sns"].create_topic(Name="alerts")["TopicArn"]
    world.configure(channels={"topic": {"type": "sns", "topic_arn": arn}})
    pager.fire(title=HOSTILE + "é" * 200)
    world.settle()
    assert len(amazon[-1]["Subject"]) < 100 and amazon[-1]["Subject"].isprintable()
    assert pager.view()["deliveries"][0]["status"] == "delivered"


def test_email_is_plain_text_with_a_subject_of_one_line(world, pager, amazon):
    world.aws.clients["sesv2"].create_email_identity(EmailIdentity="dibs@example.com")
    mail = {"type": "email", "from": "dibs@example.com", "to": "ops@example.com"}
    world.configure(channels={"mail": mail})
    pager.fire(title=HOSTILE, body="<b>bold</b>")
    world.settle()
    content = amazon[-1]["Content"]["Simple"]
    assert content["Subject"]["Data"].isprintable() and list(content["Body"]) == ["Text"]
    assert pager.view()["deliveries"][0]["status"] == "delivered"


@pytest.mark.parametrize(("code", "is_reported"), [("Throttled", False), ("NotFound", True)])
def test_what_aws_refuses_stays_owed_and_a_lasting_refusal_is_reported(
    world, pager, amazon, code, is_reported
):
    sns = world.aws.clients["sns"]
    arn = sns.create_topic(Name="alerts")["TopicArn"]
    world.configure(channels={"t": {"type": "sns", "topic_arn": arn, "match": "db"}})
    with Stubber(sns) as stub:
        stub.add_client_error("publish", code, http_status_code=400)
        stub.add_response("publish", {"MessageId": "report"})
        pager.fire()
        world.settle()
    assert pager.view()["deliveries"][0]["status"] == "retrying"
    assert bool(world.get("/v1/alerts?prefix=dibs/undeliverable/")["items"]) is is_reported
    world.run_for("10s")
    assert pager.view()["deliveries"][0]["status"] == "delivered"


def test_a_channel_test_reports_what_each_answered(world):
    channels = {name: {"type": "slack", "url": f"https://{name}.test/"} for name in ("good", "bad")}
    world.configure(channels=channels)
    world.web.answers.update(good=Answer(200, {}, b"ok"), bad=Answer(404, {}, b"no_service"))
    assert world.post("/v1/channels/test")["items"] == [
        {"channel": "good", "ok": True, "answer": "answered 200 ok"},
        {"channel": "bad", "ok": False, "answer": "answered 404 no_service"},
    ]
    assert "good, bad" in world.post("/v1/channels/test", {"channel": "ugly"})["detail"]


@pytest.mark.parametrize("order", [(0, 1), (0, 0, 1, 1, 0), (1, 0), (0, 2, 1)])
def test_a_cloudwatch_alarm_fires_once_and_resolves_in_any_order(world, pager, order):
    alarm = json.loads((ROOT / "events/alarms.json").read_text())
    ok, unknown = deepcopy(alarm), deepcopy(alarm)
    ok["detail"]["state"] = {"value": "OK", "timestamp": "2027-01-04T12:00:20.000+0000"}
    unknown["detail"]["state"]["value"] = "INSUFFICIENT_DATA"
    for index in order:
        world.invoke("Alarms", take_alarm, (alarm, ok, unknown)[index])
        world.settle()
    assert pager.told(key="cloudwatch/123456789012/checkout-errors") == ["P1", "resolved"]


def test_a_password_in_a_url_is_percent_decoded(quick):
    quick.configure(channels={"ops": {"type": "slack", "url": "https://me:p%40ss%C3%A9@ops.test/"}})
    quick.post("/v1/channels/test")
    login = quick.web.at("ops")[0].headers["authorization"].removeprefix("Basic ")
    assert b64decode(login).decode() == "me:p@ssé"
