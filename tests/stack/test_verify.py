"""`dibs verify` on the stack that SAM deployed into ministack, whole and then broken."""
# ruff: noqa: F811  (The fixtures are imported.)

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from subprocess import TimeoutExpired

import pytest
import urllib3

from dibs.tools.local.demo.scene import at_once
from dibs.tools.local.smtp import ses_event
from dibs.tools.verify.trial import RACERS
from tests.stack.test_deployed import PARAMETERS, folder, stack  # noqa: F401
from tests.support.live import ROOT, eventually, finish_cli, start_cli
from tests.support.mail import compose

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def ready(stack):
    stack.aws.client("ses").verify_domain_identity(Domain=PARAMETERS["MailDomain"])
    # ministack drops an HttpApi's CORS settings, as it does its routes.
    cors = {
        "AllowOrigins": ["https://none.invalid"],
        "AllowMethods": ["DELETE", "GET", "POST", "PUT"],
        "AllowHeaders": ["authorization", "content-type", "idempotency-key"],
    }
    stack.aws.client("apigatewayv2").update_api(ApiId=stack.names["Api"], CorsConfiguration=cors)
    # It checks SendEmail against `*`, whoever the sender is.
    policy = {"Statement": [{"Effect": "Allow", "Action": "ses:SendEmail", "Resource": "*"}]}
    stack.aws.client("iam").put_role_policy(
        RoleName=stack.names["ProbeRole"], PolicyName="send", PolicyDocument=json.dumps(policy)
    )
    # Its cold starts can outlast the client's patience, so they come first.
    copies = dict.fromkeys(["Publish", "Locks", "Jobs", "Alerts"], RACERS)
    copies |= {"Heartbeat": 2, "Admin": 2, "Wait": 1, "Inbox": 1, "Probe": 1, "Connect": 1}
    for function, count in copies.items():
        start(stack, function, count)


def start(stack, function, copies):
    event = json.loads((ROOT / f"events/{function.lower()}.json").read_text())
    at_once(copies, lambda _: stack.invoke(function, event))


def verify(stack, *options, schedule=True):
    """The results by name. Meanwhile the test does what ministack's Scheduler and SES cannot."""
    process, received = start_cli(stack, "verify", "--json", *options), set(mail_sent())

    def has_ended():
        if schedule:
            stack.invoke("Sweep", {"scheduled_at": datetime.now(UTC).isoformat()})
        for mail_id, addresses in mail_sent().items():
            if mail_id not in received:
                received.add(mail_id)
                mail = {"Key": f"incoming/{mail_id}", "Body": compose("Nothing is wrong.")}
                stack.aws.client("s3").put_object(Bucket=stack.names["MailBucket"], **mail)
                stack.invoke("Mail", ses_event(mail_id, addresses, datetime.now(UTC)))
        with suppress(TimeoutExpired):
            process.wait(1)
        return process.poll() is not None

    eventually(has_ended, 180)
    done = finish_cli(process)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1), done.stdout
    return {each["check"]: each for each in report["checks"]}


def mail_sent():
    url = f"{os.environ['AWS_ENDPOINT_URL']}/_ministack/ses/messages"
    answer = urllib3.request("GET", url, timeout=30)
    sent = [each for of_account in answer.json()["messages"].values() for each in of_account]
    return {each["MessageId"]: each["To"] for each in sent}


def causes(results):
    return {name: each["cause"] for name, each in results.items() if each["status"] == "failed"}


def switch_off_triggers(stack, function):
    functions = stack.aws.client("lambda")
    triggers = functions.list_event_source_mappings(FunctionName=stack.names[function])
    for each in triggers["EventSourceMappings"]:
        functions.update_event_source_mapping(UUID=each["UUID"], Enabled=False)


def test_a_sound_stack_passes_every_check_and_nobody_is_told(stack):
    results = verify(stack)
    assert [each["status"] for each in results.values()] == ["passed"] * 11, results
    assert [each for each in stack.hooks.messages if "verify" in json.dumps(each.data)] == []


def test_a_broken_stream_role_and_schedule_are_each_named(stack):
    switch_off_triggers(stack, "Relay")
    stack.aws.client("scheduler").delete_schedule(Name="dibs-sweep")
    iam, role = stack.aws.client("iam"), stack.names["LocksRole"]
    iam.detach_role_policy(RoleName=role, PolicyArn=stack.names["ChangesRows"])
    found = causes(verify(stack, "--timeout", "10s", schedule=False))
    iam.attach_role_policy(RoleName=role, PolicyArn=stack.names["ChangesRows"])
    assert set(found) == {"alert", "lock", "sweep"}
    assert "stream does not reach Relay" in found["alert"]
    assert "role and the logs of Locks" in found["lock"]
    assert "schedule" in found["sweep"]


def test_queues_that_nobody_works_off_are_not_blamed_on_the_stream(stack):
    switch_off_triggers(stack, "Deliver")
    found = causes(verify(stack, "--timeout", "1s"))
    assert "Deliver does not work off the queues" in found["alert"]
    assert found["urgent alert"] == found["alert"]
